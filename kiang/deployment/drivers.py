"""The drivers that Donkeycar's parts import only as they open their hardware. A release does not bring them."""

import importlib
import sys
from collections.abc import Iterable, Iterator

from parts.donkey_sensors import find_sensor
from vehicle.config import CarConfig
from vehicle.driving_config import SensorConfig
from vehicle.errors import KiangError

_PIGPIO, _RPLIDAR = ("pigpio", "pigpio"), ("adafruit_rplidar", "adafruit-circuitpython-rplidar")
_DRIVERS = {
    "RPI_GPIO": ("RPi.GPIO", "rpi-lgpio"),
    "PIGPIO": _PIGPIO,
    "pigpio_rc": _PIGPIO,
    "VESC": ("pyvesc", "git+https://github.com/LiamBindle/PyVESC.git"),
    "mpu6050": ("mpu6050", "mpu6050-raspberrypi"),
    "mpu9250": ("mpu9250_jmdev.mpu_9250", "mpu9250-jmdev"),
    "ArduinoEncoder": _PIGPIO,
    "RotaryEncoder": _PIGPIO,
    "RPLidar": _RPLIDAR,
    "RPLidar2": _RPLIDAR,
    "YDLidar": ("PyLidar3", "PyLidar3"),
    "BreezySLAM": ("breezyslam", "git+https://github.com/simondlevy/BreezySLAM.git#subdirectory=python"),
}
"""The module and its package, by the kind of pin, drive train, receiver or sensor."""


def import_drivers(config: CarConfig) -> None:
    kinds = [config.drive_train.kind, config.radio.receiver, *_kinds_in(config.drive_train.donkey.values())]
    kinds += [kind for sensor in config.sensors for kind in _sensor_kinds(sensor)]
    for kind in filter(_DRIVERS.__contains__, kinds):
        module, package = _DRIVERS[kind]
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise KiangError(
                f"car.toml's {kind} needs a driver ({error}); on the car, run "
                f"`{sys.executable} -m pip install --user {package}`, and deploy again"
            ) from error


def _sensor_kinds(sensor: SensorConfig) -> Iterator[str]:
    name = find_sensor(sensor).__name__
    yield str(sensor.args.get("sensor", "mpu6050")) if name == "IMU" else name
    yield from _kinds_in(sensor.args.values())


def _kinds_in(settings: Iterable[object]) -> Iterator[str]:
    for setting in settings:
        if isinstance(setting, dict) and "part" in setting:
            yield from _sensor_kinds(SensorConfig.parse(setting, "sensors: args"))
        elif isinstance(setting, str) and "." in setting:
            yield setting.partition(".")[0]  # of a pin such as RPI_GPIO.BOARD.18
