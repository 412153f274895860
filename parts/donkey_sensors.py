"""Donkeycar's own parts, built from their names in car.toml."""

import importlib
import io
import logging
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from types import ModuleType, SimpleNamespace
from typing import Any

from vehicle.driving_config import SensorConfig
from vehicle.errors import KiangError
from vehicle.settings import nearest

# Only what listens may be named. Whatever moves a wheel belongs in the actuator process, under its time-out and cap.
_SENSOR_MODULES = {"encoder", "gps", "imu", "lidar", "odometer", "pigpio_enc", "serial_port", "tachometer", "tfmini"}
_INPUT_PIN = "pins.input_pin_by_id"


def import_donkey_part(module: str) -> ModuleType:
    """Import `donkeycar.parts.<module>` without its banner, or its changes to logging and the recursion limit."""
    root, recursion_limit = logging.getLogger(), sys.getrecursionlimit()
    level, handlers = root.level, root.handlers.copy()
    logging.disable(logging.WARNING)  # it warns of every GPIO library that is absent, needed or not
    try:
        with redirect_stdout(io.StringIO()):
            return importlib.import_module(f"donkeycar.parts.{module}")
    finally:
        logging.disable(logging.NOTSET)
        root.setLevel(level)
        root.handlers = handlers
        sys.setrecursionlimit(recursion_limit)


def sensor_part(sensor: SensorConfig) -> Any:
    """The sensor as a part of the loop, under its own name, with every error from it turned into one for the user."""
    built = build_sensor(sensor)
    methods = {
        name: staticmethod(_explaining(getattr(built, name), sensor.part, name))
        for name in ("run", "run_threaded", "shutdown")
        if hasattr(built, name)
    }
    # The loop itself reports a thread that dies.
    return type(type(built).__name__, (), methods | {"update": getattr(built, "update", None)})()


def _explaining(method: Callable[..., Any], part: str, name: str) -> Callable[..., Any]:
    def call(*inputs: Any) -> Any:
        earlier = sys.exception()
        try:
            return method(*inputs)
        except Exception as error:
            before = f"{earlier}. Then " if isinstance(earlier, KiangError) else ""  # why the drive is shutting down
            raise KiangError(
                f"{before}the sensor {part} failed in {name}(): {error!r}; "
                "check its wiring, and its inputs and args in car.toml"
            ) from error

    return call


def build_sensor(sensor: SensorConfig) -> Any:
    name, make = sensor.part.removeprefix("donkeycar.parts."), find_sensor(sensor)
    arguments = {key: _built(value, name) for key, value in sensor.args.items()}
    if name == "lidar.RPLidar2":  # it reads this argument from a global that only its own demo defines
        module = sys.modules[make.__module__]
        vars(module)["args"] = SimpleNamespace(angle_direction=arguments.get("angle_direction", module.CLOCKWISE))
    try:
        return make(**arguments)
    except Exception as error:
        raise could_not_start(f"the sensor {name}", error) from error


def find_sensor(sensor: SensorConfig) -> Callable[..., Any]:
    """Its class. This touches no hardware."""
    name = sensor.part.removeprefix("donkeycar.parts.")
    module_name, _, class_name = name.rpartition(".")
    if module_name not in _SENSOR_MODULES and name != _INPUT_PIN:
        raise KiangError(
            f"sensors: {sensor.part} is not one of Donkeycar's sensors. Write MODULE.CLASS, such as imu.IMU; "
            f"for the module, {nearest(module_name, _SENSOR_MODULES)}"
        )
    try:
        module = import_donkey_part(module_name)
    except Exception as error:
        raise could_not_start(f"the sensor {name}", error) from error
    own = {key for key, value in vars(module).items() if _is_defined_in(value, module)}
    if class_name not in own and name != _INPUT_PIN:
        raise KiangError(f"sensors: Donkeycar has no {name}; {nearest(class_name, own)}")
    return getattr(module, class_name)


def could_not_start(what: str, error: Exception) -> Exception:
    """The error to raise for a Donkeycar part whose constructor failed."""
    if not isinstance(error, ModuleNotFoundError):
        return KiangError(f"{what} could not start: {error!r}; check its wiring, and its settings in car.toml")
    if error.name == "donkeycar":
        return error
    return KiangError(f"{what} needs the Python module {error.name}; install the package that provides it")


def _built(argument: Any, owner: str) -> Any:
    if isinstance(argument, dict) and "part" in argument:
        return build_sensor(SensorConfig.parse(argument, f"sensors: the args of {owner}"))
    return argument


def _is_defined_in(value: object, module: ModuleType) -> bool:
    return isinstance(value, type) and value.__module__ == module.__name__
