"""The camera model: which way each pixel looks, and which pixel sees each direction.

Image coordinates are (right, down) from the picture's centre, in half picture widths, so they hold at any resolution.
The lens is the division model (Fitzgibbon, 2001): the point at radius r looks along (right, down, f·(1 - k·r²)).
"""

from typing import Literal

import numpy as np
from pydantic import Field

from vehicle.settings import Settings

WIDEST_FOV_DEG = 170
SensorCrop = Literal["full", "centre"]
"""How much of the sensor a picture shows. Stock Donkeycar usually gets only the centre."""


class Camera(Settings):
    """A lens and its mount. The defaults are a wide-angle Pi camera on a Donkeycar's roll cage."""

    height: float = Field(0.18, gt=0.01, le=5)
    """Metres above the floor."""
    pitch_deg: float = Field(20.0, ge=-30, le=80)
    """Tilt below the horizontal."""
    roll_deg: float = Field(0.0, ge=-45, le=45)
    """Tilt to the right, seen from behind."""
    forward: float = Field(0.05, ge=-5, le=5)
    """Metres ahead of the middle of the wheelbase."""
    fov_deg: float = Field(110.0, ge=20, le=WIDEST_FOV_DEG)
    """Field of view across the picture's width."""
    distortion: float = Field(0.2, ge=0, le=0.9)
    """Barrel distortion: 0 keeps straight lines straight, 0.5 is a strong fisheye."""

    @property
    def focal_length(self) -> float:
        """In half picture widths."""
        return float(focal_length(self.fov_deg, self.distortion))

    @property
    def mount(self) -> np.ndarray:
        """The rotation from the camera's axes (ahead, left, up) to the car's."""
        return mount_rotation(np.radians(self.pitch_deg), np.radians(self.roll_deg))

    def rays(self, right: np.ndarray, down: np.ndarray) -> np.ndarray:
        """Directions [..., 3] in the camera's axes that these image points look along. Not of unit length."""
        ahead = self.focal_length * (1 - self.distortion * (right**2 + down**2))
        return np.stack([ahead, -right, -down], axis=-1)

    def project(self, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The image points (right, down) that see `rays`: the inverse of `rays`."""
        return project(rays, self.focal_length, self.distortion)


def focal_length(fov_deg: np.ndarray | float, distortion: np.ndarray | float) -> np.ndarray:
    return 1 / (np.tan(np.radians(fov_deg) / 2) * (1 - distortion))


def project(
    rays: np.ndarray, focal: np.ndarray | float, distortion: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    ahead, left, up = np.moveaxis(rays, -1, 0)
    root = np.sqrt(ahead**2 + 4 * distortion * focal**2 * (left**2 + up**2))
    scale = 2 * focal / np.maximum(ahead + root, 1e-9)
    return -left * scale, -up * scale


def mount_rotation(pitch: np.ndarray, roll: np.ndarray) -> np.ndarray:
    """Rotations [..., 3, 3] from camera axes to car axes, for angles in radians."""
    cp, sp, cr, sr = np.cos(pitch), np.sin(pitch), np.cos(roll), np.sin(roll)
    entries = [cp, sp * sr, sp * cr, 0 * cp, cr, -sr, -sp, cp * sr, cp * cr]
    return np.stack(entries, axis=-1).reshape(*np.shape(pitch), 3, 3)
