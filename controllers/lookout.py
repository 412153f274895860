"""Notices that a pilot has lost sight of the track, or that its car is stuck."""

from enum import IntEnum

import cv2
import numpy as np

from vehicle.pilot import Percept
from vehicle.world import THROTTLE, Observation

LOST_SECONDS = 0.3
STUCK_SECONDS = 1.0
LEAST_CONFIDENCE = 0.2
_MOVING_THROTTLE = 0.099  # about where a hobby ESC starts to pull
_BLOCK = 4  # pixels averaged each way, which quietens the sensor's noise
_BLANK_CONTRAST = 0.04  # of the brightness
_CHANGED_BRIGHTNESS, _CHANGED_LEVELS, _CHANGED_SHARE = 0.04, 2.5, 0.02


class Trouble(IntEnum):
    NONE = 0
    BLANK = 1
    NO_TRACK = 2
    STUCK = 3


REASONS = {
    Trouble.NONE: None,
    Trouble.BLANK: "the pilot sees nothing: the lens is covered, or it faces a bare wall",
    Trouble.NO_TRACK: "the pilot sees no track: it has left the lane, or something is in the way",
    Trouble.STUCK: "the car is stuck: the throttle is on, but the picture does not change",
}


class Lookout:
    def __init__(self, cars: int, least_confidence: float = LEAST_CONFIDENCE) -> None:
        self._least_confidence = least_confidence
        self._doubt, self._pushed = np.zeros((2, cars))
        self._stuck_at = np.full(cars, -np.inf)
        self._lost = np.zeros(cars, bool)
        self._time: np.ndarray | None = None
        self._scene: np.ndarray | None = None

    def guard(self, commands: np.ndarray, seen: Observation, percept: Percept, applied: np.ndarray) -> str | None:
        """Cut the throttle in `commands` for each car that is lost or stuck. Returns why, if the first one is."""
        troubles = self.watch(seen.time, seen.first, percept, applied[:, THROTTLE])
        commands[troubles != Trouble.NONE, THROTTLE] = 0
        return REASONS[troubles[0]]

    def watch(self, time: np.ndarray, first: np.ndarray, percept: Percept, throttle: np.ndarray) -> np.ndarray:
        """Each car's `Trouble`. `throttle` is what reached the wheels."""
        scene = _thumbnails(percept.frame)
        brightness = scene.mean(axis=1)
        if self._time is None or self._scene is None:
            self._time, self._scene, first = time, scene, np.ones_like(first)
        blank = np.ptp(scene, axis=1) < _BLANK_CONTRAST * brightness + _CHANGED_LEVELS
        unseen = blank if percept.confidence is None else blank | ~(percept.confidence >= self._least_confidence)

        # Doubt builds up and drains away, so one odd frame neither stops the car nor starts it.
        elapsed, self._time = time - self._time, time
        self._doubt += np.where(unseen, elapsed, -elapsed)
        self._doubt = np.where(first, unseen * LOST_SECONDS, self._doubt).clip(0, LOST_SECONDS)
        self._lost = (self._doubt >= LOST_SECONDS - 1e-6) | (self._lost & (self._doubt > 1e-6))

        changed = np.abs(scene - self._scene) > (_CHANGED_BRIGHTNESS * brightness + _CHANGED_LEVELS)[:, None]
        fresh = first | (changed.mean(axis=1) > _CHANGED_SHARE)
        self._pushed += elapsed * (throttle > _MOVING_THROTTLE)
        self._scene[fresh], self._pushed[fresh], self._stuck_at[first] = scene[fresh], 0, -np.inf
        given_up = self._pushed >= STUCK_SECONDS - 1e-6
        self._stuck_at[given_up], self._pushed[given_up] = time[given_up], 0
        stuck = time - self._stuck_at < STUCK_SECONDS  # then it tries again, unless the stop has latched
        return np.where(self._lost, np.where(blank, Trouble.BLANK, Trouble.NO_TRACK), stuck * Trouble.STUCK)


def _thumbnails(frames: np.ndarray) -> np.ndarray:
    """Small grey pictures, one flat row for each frame."""
    count, height, width, _ = frames.shape
    rows = height // _BLOCK
    grey = cv2.cvtColor(frames[:, : rows * _BLOCK].reshape(-1, width, 3), cv2.COLOR_RGB2GRAY)
    small = cv2.resize(grey, (width // _BLOCK, count * rows), interpolation=cv2.INTER_AREA)
    return small.reshape(count, -1).astype(np.float32)
