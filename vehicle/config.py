"""car.toml: everything that is particular to one car."""

import io
import re
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_serializer, field_validator, model_validator

from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.driving_config import DrivingConfig
from vehicle.errors import KiangError
from vehicle.hardware_config import PULSE_RANGE_US, CameraConfig, DriveTrainConfig, SteeringConfig, ThrottleConfig
from vehicle.settings import Settings, nearest_file

DEFAULT_PATH = Path("car.toml")
VERSION = 1
MAX_CONFIG_BYTES = 1_000_000


class CarConfig(DrivingConfig):
    """One car's settings. A line that starts with # shows a default: remove the # to change it."""

    version: int = Field(VERSION, ge=1)
    """The version of this file's format."""
    drive_train: DriveTrainConfig = Field(default_factory=DriveTrainConfig)
    steering: SteeringConfig = Field(default_factory=SteeringConfig)
    throttle: ThrottleConfig = Field(default_factory=ThrottleConfig)
    camera: CameraConfig = Field(default_factory=CameraConfig)
    lens: Camera = Field(default_factory=Camera)
    """The lens and its mount, where measured. What is set here overrides what a world states."""
    dynamics: Car = Field(default_factory=Car)
    """How the car answers its commands, where measured. What is set here overrides what a world states."""

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version > VERSION:
            raise ValueError("a newer Kiang wrote this file; upgrade Kiang")
        return version

    @field_serializer("lens", "dynamics")
    def _stated(self, group: Settings) -> dict[str, Any]:
        """A default must not come back from a copy as a measurement."""
        return group.model_dump(exclude_unset=True)

    @model_validator(mode="after")
    def _pulses_make_sense(self) -> Self:
        train = self.drive_train
        if train.kind == "pca9685" and self.steering.channel == self.throttle.channel:
            raise ValueError(f"steering.channel and throttle.channel are both {self.steering.channel}")
        low, high = map(train.count_of, PULSE_RANGE_US)
        for name in ("steering.left", "steering.right", "throttle.neutral", "throttle.forward", "throttle.reverse"):
            group, key = name.split(".")
            count = getattr(getattr(self, group), key)
            if count is not None and not low <= count <= high:
                raise ValueError(
                    f"{name} = {count} is no servo pulse: at {train.frequency} Hz, counts run from {low} to {high}, "
                    f"and 1500 microseconds is {train.count_of(1500)}"
                )
        return self

    @property
    def calibrated(self) -> bool:
        """Whether the throttle may be used. Only an ESC has a neutral that must be measured."""
        return not self.drive_train.has_esc or self.throttle.neutral is not None

    @property
    def needs_donkeycar(self) -> bool:
        return self.drive_train.kind != "pca9685" or self.radio.receiver != "none" or bool(self.sensors)

    def need_calibration(self) -> None:
        if not self.calibrated:
            raise KiangError(
                "the throttle is not calibrated; run `kiang calibrate throttle`, "
                "or import a calibration with `kiang init --from-donkey myconfig.py`"
            )

    @property
    def measured(self) -> frozenset[str]:
        """The names of the settings in [dynamics] and [lens] that this file states."""
        return frozenset(self.dynamics.model_fields_set | self.lens.model_fields_set)

    def car_over(self, nominal: Car) -> Car:
        return nominal.model_copy(update=self._stated(self.dynamics))

    def camera_over(self, nominal: Camera | None) -> Camera | None:
        """None if neither the world nor this file says anything about the camera."""
        stated = self._stated(self.lens)
        return (nominal or Camera()).model_copy(update=stated) if stated else nominal


def load_config(path: Path | None = None) -> CarConfig:
    """Without a path: the car.toml in the working folder or, if there is none, the defaults."""
    if path is None and not DEFAULT_PATH.exists():
        return CarConfig()
    path = path or DEFAULT_PATH
    if not path.exists():
        raise KiangError(f"there is no {path}" + (nearest_file(path) or f"; write one with `kiang init --out {path}`"))
    return parse_config(read_config_text(path), path)


def read_config_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_CONFIG_BYTES + 1)
    if len(content) > MAX_CONFIG_BYTES:
        raise KiangError(f"{path} is over {MAX_CONFIG_BYTES // 10**6} MB, the limit for a file of settings")
    return content


def read_config_text(path: Path) -> str:
    try:
        return io.TextIOWrapper(io.BytesIO(read_config_bytes(path)), "utf-8-sig").read()
    except UnicodeDecodeError:
        raise KiangError(f"{path} is not UTF-8 text; if it holds settings, save it as UTF-8") from None


def parse_config(text: str, path: Path) -> CarConfig:
    if path.suffix == ".py":
        raise KiangError(f"{path} is Python, not TOML; import a Donkeycar file with `kiang init --from-donkey`")
    return CarConfig.parse(parse_toml(text, path), str(path))


def parse_toml(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        # Escapes show up what looks right and is not: a no-break space, or a word processor's quotes.
        place = re.search(r"at line (\d+)", str(error))
        line = ": " + ascii(text.split("\n")[int(place[1]) - 1][:80]) if place else ""
        raise KiangError(f"{path} is not valid TOML: {error}{line}") from None
