"""Puts a release together on the laptop, with the parcels that it names."""

import io
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from kiang.deployment.on_car.releases import Release, digest_of
from kiang.deployment.packing import code_zip, zipped
from kiang.deployment.wheels import WheelCache, pins_for
from kiang.pilots import load_pilot, pilot_path
from kiang.registry import shipped_pilots
from parts.link.keys import KEY_FILE, pair
from parts.physical_car import car_info
from vehicle.config import DEFAULT_PATH, CarConfig, load_config, read_config_text
from vehicle.errors import KiangError
from vehicle.pilot import StoredPilot
from vehicle.settings import nearest

FIRST_PILOT = "pretrained"


def own_config(path: Path) -> str | None:
    """The text of the laptop's car.toml, checked. Only the default one may be absent."""
    if path == DEFAULT_PATH and not path.exists():
        return None
    load_config(path)
    return read_config_text(path)


def paired_keys(car_keys: str | None) -> str:
    """The car's keys for link://, once it and this laptop trust each other."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, KEY_FILE)
        if car_keys:
            path.write_text(car_keys, encoding="utf-8")
        try:
            return pair(path.parent).read_text(encoding="utf-8")
        except KiangError as error:
            raise KiangError(str(error).replace(str(path), f"the car's {KEY_FILE}")) from error


class Shipment:
    def __init__(
        self, pilots: Sequence[str], config: CarConfig, earlier: Release | None = None, removed: Collection[str] = ()
    ) -> None:
        """The car starts with the first of `pilots`. Those of the `earlier` release stay, unless they are `removed`."""
        self.parcels: dict[str, bytes] = {}
        self._earlier = earlier
        self.code = self._add(code_zip())
        self.pilots = dict(earlier.pilots) if earlier else {}
        self.extras = {"pi", "donkeycar"} if config.needs_donkeycar else {"pi"}
        if earlier and "tflite" in earlier.extras:
            self.extras.add("tflite")
        for name in dict.fromkeys(removed):
            if not self.pilots.pop(name, None):
                raise KiangError(f"the car has no deployed pilot called {name}; {nearest(name, self.pilots)}")
        names = [self._add_pilot(source) for source in dict.fromkeys(pilots)]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise KiangError(f"two of the pilots would both be called {repeated[0]} on the car; rename one")
        usual = [earlier.pilot] if earlier and earlier.pilot not in removed else []
        self.pilot = [*names, *usual, FIRST_PILOT][0]

    def new_pins(self, python: str) -> list[str]:
        """Those whose wheels the car does not have."""
        return [pin for pin in pins_for(python, self.extras) if pin not in self._installed(python)]

    def release(self, cache: WheelCache) -> Release:
        python = cache.python
        fetched = {pin: self._add(path.read_bytes()) for pin, path in cache.fetch(self.new_pins(python)).items()}
        known = self._installed(python) | fetched
        wheels = {pin: known[pin] for pin in pins_for(python, self.extras)}
        return Release(python, sorted(self.extras), wheels, self.code, self.pilots, self.pilot)

    def _installed(self, python: str) -> dict[str, str]:
        return self._earlier.wheels if self._earlier and self._earlier.python == python else {}

    def _add(self, parcel: bytes) -> str:
        digest = digest_of(io.BytesIO(parcel))
        self.parcels[digest] = parcel
        return digest

    def _add_pilot(self, source: str) -> str:
        """Returns its name on the car."""
        path, pilot, shipped = pilot_path(source), load_pilot(source), shipped_pilots()
        try:
            pilot.start(car_info(CarConfig(), pilot.view))
        except KiangError as error:
            raise KiangError(f"{source} cannot drive a physical car: {error}") from error
        if path in shipped.values():
            return path.stem
        assert isinstance(pilot, StoredPilot)
        if pilot.kind == "donkeycar":
            self.extras.add("tflite")
        name = f"my-{path.stem}" if path.stem.lower() in shipped else path.stem
        self.pilots[name] = self._add(zipped({"pilot": _pilot_file(pilot, path)}))
        return name


def _pilot_file(pilot: StoredPilot, source: Path) -> bytes:
    """Another program's model is wrapped up with the settings that lie beside it."""
    if source.suffix.lower() == ".pilot":
        return source.read_bytes()
    with tempfile.TemporaryDirectory() as folder:
        pilot.save(path := Path(folder, "wrapped.pilot"))
        return path.read_bytes()
