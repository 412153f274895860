"""How the car moved between frames: by telemetry where there is some, and otherwise by the floor."""

from dataclasses import dataclass

import numpy as np

from calibration.drive_log import DriveLog
from calibration.floor_motion import floor_moves
from vehicle.camera import Camera


@dataclass(frozen=True)
class Motion:
    """Means over the step from each frame to the next. NaN where unknown."""

    speed: np.ndarray
    yaw_rate: np.ndarray
    """Anticlockwise."""
    side_speed: np.ndarray
    speed_from: str
    turning_from: str


TELEMETRY, CAMERA = "telemetry", "the floor's motion"


def motion_of(log: DriveLog, camera: Camera) -> Motion:
    seconds = np.where(log.first[1:], np.nan, np.maximum(np.diff(log.time), 1e-6))
    unknown = np.full(len(seconds), np.nan)
    if log.pose is not None:
        headings = np.unwrap(log.pose[:, 2])
        velocity = np.diff(log.pose[:, :2] @ [1, 1j]) * np.exp(-1j * _midway(headings)) / seconds
        return Motion(velocity.real, np.diff(headings) / seconds, velocity.imag, TELEMETRY, TELEMETRY)
    stride, turn = floor_moves(log.frames, log.first, camera) if log.frames else (unknown, unknown)
    if log.speed is None:
        return Motion(stride * camera.height / seconds, turn / seconds, unknown, CAMERA, CAMERA)
    return Motion(np.where(log.first[1:], np.nan, _midway(log.speed)), turn / seconds, unknown, TELEMETRY, CAMERA)


def _midway(values: np.ndarray) -> np.ndarray:
    return (values[1:] + values[:-1]) / 2
