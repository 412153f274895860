"""The colours that tell cars apart, on the track and in pictures of it."""

import numpy as np

_PAINTS = np.array(
    [
        *[(230, 57, 70), (66, 135, 245), (250, 190, 40), (60, 190, 110), (180, 100, 230), (255, 130, 40)],
        *[(50, 200, 210), (245, 120, 180), (170, 210, 60), (150, 100, 60), (235, 235, 235), (40, 70, 160)],
    ],
    np.uint8,
)
PAINT_COUNT = len(_PAINTS)


def paint_of(numbers: np.ndarray | int) -> np.ndarray:
    """RGB bytes. They repeat after `PAINT_COUNT`."""
    return _PAINTS[numbers % PAINT_COUNT]
