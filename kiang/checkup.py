"""The doctor's checks. Each returns what it found, or raises KiangError with the fault and its fix."""

import shutil
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from parts import health
from parts.actuator.client import DriveTrain
from parts.actuator.pca9685 import NO_ANSWER, answering_addresses
from parts.cameras.feed import CameraFeed
from parts.physical_car import car_info, view_mismatch
from vehicle.config import DEFAULT_PATH, CarConfig, load_config
from vehicle.errors import KiangError, WorldEnded
from vehicle.pilot import Pilot
from vehicle.world import Observation

LOW_DISK_BYTES = 10**9
HOT_CELSIUS = 80
_FRAMES_TIMED, _STEPS_TIMED, _TIMING_SECONDS = 15, 40, 1.0


class Finding(NamedTuple):
    check: str
    result: Literal["ok", "fault", "skipped"]
    message: str


def examine(path: Path, pilot: str | None) -> Iterator[Finding]:
    """One fault hides no other: with a broken car.toml, the hardware that it describes is all that goes unchecked."""
    yield _finding("system", _system)
    yield _finding("power", _power)
    yield _finding("temperature", _temperature)
    yield _finding("disk", lambda: _disk(path.parent if path.parent.is_dir() else Path()))
    try:
        config = load_config(None if path == DEFAULT_PATH else path)
    except (KiangError, OSError) as error:
        yield Finding("settings", "fault", str(error))
        return
    yield Finding("settings", "ok", f"{path} is valid" if path.exists() else f"no {path}, so the defaults apply")
    yield _finding("calibration", lambda: _calibration(config))
    yield _finding("drive train", lambda: _drive_train(config))
    yield _finding("camera", lambda: _camera(config))
    yield _finding("pilot", lambda: _pilot(config, pilot)) if pilot else Finding("pilot", "skipped", "add --pilot P")


def _finding(name: str, check: Callable[[], str | None]) -> Finding:
    try:
        found = check()
    except (KiangError, OSError) as error:
        return Finding(name, "fault", str(error))
    return Finding(name, "ok", found) if found else Finding(name, "skipped", "this computer does not report it")


def _system() -> str:
    if struct.calcsize("P") < 8:  # a 32-bit system on a 64-bit kernel calls itself aarch64
        raise KiangError("this is a 32-bit system, for which there is no onnxruntime; flash 64-bit Raspberry Pi OS")
    return f"64-bit, numpy {np.__version__}"


def _power() -> str | None:
    supply = health.power_supply()
    if supply in ("low", "sagged"):
        raise KiangError(
            f"under-voltage {'now' if supply == 'low' else 'since boot'}, which crashes the Pi and corrupts its card; "
            "charge the battery, and feed the Pi 5.1 V at 3 A (5 A for a Pi 5) through a short, thick cable"
        )
    return supply and "the voltage has held since boot"


def _temperature() -> str | None:
    celsius = health.temperature()
    if celsius is not None and celsius >= HOT_CELSIUS:
        raise KiangError(f"at {celsius:.0f} °C the Pi slows itself down; fit a heat sink or a fan")
    return None if celsius is None else f"{celsius:.0f} °C"


def _disk(folder: Path) -> str:
    free = shutil.disk_usage(folder).free
    if free < LOW_DISK_BYTES:
        raise KiangError(f"low disk: {free / 1e6:.0f} MB free; move old recordings off the car")
    return f"{free / 1e9:.1f} GB free"


def _calibration(config: CarConfig) -> str:
    if config.drive_train.has_servo and not (config.calibrated or {"left", "right"} & config.steering.model_fields_set):
        raise KiangError(
            "the car is not calibrated; run `kiang calibrate steering` and `kiang calibrate throttle`, "
            "or import a calibration with `kiang init --from-donkey myconfig.py`"
        )
    config.need_calibration()
    return f"neutral is {config.throttle.neutral}" if config.drive_train.has_esc else "none is needed"


def _drive_train(config: CarConfig) -> str:
    train = config.drive_train
    try:
        with DriveTrain(config):
            pass
    except KiangError as error:
        if train.kind != "pca9685" or NO_ANSWER not in str(error):
            raise
        others = " or ".join(map(hex, answering_addresses(train.bus)))
        fix = "check the SDA, SCL, 3.3 V and ground wires"
        if others:
            fix = f"wrong address? Something answers at {others}: set drive_train.address to that"
        raise KiangError(f"{NO_ANSWER} {train.address:#x} on I2C bus {train.bus}; {fix}") from error
    return f"PCA9685 at {train.address:#x} on I2C bus {train.bus}" if train.kind == "pca9685" else train.kind


def _camera(config: CarConfig) -> str:
    camera = config.camera
    times: list[float] = []
    with closing(CameraFeed(camera, car_info(config).sensor_crop)) as feed, suppress(WorldEnded):
        feed.wait_until_ready()
        while len(times) < _FRAMES_TIMED:
            times.append(feed.next_frame().time)
    fps = 1 / np.median(np.diff(times)) if len(times) > 1 else camera.fps
    if fps < 0.6 * camera.fps:
        raise KiangError(f"the camera gives {fps:.0f} fps, not {camera.fps:g}; add light, or lower camera.fps")
    return f"{camera.source}, {camera.width}x{camera.height} at {fps:.0f} fps"


def _pilot(config: CarConfig, name: str) -> str:
    from kiang.pilots import load_pilot  # here, because a 32-bit system has no onnxruntime and must be told so

    pilot = load_pilot(name)
    if mismatch := view_mismatch(config, pilot.view):
        raise KiangError(mismatch)
    return f"{step_ms(pilot, config, name):.1f} ms of each {1e3 / config.camera.fps:.0f} ms frame"


def step_ms(pilot: Pilot, config: CarConfig, name: str) -> float:
    """How long the slower of its steps take on this computer. One that cannot keep up with the camera is refused."""
    camera = config.camera
    pilot.start(car_info(config, pilot.view))
    frame = np.random.default_rng(0).integers(0, 256, (1, camera.height, camera.width, 3), np.uint8)
    command, durations = np.zeros((1, 2), np.float32), []
    for step in range(_STEPS_TIMED):
        observation = Observation(time=np.array([step / camera.fps]), first=np.array([step == 0]), frame=frame)
        started = time.perf_counter()
        command = pilot.step(observation, command)
        durations.append(time.perf_counter() - started)
        if sum(durations[1:]) > _TIMING_SECONDS:
            break
    slow_ms, frame_ms = 1e3 * np.percentile(durations[1:], 90), 1e3 / camera.fps  # the first step warms up
    if slow_ms > frame_ms:
        raise KiangError(
            f"{name} is too slow: {slow_ms:.0f} ms a step, and frames come every {frame_ms:.0f} ms; "
            "lower camera.fps, or use a smaller pilot"
        )
    return float(slow_ms)
