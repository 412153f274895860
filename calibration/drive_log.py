"""A drive as dynamics are measured from it: what was commanded, and whatever shows how the car moved."""

from dataclasses import dataclass

import cv2
import numpy as np

from parts.recordings.recording import Recording
from vehicle.errors import KiangError
from vehicle.progress import tracked

FRAME_WIDTH = 160
MOST_FRAMES = 6000
_GAP_PERIODS = 2.5  # a recording leaves out the frames without throttle, and with them what was commanded


@dataclass(frozen=True)
class DriveLog:
    """Each array has a row per frame."""

    time: np.ndarray
    first: np.ndarray
    """True where the frame does not follow on from the one before."""
    commands: np.ndarray
    """What reached the wheels after the frame."""
    speed: np.ndarray | None = None
    pose: np.ndarray | None = None
    frames: list[np.ndarray] | None = None
    """Small and grey."""


def small_grey(frame: np.ndarray) -> np.ndarray:
    rows, columns = frame.shape[:2]
    size = (FRAME_WIDTH, max(round(rows * FRAME_WIDTH / columns), 1))
    return cv2.resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)


def log_of(recording: Recording) -> DriveLog:
    """Its first `MOST_FRAMES` frames with a known command. Donkeycar's tubs know only those that a person drove."""
    commands = np.where(np.isnan(recording.applied) & recording.by_hand[:, None], recording.commands, recording.applied)
    kept = np.flatnonzero(np.isfinite(commands).all(axis=1))[:MOST_FRAMES]
    if not len(kept):
        raise KiangError(
            f"{recording.path} does not say what the car was told to do; record with `kiang drive --record`"
        )
    time, speed = recording.time[kept], recording.speed[kept].astype(float)
    gap = np.diff(time, prepend=-np.inf) > _GAP_PERIODS / recording.rate_hz
    frames = [small_grey(recording.frame(i)) for i in tracked("Reading", kept.tolist())]
    if len({frame.shape for frame in frames}) > 1:
        raise KiangError(f"the pictures in {recording.path} differ in shape; use a recording from one camera")
    known_speed = speed if np.isfinite(speed).all() else None
    return DriveLog(time, recording.first[kept] | gap, commands[kept].clip(-1, 1), known_speed, None, frames)
