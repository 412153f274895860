"""Measures the camera or the dynamics, saves what is found in car.toml, and says what that was."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import click

from calibration.chessboard import Board
from calibration.drive_log import DriveLog
from calibration.dynamics import Dynamics, measure_dynamics
from calibration.fit_plot import write_fit_plot
from calibration.floor_motion import looks_cropped
from calibration.lens import Sighting, measure_lens
from calibration.sightings import picture_files, sightings_from_camera, sightings_in
from kiang.console import say
from parts.actuator.loan import borrow_car
from parts.cameras.feed import CameraFeed
from parts.recordings.recording import Recording
from parts.recordings.tub_format import Manifest
from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.config import CarConfig
from vehicle.config_file import save_measurements
from vehicle.errors import KiangError

_CAPTURE_WIDTH = 640  # wider, and a Pi camera left to choose its own mode would show another part of its sensor
_GIVES_SCALE = {"height", "pitch_deg", "fov_deg"}
_UNITS = {"height": "m", "wheelbase": "m", "top_speed": "m/s", "delay": "s", "servo_lag": "s", "motor_lag": "s"}


class Measured(NamedTuple):
    result: dict[str, Any]
    text: str


def calibrate_camera(
    config: CarConfig, path: Path, pictures: Sequence[Path], floor: Sequence[Path], board: Board
) -> Measured:
    """Without pictures, it takes its own with the car's camera."""
    if pictures or floor:
        sightings = sightings_in(picture_files(pictures), picture_files(floor), board, say)
    else:
        sightings = _live_sightings(config, board)
    lens = measure_lens(sightings, board)
    save_measurements(path, {"lens": lens.settings})
    result = lens.settings | {
        "focal_length": Camera(**lens.settings).focal_length,
        "centre": lens.centre,
        "errors": lens.errors,
        "scatter_px": lens.scatter_px,
        "pictures": len(sightings),
        "floor": lens.floor,
    }
    lines = [
        f"Found the board in {len(sightings)} pictures, {len(lens.floor)} of them on the floor. "
        f"Its corners fit to {lens.scatter_px:.2f} pixels in 640.",
        f"Saved to [lens] in {path}:",
        *_table(lens.settings, lens.errors, config.lens.model_dump(exclude_unset=True)),
    ]
    return Measured(result, "\n".join(lines))


def _live_sightings(config: CarConfig, board: Board) -> list[Sighting]:
    usual = config.camera
    height = 2 * round(_CAPTURE_WIDTH * usual.height / usual.width / 2)
    larger = usual.model_copy(update={"width": _CAPTURE_WIDTH, "height": height})
    crop = "full" if usual.sensor_crop == "auto" else usual.sensor_crop
    borrow_car()
    with closing(CameraFeed(larger, crop)) as feed:
        feed.wait_until_ready()
        return sightings_from_camera(
            lambda: feed.next_frame().image,
            board,
            say,
            lambda message: click.prompt(message, default="", show_default=False, prompt_suffix=" ", err=True),
        )


def known_camera(config: CarConfig, camera: Camera | None) -> Camera | None:
    """A [lens] that is only partly filled in would have its gaps taken for measurements."""
    stated = config.lens.model_fields_set
    return camera if not stated or stated >= _GIVES_SCALE else None


def is_of_a_physical_car(recording: Recording) -> bool | None:
    """None if it does not say: Donkeycar writes the same tub in its simulator as on a car."""
    origin = Manifest.read(recording.path).origin(recording.path)
    return origin.physical if origin else None


def recorded_camera(config: CarConfig, recording: Recording, log: DriveLog) -> Camera | None:
    """[lens] describes the whole sensor, and a Donkeycar's tub does not say how much of that it shows."""
    camera = known_camera(config, config.camera_over(recording.camera))
    in_doubt = recording.sensor_crop == "centre" != config.camera.sensor_crop and not recording.camera
    if camera and in_doubt and log.frames and looks_cropped(log.frames, camera):
        say(f"{recording.path} shows a narrower view than the one in [lens], so its camera counts as unknown.")
        return None
    return camera


def calibrate_dynamics(
    config: CarConfig, path: Path, log: DriveLog, camera: Camera | None, car: Car, wheelbase: float | None, plot: Path
) -> Measured:
    """What the drive cannot tell is left as it was. If that is everything, it is an error."""
    found = measure_dynamics(log, camera, car, wheelbase)
    settings = found.settings
    if told := settings.keys() - {"wheelbase"}:
        save_measurements(path, {"dynamics": settings})  # first, as a plot that cannot be written must not lose them
    write_fit_plot(plot, log, found.curves)
    if not told:
        raise KiangError("\n".join(["this drive tells nothing, so nothing was saved", *_doubts(found), f"See {plot}."]))
    sources = {"speed_from": found.motion.speed_from, "turning_from": found.motion.turning_from}
    result = settings | sources | {"steering_gain": found.steering_gain, "errors": found.errors}
    lines = [
        f"Measured by {' and '.join(dict.fromkeys(sources.values()))}. Saved to [dynamics] in {path}:",
        *_table(settings, found.errors, config.dynamics.model_dump(exclude_unset=True)),
    ]
    if found.steering_gain:
        lines.append(f"Steering gain: a curvature of {found.steering_gain:.3g}/m for each unit of command.")
        if not wheelbase and "wheelbase" not in found.values.keys() | config.measured:
            lines.append("The wheelbase is assumed, and the lock goes with it. For the true pair, give --wheelbase.")
    lines += [*_doubts(found), f"The fit is plotted in {plot}."]
    return Measured(result | {"untold": found.untold, "plot": str(plot)}, "\n".join(lines))


def _doubts(found: Dynamics) -> list[str]:
    names: dict[str, list[str]] = {}
    for name, reason in found.untold.items():
        names.setdefault(reason, []).append(name)
    return [f"Cannot tell {', '.join(each)}: {reason}." for reason, each in names.items()]


def _table(values: Mapping[str, float], errors: Mapping[str, float], before: Mapping[str, float]) -> list[str]:
    lines = []
    for name, value in values.items():
        error = f"+-{max(errors[name], 0.001):.1g}" if name in errors else ""
        change = f"was {before[name]:g}" if before.get(name, value) != value else ""
        lines.append(f"  {name:<14}{value:>7g} {_UNITS.get(name, ''):<4}{error:<9}{change}".rstrip())
    return lines
