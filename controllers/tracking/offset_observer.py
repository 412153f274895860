"""The lane where a world reports only the car's offset from it."""

import numpy as np

from controllers.tracking.lane import Lane

_SECONDS_AHEAD = 1.5
_MOST_TURN = 1.5  # radians: nothing says that the bend goes on further


class OffsetObserver:
    """Takes the lane for an arc. Whatever the steering does not explain of the offset's changes is the lane's bend.

    It is an alpha-beta-gamma filter on offset, heading error and curvature, with all three poles at one rate.
    """

    def __init__(self, cars: int, wheelbase: float) -> None:
        self._wheelbase = wheelbase
        self._offset, self._heading, self._bend = np.zeros((3, cars, 1))

    def lane(
        self,
        offset: np.ndarray,
        half_width: np.ndarray,
        first: np.ndarray,
        stride: np.ndarray,
        curvature: np.ndarray,
        pivot: np.ndarray,
        speed: np.ndarray,
        kept: np.ndarray,
    ) -> Lane:
        """The car has gone `stride` metres on `curvature`. `kept` is the share of an error that outlasts one step."""
        turn = (curvature - self._bend) * stride
        surprise = offset - self._offset - stride * (self._heading + turn / 2 - pivot * curvature)
        kept = np.maximum(kept, np.exp(-2 * stride / self._wheelbase))  # at rest, the offset says nothing of the rest
        per_metre = (1 - kept) / np.maximum(stride, 1e-9)
        self._offset = offset - kept**3 * surprise * ~first
        self._heading = (self._heading + turn + 1.5 * (1 - kept**2) * per_metre * surprise).clip(-1, 1) * ~first
        sharpest = 0.5 / self._wheelbase
        self._bend = (self._bend - (1 - kept) * per_metre**2 * surprise).clip(-sharpest, sharpest) * ~first
        length = np.minimum(_SECONDS_AHEAD * speed + self._wheelbase, _MOST_TURN / (np.abs(self._bend) + 1e-9))
        return Lane.arc(-1j * offset * np.exp(-1j * self._heading), -self._heading, self._bend, length, half_width)
