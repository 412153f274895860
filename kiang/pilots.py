"""Loads the pilot that a file or a built-in name stands for."""

from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name

from kiang.registry import CONTROLLERS, SHIPPED, shipped_pilots
from vehicle.bundle import Bundle, read_bundle
from vehicle.errors import KiangError
from vehicle.files import at_home
from vehicle.pilot import Pilot, kind_of
from vehicle.settings import closest, nearest

KINDS = {
    "learned": "controllers.learned_pilot:LearnedPilot",
    "donkeycar": "controllers.donkeycar.model:DonkeyModel",
    **CONTROLLERS,
}
"""The `StoredPilot` for each kind of `.pilot` file."""

FOREIGN_FORMATS = {
    ".tflite": "kiang.donkey_models:load_tflite",
    **dict.fromkeys([".h5", ".keras", ".savedmodel", ".trt", ".ckpt", ".pth"], "kiang.donkey_models:refuse"),
}
"""For each suffix of other programs' pilots, what makes a `Pilot` from the file's path."""

SHIPPED_ENCODER = SHIPPED / "pretrained.pilot"


def pilot_path(name: str | Path, also: Sequence[str] = ()) -> Path:
    """The file of a shipped pilot, or else `name` itself. `also` are other names that the user may have meant."""
    shipped = shipped_pilots()
    path = shipped.get(str(name).lower(), at_home(name))
    if not path.exists() and not path.suffix and path.name == str(name):
        own = {file.stem: file.name for file in Path().glob("[!.]*.pilot")}
        close = closest(path.name, [*own, *shipped])
        hint = f"did you mean {own.get(close, close)}?" if close else nearest(path.name, [*shipped, *also])
        raise KiangError(f"there is no pilot or file called {name}; {hint}")
    return path


def read_pilot(path: Path) -> Bundle:
    """The content of a pilot's file, or what it would be for a built-in controller that has none."""
    if path.parent == SHIPPED and path.stem in CONTROLLERS and not path.exists():
        return Bundle("pilot", {"kind": path.stem, "encoder": "shipped"}, {})
    return read_bundle(path, "pilot")


def load_pilot(name: str | Path) -> Pilot:
    path = pilot_path(name)
    if loader := FOREIGN_FORMATS.get(path.suffix.lower()):
        return resolve_name(loader)(path)
    bundle = _with_encoder(read_pilot(path))
    if (kind := kind_of(bundle)) not in KINDS:
        raise KiangError(f"{path} is a pilot of the kind '{kind}', which this Kiang does not know. Upgrade Kiang.")
    return resolve_name(KINDS[kind]).load(path, bundle)


def needs_a_simulator(path: Path) -> bool:
    """Told from the file's manifest, because loading a pilot is slow on a Pi."""
    from controllers.policy_shape import PolicyShape

    bundle = read_pilot(path)
    return (
        kind_of(bundle) == "learned" and not PolicyShape.parse(bundle.manifest["policy"], "policy").fits_a_physical_car
    )


def _with_encoder(bundle: Bundle) -> Bundle:
    """A file may name the shipped encoder rather than hold a copy, as `pid` and `mpc` do."""
    if bundle.manifest.get("encoder") != "shipped":
        return bundle
    _, manifest, graphs = read_bundle(SHIPPED_ENCODER, "pilot")
    return Bundle(bundle.kind, bundle.manifest | {"encoder": manifest["encoder"]}, {**graphs, **bundle.graphs})
