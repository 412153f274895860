"""One frame of a film of several cars: each one's camera, and a map."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from kiang.track_map import BACKGROUND, CAPTION_HEIGHT, TrackMap, caption
from sim_bridge.builtin.paints import paint_of
from sim_bridge.tracks.track import Track

TILE_SIZE = (240, 180)
_WIDEST_MAP = 16  # lane widths
_TRAFFIC = (150, 150, 150)


class Tile(NamedTuple):
    name: str
    status: str
    picture: np.ndarray | None
    outline: np.ndarray | None = None
    """The car on the map: x, y, heading, length and width."""


class SplitScreen:
    def __init__(self, cars: int, track: Track | None) -> None:
        self._rows = math.ceil(math.sqrt(cars)) if track else math.floor(math.sqrt(cars))
        self._columns = math.ceil(cars / self._rows)
        self._height = max(self._rows, 2 if track else 1) * TILE_SIZE[1]
        self._tile_size = (self._height // self._rows * TILE_SIZE[0] // TILE_SIZE[1], self._height // self._rows)
        self._map = TrackMap(track, self._height, _WIDEST_MAP) if track else None

    def frame(self, tiles: Sequence[Tile], title: str, followed: int, traffic: np.ndarray | None) -> np.ndarray:
        """A map that cannot show the whole track shows the part round the car `followed`."""
        width, height = self._tile_size
        screen = np.full((self._height, self._columns * width, 3), BACKGROUND, np.uint8)
        for number, tile in enumerate(tiles):
            row, column = divmod(number, self._columns)
            place = screen[row * height : (row + 1) * height, column * width : (column + 1) * width]
            if tile.picture is not None:
                place[:] = cv2.resize(tile.picture, self._tile_size)
            caption(place, tile.name)
            caption(place[-CAPTION_HEIGHT:], tile.status)
            cv2.rectangle(place, (0, 0), (width - 1, height - 1), _colour(number), 2)
        if self._map is None:
            return screen
        if (outline := tiles[followed].outline) is not None:
            self._map.look_at(outline[:2])
        overhead = self._map.picture()
        for outline in () if traffic is None else traffic:
            self._map.car(overhead, outline, _TRAFFIC)
        for number, tile in enumerate(tiles):
            if tile.outline is not None:
                self._map.car(overhead, tile.outline, _colour(number))
        caption(overhead, title)
        return np.hstack([screen, overhead])


def _colour(number: int) -> tuple[int, ...]:
    return tuple(paint_of(number).tolist())
