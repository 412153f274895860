"""Spoiling frames, so that an encoder learns to see past light, blur and noise."""

import cv2
import numpy as np
from pydantic import Field

from srl.frames import Frames
from vehicle.settings import Settings


class Augmentation(Settings):
    """The encoder sees the spoilt frame, and must give back the clean one. Each chance is per frame."""

    noise: float = Field(0.03, ge=0, le=1)
    """The most Gaussian noise, as a share of full brightness."""
    light: float = Field(0.2, ge=0, lt=1)
    """The most that brightness changes. Each colour changes by a third as much again."""
    mirror: float = Field(0.5, ge=0, le=1)
    shadow: float = Field(0.2, ge=0, le=1)
    blur: float = Field(0.2, ge=0, le=1)
    cut_out: float = Field(0.1, ge=0, le=1)

    def apply(self, frames: Frames, rng: np.random.Generator) -> tuple[np.ndarray, Frames]:
        """The spoilt pictures, and what to learn from them."""
        count, height, width, _ = frames.pictures.shape
        frames = frames.mirrored(rng.random(count) < self.mirror)
        gains = 1 + self.light * (rng.uniform(-1, 1, (count, 1)) + rng.uniform(-1, 1, (count, 3)) / 3)
        spoilt = frames.pictures.astype(np.float32)
        rows = spoilt.reshape(count, height, -1)
        rows *= np.tile(gains.astype(np.float32), width)[:, None]
        for i in np.flatnonzero(rng.random(count) < self.shadow):
            corners = (rng.uniform(-0.3, 1.3, (3, 2)) * (width, height)).astype(np.int32)
            shade = cv2.fillConvexPoly(np.ones_like(spoilt[i]), corners, (rng.uniform(0.5, 0.85),) * 3)
            spoilt[i] *= shade
        for i in np.flatnonzero(rng.random(count) < self.blur):
            spoilt[i] = cv2.GaussianBlur(spoilt[i], (5, 3), sigmaX=rng.uniform(0.3, 1.2), sigmaY=0.4)
        for i in np.flatnonzero(rng.random(count) < self.cut_out):
            top, left = rng.integers(height), rng.integers(width)
            spoilt[i, top : top + height // 5, left : left + width // 5] = rng.uniform(0, 255, 3)
        # Drawing fresh noise for every pixel would cost as much as the training step, so frames share one strip.
        strip = rng.standard_normal(2 * spoilt[0].size, np.float32)
        noise = np.lib.stride_tricks.sliding_window_view(strip, spoilt[0].size)[
            rng.integers(spoilt[0].size, size=count)
        ]
        noise *= 255 * self.noise * rng.random((count, 1), np.float32)
        spoilt += noise.reshape(spoilt.shape)
        return np.clip(spoilt, 0, 255, out=spoilt), frames
