"""Views from beside the driver's line, with the steering that leads back to it (after Bojarski et al., 2016).

A good driver never shows how to recover, and a pilot that has not seen it drifts off the track.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from pydantic import Field

from vehicle.camera import Camera
from vehicle.settings import Settings
from vehicle.view import View

_SECONDS_PER_POSE = 1.0
_ENOUGH_FRAMES = 16_000


class Detour(NamedTuple):
    """Where an imagined camera is at each frame."""

    left: np.ndarray
    """In camera heights."""
    turn: np.ndarray
    """Radians to the left."""
    light: np.ndarray
    """A factor on the brightness."""
    smear_both_edges: bool = False

    def views(self, frames: np.ndarray, numbers: np.ndarray, view: View, camera: Camera) -> np.ndarray:
        """What it sees in place of these frames, which are in `view`. All below the horizon is taken to be floor."""
        pitch = math.radians(camera.pitch_deg)
        depth = np.maximum(view.image_points()[1][:, 0] + camera.focal_length * math.tan(pitch), 0) * math.cos(pitch)
        shifts = view.width / 2 * (camera.focal_length * self.turn[numbers, None] + self.left[numbers, None] * depth)
        rows, columns = np.indices((view.height, view.width), np.float32)
        seen = np.empty_like(frames)
        for i, (shift, light) in enumerate(zip(shifts.astype(np.float32), self.light[numbers], strict=True)):
            margin = np.minimum(np.abs(shift[:, None]), (view.width - 1) / 2) * self.smear_both_edges
            sources = columns.clip(margin, view.width - 1 - margin) - shift[:, None]
            moved = cv2.remap(frames[i], sources, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
            seen[i] = cv2.convertScaleAbs(moved, alpha=light)
        return seen


class Viewpoints(Settings):
    share: float = Field(0.5, ge=0, le=1)
    """Of the examples that come from a side camera or an imagined one."""
    most: int = Field(5, ge=1, le=32)
    """Imagined cameras. A long recording has variety enough with fewer."""
    reach: float = Field(0.5, ge=0, le=2)
    """How far they stray to either side, in camera heights."""
    turn_deg: float = Field(7.0, ge=0, le=30)
    """How far they turn."""
    light: float = Field(0.25, ge=0, lt=1)
    """The most that their brightness changes."""
    smear_both_edges: bool = True
    """Warping smears one edge. Unless the other is smeared alike, a network on pixels learns to steer by the smear."""
    steering_per_height: float = Field(0.35, ge=0, le=10)
    """The steering that answers being one camera height to the side."""
    steering_per_radian: float = Field(1.5, ge=0, le=10)
    side_steering: float = Field(0.22, ge=0, le=1)
    """The steering that answers being where one of Udacity's side cameras is."""

    def count(self, frames: int) -> int:
        return min(math.ceil(_ENOUGH_FRAMES / frames), self.most)

    def detour(self, time: np.ndarray, rng: np.random.Generator) -> Detour:
        """It glides from pose to pose, so that successive frames still show the car's own motion."""
        moments = np.arange(-rng.random(), time[-1] / _SECONDS_PER_POSE + 1) * _SECONDS_PER_POSE
        left, turn, light = (np.interp(time, moments, poses) for poses in rng.uniform(-1, 1, (3, len(moments))))
        turn = math.radians(self.turn_deg) * turn
        return Detour(self.reach * left, turn, 1 + self.light * light, self.smear_both_edges)

    def correction(self, detour: Detour) -> np.ndarray:
        return self.steering_per_height * detour.left + self.steering_per_radian * detour.turn
