"""Fits the settings of `Camera` to sightings of a chessboard.

OpenCV's own calibration has a polynomial lens, which folds over on a fisheye and is not the one that the simulator
draws with. So OpenCV finds each board's pose, and `Camera`'s lens is fitted around that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from calibration.chessboard import Board
from calibration.least_squares import Fit, Unknown, fit
from vehicle.camera import WIDEST_FOV_DEG, Camera, focal_length, project
from vehicle.errors import KiangError

_PIXELS = 320  # errors are stated for a picture 640 wide
_MOST_SCATTER = 1.5 / _PIXELS
_SAME_PLACE = 0.03
_SAME_PLANE_DEG, _SAME_PLANE_SHARE = 2.0, 0.06
_MOST_ERRORS = {"height": 0.004, "pitch_deg": 0.45, "fov_deg": 2.0}
_MORE_PICTURES = "add pictures with the board close up, tilted different ways, and near each edge of the frame"


class Sighting(NamedTuple):
    name: str
    corners: np.ndarray
    on_floor: bool = False


@dataclass(frozen=True)
class Lens:
    settings: dict[str, float]
    """For [lens]."""
    errors: dict[str, float]
    centre: tuple[float, float]
    """Where the optical axis meets the picture. `Camera` has it in the middle, and its tilt makes up for that."""
    scatter_px: float
    """How far the corners lie from the fit, in a picture 640 wide."""
    floor: list[str]
    """The sightings that gave the height and tilt."""


def is_new(corners: np.ndarray, earlier: Sequence[np.ndarray], apart: float = _SAME_PLACE) -> bool:
    """Whichever way round the corners were numbered."""
    return all(min(np.abs(corners - old).mean(), np.abs(corners[::-1] - old).mean()) > apart for old in earlier)


def measure_lens(sightings: Sequence[Sighting], board: Board) -> Lens:
    """Unless some are marked as on the floor, those that lie in one plane under the camera are taken to be."""
    distinct: list[Sighting] = []
    for sighting in sorted(sightings, key=lambda each: not each.on_floor):
        if is_new(sighting.corners, [each.corners for each in distinct]):
            distinct.append(sighting)
    if len(distinct) < 3:
        raise KiangError(
            f"the board was seen in {len(distinct)} different places, and 3 are the fewest; {_MORE_PICTURES}"
        )
    result = min((_fit(distinct, board, *guess) for guess in ((70, 0.05), (130, 0.5))), key=lambda each: each.scatter)
    if result.scatter > _MOST_SCATTER:
        raise KiangError(
            f"the board's corners lie {result.scatter * _PIXELS:.1f} pixels from the best fit; "
            "keep the board flat and still, and use uncropped pictures from one camera"
        )
    floor = _on_the_floor(distinct, board, result.values)

    def measured(lens: np.ndarray) -> np.ndarray:
        mounts = [_mount(each.corners, board, lens) for each in floor]
        return np.array([*np.median(mounts, axis=0), *lens[:2]])

    values = measured(result.values)
    variances, axes = np.linalg.eigh(result.covariance)
    shifts = [measured(result.values + 0.1 * shift) - values for shift in (axes * np.sqrt(np.abs(variances))).T]
    names = ("height", "pitch_deg", "roll_deg", "fov_deg", "distortion")
    errors = dict(zip(names, (10 * np.linalg.norm(shifts, axis=0)).tolist(), strict=True))
    if vague := [f"{name} (±{errors[name]:.2g})" for name, most in _MOST_ERRORS.items() if not errors[name] <= most]:
        raise KiangError(f"these pictures cannot tell {', '.join(vague)}; {_MORE_PICTURES}")
    settings = {
        name: round(value, 1 if "deg" in name else 3) + 0.0 for name, value in zip(names, values.tolist(), strict=True)
    }
    Camera.parse(settings, "the board does not seem to lie on the floor, under a camera that is the right way up")
    return Lens(settings, errors, tuple(result.values[2:].tolist()), result.scatter * _PIXELS, [s.name for s in floor])


def _fit(sightings: Sequence[Sighting], board: Board, fov_deg: float, distortion: float) -> Fit:
    def misses(lens: np.ndarray) -> np.ndarray:
        return np.concatenate([_misses(each.corners, board, lens) for each in sightings])

    off_centre = Unknown(0, -0.15, 0.15)
    return fit(misses, [Unknown(fov_deg, 20, WIDEST_FOV_DEG), Unknown(distortion, 0, 0.9), off_centre, off_centre])


def _misses(corners: np.ndarray, board: Board, lens: np.ndarray) -> np.ndarray:
    rotation, middle = _pose(corners, board, lens)
    expected = project(board.corners @ rotation.T + middle, focal_length(*lens[:2]), lens[1])
    return (np.column_stack(expected) + lens[2:] - corners).ravel()


def _rays(points: np.ndarray, lens: np.ndarray) -> np.ndarray:
    """`lens` is the field of view, the distortion, and the image point on the optical axis."""
    rays = Camera.model_construct(fov_deg=lens[0], distortion=lens[1]).rays(*(points - lens[2:]).T)
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


def _facing(ahead: np.ndarray) -> np.ndarray:
    """The axes (ahead, left, up), as columns, of the camera turned to look that way."""
    left = np.cross([0, 0, 1], ahead)
    axes = np.column_stack([ahead, left, np.cross(ahead, left)])
    return axes / np.linalg.norm(axes, axis=0)


def _pose(corners: np.ndarray, board: Board, lens: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The board's rotation and its middle, in the camera's axes."""
    rays = _rays(corners, lens)
    axes = _facing(rays.mean(axis=0))[:, [1, 2, 0]]  # a pinhole aimed at the board, as a fisheye sees beyond any other
    seen = rays @ axes
    _, turn, middle = cv2.solvePnP(board.corners, seen[:, :2] / seen[:, 2:].clip(0.05), np.eye(3), np.zeros(4))
    return axes @ cv2.Rodrigues(turn)[0], axes @ middle[:, 0]


def _mount(corners: np.ndarray, board: Board, lens: np.ndarray) -> np.ndarray:
    """The height, pitch and roll of the camera, if this board is on the floor."""
    rotation, middle = _pose(corners, board, lens)
    below = rotation[:, 2] @ middle
    ahead, left, up = -np.sign(below) * rotation[:, 2] @ _facing(_rays(np.zeros(2), lens))
    return np.array([abs(below), -np.degrees(np.arcsin(ahead)), np.degrees(np.arctan2(left, up))])


def _on_the_floor(sightings: Sequence[Sighting], board: Board, lens: np.ndarray) -> list[Sighting]:
    marked = [each for each in sightings if each.on_floor]
    candidates = marked or sightings
    mounts = np.array([_mount(each.corners, board, lens) for each in candidates])
    gaps = np.abs(mounts[:, None] - mounts)
    agree = (gaps[..., 0] < _SAME_PLANE_SHARE * mounts[:, 0]) & (gaps[..., 1:] < _SAME_PLANE_DEG).all(axis=-1)
    if not marked:
        agree &= ((mounts[:, 1] < 55) & (np.abs(mounts[:, 2]) < 15))[:, None]  # a wall, or a board in the hand
    largest = agree[agree.sum(axis=1).argmax()]
    if marked and 2 * largest.sum() <= len(marked):
        raise KiangError(
            "the floor pictures disagree about the floor; lay the board flat, and leave the car on its wheels"
        )
    if not marked and largest.sum() < 2:
        raise KiangError("height and pitch need a picture of the board flat on the floor; name it with --floor")
    return [each for each, chosen in zip(candidates, largest, strict=True) if chosen]
