"""How a camera moved, from how the floor slid under it.

Each frame is aligned with the one before, pixel by pixel, taking what lies below the horizon to be flat. A reflection
does not slide, and nor does a line along the lane, so only the patches that a stride explains better than standing do
get a say. Lengths are in camera heights.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vehicle.camera import Camera
from vehicle.progress import tracked
from vehicle.view import View

_FORWARD, _YAW = 0, 2
"""Of a move, which is (forward, side, yaw, nod, sway). The last two are the body rocking on its springs."""

_FARTHEST = 8.0
_BLURS, _SPACINGS = (2.5, 0.9), (4, 2)  # in pixels, for the coarse and the fine alignment
_PATCH = 10
_LEAST_CONTRAST = 0.006
_OUTLIER = 0.6
_STRIDES = np.geomspace(0.05, 1.1, 18)
_SKID = np.array([0, 1, -0.7, 0, 0])  # a camera this far ahead of the rear axle goes sideways only as the car turns
_ROCKING = np.diag([10, 10, 10, 1e6, 1e5])
_FIRM, _LOOSE = (weight * np.outer(_SKID, _SKID) + _ROCKING for weight in (3e6, 3e4))
_LEAST_SLIDING, _SHARE_OF_BEST = 0.1, 0.6
_CROP_ZOOM, _CROP_CHECKS = 2.5, 30  # stock Donkeycar often sees only the middle 40% of the sensor


class _Texture(NamedTuple):
    value: np.ndarray
    slope: np.ndarray


_Pair = tuple[_Texture, _Texture]
"""The earlier frame and the later."""


class _Grid:
    """The pixels that look at the floor, and where each was before a move."""

    def __init__(self, camera: Camera, shape: tuple[int, ...], spacing: int) -> None:
        self._camera, self._mount = camera, camera.mount.astype(np.float32)
        self._rows, self._columns = shape
        rays = camera.rays(*View.whole(self._columns, self._rows).image_points()) @ camera.mount.T
        spaced = np.zeros(shape, bool)
        spaced[2:-2:spacing, 2:-2:spacing] = True
        on_the_floor = -rays[..., 2] * _FARTHEST > np.hypot(rays[..., 0], rays[..., 1])
        self._pixels = pixels = np.flatnonzero(spaced & on_the_floor)
        row, column = np.divmod(pixels, self._columns)
        self.patches = np.unique(row // _PATCH * self._columns + column // _PATCH, return_inverse=True)[1]
        self._rays = rays.reshape(-1, 3)[pixels].astype(np.float32)
        self._nearness = np.maximum(-self._rays[:, 2:], 0)
        self._flow = np.array([(self._before(step) - self._before(-step)) / 0.002 for step in 0.001 * np.eye(5)])

    def misses(self, pair: _Pair, move: np.ndarray) -> np.ndarray:
        columns, rows = self._before(move)[:, None]
        return pair[1].value.ravel()[self._pixels] - cv2.remap(pair[0].value, columns, rows, cv2.INTER_LINEAR)[0]

    def patch_costs(self, pair: _Pair, move: np.ndarray) -> np.ndarray:
        return np.bincount(self.patches, self.misses(pair, move) ** 2)

    def align(
        self, pair: _Pair, move: np.ndarray, rounds: int, prior: np.ndarray, trusted: np.ndarray | float = 1.0
    ) -> np.ndarray:
        """Gauss-Newton, with Cauchy weights."""
        slopes = (self._flow * pair[1].slope.reshape(2, -1)[:, self._pixels]).sum(axis=1)
        for _ in range(rounds):
            misses = self.misses(pair, move)
            weighted = slopes * (trusted / (1 + (misses / _OUTLIER) ** 2)).astype(np.float32)
            move = move + np.linalg.solve(weighted @ slopes.T + prior, weighted @ misses - prior @ move)
        return move

    def _before(self, move: np.ndarray) -> np.ndarray:
        """Columns and rows [2, pixels]. The move is in the axes that the car has half way through it."""
        forward, side, yaw, nod, sway = move.tolist()
        half_turn = cv2.Rodrigues(np.array([sway, nod, yaw]) / 2)[0].T.astype(np.float32)
        rays = self._rays @ half_turn + self._nearness * np.array([forward, side, 0], np.float32)
        right, down = self._camera.project(rays @ (half_turn @ self._mount))
        return np.array([(right + 1) * self._columns - 1, down * self._columns + self._rows - 1], np.float32) / 2


def floor_moves(frames: Sequence[np.ndarray], first: np.ndarray, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The stride and the turn from each grey frame to the next; NaN where the floor does not show them."""
    moves, quality = np.zeros((len(frames), 5)), np.zeros(len(frames))
    grids = [_Grid(camera, frames[0].shape, spacing) for spacing in _SPACINGS]
    fixed = _unchanging(frames)
    later: list[_Texture] = []
    for i in tracked("Following the floor", range(len(frames) if all(len(grid.patches) for grid in grids) else 0)):
        earlier, later = later, _levels(frames[i], fixed)
        if i and not first[i]:
            moves[i], quality[i] = _search(grids, list(zip(earlier, later, strict=True)), moves[i - 1])
    moves[quality <= max(_LEAST_SLIDING, _SHARE_OF_BEST * float(np.percentile(quality, 90)))] = np.nan
    return moves[1:, _FORWARD], moves[1:, _YAW]


def looks_cropped(frames: Sequence[np.ndarray], camera: Camera) -> bool:
    """Whether the floor slides more as it would in the middle of this camera's picture than in the whole of it."""
    distortion = camera.distortion / _CROP_ZOOM**2
    fov_deg = 2 * np.degrees(np.arctan(1 / (_CROP_ZOOM * camera.focal_length * (1 - distortion))))
    cropped, fixed = camera.model_copy(update={"fov_deg": fov_deg, "distortion": distortion}), _unchanging(frames)
    pairs = [
        list(zip(_levels(frames[i - 1], fixed), _levels(frames[i], fixed), strict=True))
        for i in range(1, len(frames), len(frames) // _CROP_CHECKS + 1)
    ]

    def misfit(lens: Camera) -> float:
        grids = [_Grid(lens, frames[0].shape, spacing) for spacing in _SPACINGS]
        if not (pairs and all(len(grid.patches) for grid in grids)):
            return np.inf
        misses = [grids[-1].misses(levels[-1], _search(grids, levels, np.zeros(5))[0]) for levels in pairs]
        return float(np.log1p((np.array(misses) / _OUTLIER) ** 2).mean())

    return misfit(cropped) < misfit(camera)


def _search(grids: list[_Grid], levels: list[_Pair], guess: np.ndarray) -> tuple[np.ndarray, float]:
    """The move, and the share of patches that bear it out. The turn comes first, then every stride is tried."""
    (coarse, fine), (rough, pair) = grids, levels
    move = fine.align(pair, coarse.align(rough, guess * [1, 1, 1, 0, 0], 5, _FIRM), 2, _FIRM)
    standing = fine.patch_costs(pair, move * [0, 1, 1, 1, 1])
    tried = [np.array([stride, *move[1:]]) for stride in (move[_FORWARD], *_STRIDES)]
    costs = np.array([fine.patch_costs(pair, move) for move in tried])
    best = int(_gains(standing, costs).sum(axis=1).argmax())
    sliding = (costs[best] < standing)[fine.patches]
    move = fine.align(pair, tried[best], 4, _LOOSE, sliding)
    return move, float(np.mean(_gains(standing, fine.patch_costs(pair, move)) > 0))


def _gains(standing: np.ndarray, moving: np.ndarray) -> np.ndarray:
    """By how much each patch favours a move, beyond what noise would give."""
    return np.maximum(standing - 2 * moving - 1, 0)


def _brightness(frame: np.ndarray) -> np.ndarray:
    return np.log(frame + np.float32(40))


def _unchanging(frames: Sequence[np.ndarray]) -> np.ndarray:
    """The lens's shading, dirt, and the bumper."""
    return np.median([_brightness(frame) for frame in frames[:: max(len(frames) // 60, 1)]], axis=0)


def _levels(frame: np.ndarray, fixed: np.ndarray) -> list[_Texture]:
    picture = _brightness(frame) - fixed
    return [_texture(picture, blur) for blur in _BLURS]


def _texture(picture: np.ndarray, blur: float) -> _Texture:
    """Detail at one scale with its contrast evened out, so that faint grain counts as much as a painted line."""
    smooth = cv2.GaussianBlur(picture, (0, 0), blur)
    detail = smooth - cv2.GaussianBlur(smooth, (0, 0), 2.5 * blur)
    side = 2 * round(4 * blur) + 1
    value = detail / np.sqrt(np.abs(cv2.blur(detail**2, (side, side))) + _LEAST_CONTRAST**2)
    return _Texture(value, np.array(np.gradient(value)[::-1]))
