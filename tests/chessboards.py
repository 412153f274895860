"""Pictures of a chessboard through lenses that are not Kiang's own model, with blur, noise and JPEG."""

from dataclasses import dataclass

import cv2
import numpy as np


@dataclass
class Photographer:
    """`fisheye` is the equidistant lens. Otherwise it is a pinhole with a polynomial `barrel`. Axes are OpenCV's."""

    height: float = 0.18
    pitch_deg: float = 20
    roll_deg: float = 0
    fov_deg: float = 110
    fisheye: bool = False
    barrel: float = 0.25
    centre: tuple[float, float] = (0, 0)
    width: int = 640
    squares: tuple[int, int] = (8, 6)
    square: float = 0.03
    seed: int = 0

    def __post_init__(self):
        self._chance = np.random.default_rng(self.seed)
        rows, columns = np.indices((self.width * 3 // 2, self.width * 2), np.float32)
        self._rays = self._looks((columns + 0.5) / self.width - 1, (rows + 0.5) / self.width - 0.75)

    def on_floor(self, left=0.0, farther=0.0, turn_deg=0.0):
        """Its near edge is just inside the picture."""
        axes = _rotation(2, -self.roll_deg) @ _rotation(0, self.pitch_deg)
        down = axes[:, 1]
        nearest = self._looks(np.float32(0), np.float32(0.62))
        ahead = self.height * (nearest @ axes[:, 2]) / (nearest @ down) + self.square * (self.squares[1] / 2 + 1)
        ahead = max(ahead, 0.2 / np.tan(np.radians(min(self.fov_deg, 120) / 2)) + 0.08) + farther
        middle = axes @ [-left, self.height, ahead]
        return self._picture(axes @ _rotation(1, turn_deg) @ _rotation(0, -90), middle)

    def in_hand(self):
        chance = self._chance
        sight = self._looks(*np.float32(chance.uniform(-1, 1, 2) * [0.5, 0.3]))
        facing = cv2.Rodrigues(np.cross([0, 0, 1], sight))[0]
        tilt = _rotation(0, chance.uniform(-35, 35)) @ _rotation(1, chance.uniform(-35, 35))
        distance = chance.uniform(0.12, 0.17) / np.tan(np.radians(self.fov_deg / 5.5))
        return self._picture(facing @ tilt @ _rotation(2, chance.uniform(-20, 20)), sight * distance)

    def _looks(self, right, down):
        right, down = right - self.centre[0], down - self.centre[1]
        radius, half = np.hypot(right, down) + 1e-9, np.radians(self.fov_deg / 2)
        stretch = (1 + self.barrel * radius**2) / (1 + self.barrel)
        angle = radius * half if self.fisheye else np.arctan(radius * stretch * np.tan(half))
        return np.stack([np.sin(angle) * right / radius, np.sin(angle) * down / radius, np.cos(angle)], -1, dtype="f4")

    def _picture(self, rotation, middle):
        rays, origin = self._rays @ np.float32(rotation), np.float32(-middle @ rotation)
        reach = -origin[2] / np.where(rays[..., 2] == 0, 1e-9, rays[..., 2])
        x, y = ((origin[i] + reach * rays[..., i]) / self.square + self.squares[i] / 2 for i in range(2))
        outside = np.maximum(np.maximum(-x, x - self.squares[0]), np.maximum(-y, y - self.squares[1]))
        black = (outside < 0) & ((np.floor(x) + np.floor(y)) % 2 == 0)
        fine = np.where((reach > 0) & (outside < 0.5), np.where(black, 35, 215), 110).astype(np.float32)
        picture = cv2.GaussianBlur(cv2.resize(fine, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), (0, 0), 0.7)
        picture = picture * np.linspace(0.7, 1.1, self.width) + self._chance.normal(0, 3, picture.shape)
        jpeg = cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8), [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
        return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def _rotation(axis, degrees):
    return cv2.Rodrigues(np.radians(degrees) * np.eye(3)[axis])[0]
