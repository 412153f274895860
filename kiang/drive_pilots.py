"""The pilots that the phone page offers during a drive, and saving one that was tuned there."""

import functools
import itertools
from collections.abc import Callable
from pathlib import Path

from kiang.assembly import Drive
from kiang.pilots import load_pilot, needs_a_simulator, pilot_path
from kiang.registry import shipped_pilots
from vehicle.pilot import Pilot, StoredPilot

PILOT_FOLDERS = ("pilots", "current/pilots")
"""Beside car.toml: the user's own, and the deployed release's. The phone page offers the pilots in them."""


def offer_pilots(drive: Drive, given: str | None, home: Path) -> None:
    controls = drive.controls
    controls.pilot_choices, controls.pilot_name = _pilot_choices(given, home, controls.world.physical)
    controls.save_pilot = functools.partial(_save_pilot, drive, home / PILOT_FOLDERS[0])


def _save_pilot(drive: Drive, folder: Path, pilot: Pilot) -> None:
    """Under a new name, so that no earlier tuning is lost."""
    assert isinstance(pilot, StoredPilot)
    paths = (folder / f"{pilot.kind}-{number}.pilot" for number in itertools.count(1))
    path, controls = next(path for path in paths if not path.exists()), drive.controls
    pilot.save(path)
    controls.pilot_choices = {**controls.pilot_choices, path.stem: functools.partial(load_pilot, path)}
    controls.notices.tell(f"Saved {folder.name}/{path.name}")


def _pilot_choices(given: str | None, home: Path, physical: bool) -> tuple[dict[str, Callable[[], Pilot]], str | None]:
    """The pilots on offer, and the name under which the given one is among them."""
    sources: dict[str, str | Path] = {
        **{name: path for name, path in shipped_pilots().items() if not (physical and needs_a_simulator(path))},
        **{path.stem: path for folder in PILOT_FOLDERS for path in sorted((home / folder).glob("*.pilot"))},
    }
    name = Path(given).stem if given else None
    if given and name:
        if name in sources and Path(sources[name]).resolve() != pilot_path(given).resolve():
            name = given
        sources[name] = given
    return {label: functools.partial(load_pilot, source) for label, source in sources.items()}, name
