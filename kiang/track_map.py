"""A track from above, for films."""

import cv2
import numpy as np

from sim_bridge.tracks.track import Track

BACKGROUND, _LANE, _EDGE, _TEXT = (24, 27, 33), (58, 63, 74), (200, 204, 212), (255, 255, 255)
CAPTION_HEIGHT = 22
_SUBPIXEL_BITS = 4


class TrackMap:
    """Shows the whole track. One that is more than `widest` lane widths across is shown in part: see `look_at`."""

    def __init__(self, track: Track, side: int, widest: float = np.inf) -> None:
        low, high = track.points.min(axis=0), track.points.max(axis=0)
        whole = np.max(high - low) + 2 * track.half_width.max()
        self._span = min(whole, widest * 2 * float(np.median(track.half_width)))
        self._track, self._side, self._whole = track, side, self._span == whole
        self._left, self._right = track.edges()
        self._centre, self.pixels_per_metre = (low + high) / 2, 0.86 * side / self._span

    def look_at(self, point: np.ndarray) -> None:
        if not self._whole:
            self._centre = point

    def picture(self) -> np.ndarray:
        picture, track = np.full((self._side, self._side, 3), BACKGROUND, np.uint8), self._track
        in_sight = np.flatnonzero(np.abs(track.points - self._centre).max(axis=1) < self._span)
        edges = []
        for stretch in np.split(in_sight, np.flatnonzero(np.diff(in_sight) > 1) + 1) if len(in_sight) else []:
            if track.closed and stretch[-1] == len(track.points) - 1:
                stretch = np.append(stretch, 0)
            edges += [self._left[stretch], self._right[stretch[::-1]]]
            self._fill(picture, np.vstack(edges[-2:]), _LANE)
        for edge in edges:
            self.line(picture, edge, _EDGE, 1)
        return picture

    def line(self, picture: np.ndarray, points: np.ndarray, colour: tuple[float, ...], thickness: int) -> None:
        cv2.polylines(picture, [self._pixels(points)], False, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)

    def car(self, picture: np.ndarray, outline: np.ndarray, colour: tuple[float, ...]) -> None:
        """`outline` is x, y, heading, length and width."""
        x, y, heading, length, width = outline
        corners = (length * np.array([1, 1, -1, -1]) + 1j * width * np.array([1, -1, -1, 1])) / 2 * np.exp(1j * heading)
        self._fill(picture, np.column_stack([x + corners.real, y + corners.imag]), colour)

    def _fill(self, picture: np.ndarray, points: np.ndarray, colour: tuple[float, ...]) -> None:
        cv2.fillPoly(picture, [self._pixels(points)], colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def _pixels(self, points: np.ndarray) -> np.ndarray:
        middle = [self._side / 2, (self._side + CAPTION_HEIGHT) / 2]
        return (((points - self._centre) * self.pixels_per_metre * [1, -1] + middle) * (1 << _SUBPIXEL_BITS)).astype(
            np.int32
        )


def caption(picture: np.ndarray, text: str) -> None:
    """Across the top."""
    picture[:CAPTION_HEIGHT] //= 3
    cv2.putText(picture, text, (7, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.48, _TEXT, 1, cv2.LINE_AA)
