"""What an encoder learns from."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from vehicle.errors import KiangError

_VALIDATION_SHARE, _MOST_VALIDATION_FRAMES = 0.1, 1024
_GAP_SHARE, _LONGEST_GAP = 0.02, 40
_FEWEST_FRAMES = 4
_REMEMBERED_BYTES = 96 * 2**20


class Frames(NamedTuple):
    """A batch of frames fitted to the encoder's view. Only a simulator can label them."""

    pictures: np.ndarray
    road: np.ndarray | None = None
    """How much of each pixel is lane, from 0 to 255."""
    lane: np.ndarray | None = None
    """In metres: x and y of each centre-line point ahead, then the lane's half width. NaN if it cannot be seen."""
    sight: np.ndarray | None = None
    """The horizon's image coordinate; and 1 on a track, 0 with none in view, or NaN where that is debatable."""

    def mirrored(self, which: np.ndarray) -> "Frames":
        pictures, road, lane = (None if array is None else array.copy() for array in self[:3])
        assert pictures is not None
        for i in np.flatnonzero(which):
            pictures[i] = cv2.flip(pictures[i], 1)
        if road is not None and lane is not None:
            road[which] = road[which, :, ::-1]
            lane[which, 1::2] *= -1
        return Frames(pictures, road, lane, self.sight)


class FrameSource(NamedTuple):
    batches: Iterator[Frames]
    """Endless."""
    validation: Frames
    """Never among the batches."""


def split_by_time(count: int, share: float = _VALIDATION_SHARE) -> tuple[np.ndarray, np.ndarray]:
    """Indexes to train on, and later ones to validate on. A gap lies between, since neighbouring frames look alike."""
    first_held_out = count - max(round(count * share), 1)
    gap = min(round(count * _GAP_SHARE), _LONGEST_GAP)
    return np.arange(first_held_out - gap), np.arange(first_held_out, count)


def recorded_frames(
    lengths: Sequence[int], read: Callable[[int, int], np.ndarray], batch: int, seed: int
) -> FrameSource:
    """From drives of these lengths. `read(drive, number)` gives a frame that is fitted to the encoder's view.

    A frame is read when it is drawn, so the drives may be larger than memory, and learning starts at once.
    """
    splits = [
        [np.column_stack([np.full_like(numbers, drive), numbers]) for numbers in split_by_time(length)]
        for drive, length in enumerate(lengths)
    ]
    training, held_out = (np.concatenate(places) for places in zip(*splits, strict=True))
    if len(training) < _FEWEST_FRAMES:
        raise KiangError(f"{sum(lengths)} frames are too few to learn from; record a few laps")
    validation = np.array(
        [read(*place) for place in held_out[:: len(held_out) // _MOST_VALIDATION_FRAMES + 1].tolist()]
    )
    remembered = functools.lru_cache(_REMEMBERED_BYTES // validation[0].nbytes)(read)

    def batches() -> Iterator[Frames]:
        rng = np.random.default_rng(seed)
        while True:
            yield Frames(np.array([remembered(*place) for place in rng.choice(training, batch).tolist()]))

    return FrameSource(batches(), Frames(validation))
