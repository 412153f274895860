"""Run on the car by a release, before it is switched to. It touches no hardware, so a car can be set up on a desk.

Standard input gives the pilots to time, and the text of a car.toml that is not in place yet.
"""

import importlib
import json
import sys

from kiang.checkup import step_ms
from kiang.deployment.drivers import import_drivers
from kiang.pilots import load_pilot
from parts.actuator.donkey_drive_trains import import_donkeycar
from parts.actuator.pca9685 import import_driver
from parts.cameras.pi import import_picamera2
from vehicle.config import DEFAULT_PATH, load_config, parse_config
from vehicle.errors import KiangError

_SERVICE_MODULES = ("kiang.commands.service", "kiang.deployment.service", "kiang.driving", "parts.operators.phone")


def check(pilots: dict[str, str], config: str | None) -> dict[str, float]:
    settings = load_config() if config is None else parse_config(config, DEFAULT_PATH)
    for module in _SERVICE_MODULES:
        importlib.import_module(module)
    import_driver()
    if settings.camera.source == "pi":
        import_picamera2()
    if settings.needs_donkeycar:
        import_donkeycar()
        import_drivers(settings)
    return {name: step_ms(load_pilot(source), settings, name) for name, source in pilots.items()}


if __name__ == "__main__":
    try:
        print(json.dumps(check(**json.load(sys.stdin))))
    except KiangError as error:
        sys.exit(str(error))
