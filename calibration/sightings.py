"""Gathers sightings of the chessboard, from picture files or from the car's camera."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from calibration.chessboard import Board
from calibration.lens import Sighting, is_new
from parts.recordings.images import IMAGE_SUFFIXES, ImageChecker, read_image
from vehicle.errors import KiangError
from vehicle.progress import tracked

MOST_PICTURES = 200
HELD_VIEWS = 12
_PATIENCE_SECONDS = 90.0
_STILL, _ELSEWHERE = 0.004, 0.1  # in half picture widths: from one frame to the next, and between views


def picture_files(places: Sequence[Path]) -> list[Path]:
    """The files named, and the pictures in the folders named."""
    files = []
    for place in places:
        if not place.exists():
            raise KiangError(f"there is no {place}")
        inside = sorted(place.iterdir()) if place.is_dir() else []
        pictures = [path for path in inside if path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")]
        if place.is_dir() and not pictures:
            raise KiangError(f"{place} holds no pictures")
        files += pictures or [place]
    return [path.resolve() for path in files]


def sightings_in(pictures: list[Path], floor: list[Path], board: Board, tell: Callable[[str], None]) -> list[Sighting]:
    files = list(dict.fromkeys(floor + pictures))
    if len(files) > MOST_PICTURES:
        raise KiangError(f"{len(files)} pictures are more than {MOST_PICTURES}, and 15 are plenty; name fewer")
    sightings, aspects = [], {}
    for path in tracked("Finding the board", files):
        picture = read_image(path) if (checker := ImageChecker()).is_whole(str(path)) else None
        if checker.too_large:
            raise KiangError(f"{checker.too_large}; use pictures from the car's camera")
        if picture is None or not 0.5 <= (aspect := picture.shape[1] / picture.shape[0]) <= 4:
            tell(f"Left out {path.name}: it is not a picture from a camera, or is damaged")
        elif (corners := board.find(picture)) is None:
            tell(f"Left out {path.name}: it shows no whole board of {board.columns}x{board.rows} squares")
        else:
            sightings.append(Sighting(path.name, corners, path in floor))
            aspects[round(aspect, 2)] = path.name
    if len(aspects) > 1:
        raise KiangError(f"{' and '.join(aspects.values())} differ in shape; use uncropped pictures from one camera")
    if floor and not any(each.on_floor for each in sightings):
        raise KiangError("the board was not found on the floor; lay it nearer, wholly in sight, away from reflections")
    return sightings


def sightings_from_camera(
    next_frame: Callable[[], np.ndarray], board: Board, tell: Callable[[str], None], pause: Callable[[str], object]
) -> list[Sighting]:
    """`pause` shows its message, and waits for the user."""
    tell("Hold the board in front of the camera. Keep it still until it is counted, then move it and tilt it:")
    tell("close up, towards each edge and corner of the picture, and leaning different ways.")
    held: list[np.ndarray] = []
    while len(held) < HELD_VIEWS:
        held.append(_next_still(next_frame, board, held))
        tell(f"View {len(held)} of {HELD_VIEWS}")
    pause(
        "Stand the car on the floor, lay the board flat in front of it, as near as it is wholly seen, and press Enter"
    )
    floor = Sighting("the floor", _next_still(next_frame, board, []), on_floor=True)
    return [floor, *(Sighting(f"view {number}", corners) for number, corners in enumerate(held, 1))]


def _next_still(next_frame: Callable[[], np.ndarray], board: Board, earlier: list[np.ndarray]) -> np.ndarray:
    """A rolling shutter bends a board that is moving. The search is slow, so both frames are taken before it."""
    give_up = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < give_up:
        frame, following = next_frame(), next_frame()
        corners = board.find(frame)
        if corners is not None and _stay_put(corners, frame, following) and is_new(corners, earlier, _ELSEWHERE):
            return corners
    raise KiangError(
        f"saw no new view of a board of {board.columns}x{board.rows} squares for {_PATIENCE_SECONDS:g} s; "
        "all of it must be in sight, in even light. The phone page of `kiang drive` shows what the camera sees"
    )


def _stay_put(corners: np.ndarray, frame: np.ndarray, following: np.ndarray) -> bool:
    rows, columns = frame.shape[:2]
    pixels = (corners * columns / 2 + [columns / 2, rows / 2]).astype(np.float32)
    tracked_to, found, _ = cv2.calcOpticalFlowPyrLK(frame, following, pixels, pixels.copy())
    return bool(found.all() and np.abs(tracked_to - pixels).max() < _STILL * columns / 2)
