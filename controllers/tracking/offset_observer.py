"""The lane where a world reports only the car's offset from it."""

import numpy as np

from controllers.tracking.lane import Lane
from controllers.tracking.model import CarModel, Forecast

_SECONDS_AHEAD = 1.5
_MOST_TURN = 1.5  # radians: nothing says that the bend goes on further


class OffsetObserver:
    """Takes the lane for an arc. Whatever the steering does not explain of the offset's changes is the lane's bend.

    It is an alpha-beta-gamma filter on offset, heading error and curvature, with all three poles at one rate.
    """

    def __init__(self, model: CarModel, cars: int) -> None:
        self._model = model
        self._offset, self._heading, self._bend, self._turning, self._slip = np.zeros((5, cars, 1))

    def lane(
        self,
        offset: np.ndarray,
        half_width: np.ndarray,
        first: np.ndarray,
        car: Forecast,
        elapsed: np.ndarray,
        rate: float,
    ) -> Lane:
        wheelbase, stride = self._model.car.wheelbase, car.speed * elapsed
        turning, slip = self._follow_wheels(car, elapsed, first)
        turn = (turning - self._bend) * stride
        surprise = offset - self._offset - stride * (self._heading + turn / 2 + slip)
        kept = np.exp(-np.minimum(rate * elapsed, 2 * stride / wheelbase))  # at rest, the offset says nothing more
        per_metre = (1 - kept) / np.maximum(stride, 1e-9)
        self._offset = np.where(first, offset, offset - kept**3 * surprise)
        self._heading = np.where(
            first, 0, (self._heading + turn + 1.5 * (1 - kept**2) * per_metre * surprise).clip(-1, 1)
        )
        sharpest = 0.5 / wheelbase
        self._bend = np.where(first, 0, (self._bend - (1 - kept) * per_metre**2 * surprise).clip(-sharpest, sharpest))
        length = np.minimum(_SECONDS_AHEAD * car.speed + wheelbase, _MOST_TURN / (np.abs(self._bend) + 1e-9))
        return Lane.arc(-1j * offset * np.exp(-1j * self._heading), -self._heading, self._bend, length, half_width)

    def _follow_wheels(self, car: Forecast, elapsed: np.ndarray, first: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The body's turn per metre and its side slip, as means over the last step. Each lags behind the wheels."""
        lag = np.maximum(self._model.yaw_lag(car.speed), 1e-6)
        left = np.exp(-elapsed / lag)
        mean_left = (1 - left) * lag / elapsed
        wheels = car.present_curvature
        turning = wheels + (self._turning - wheels) * mean_left
        settled = wheels * self._model.car.wheelbase / 2 - lag * car.speed * turning
        slip = settled + (self._slip - settled) * mean_left
        self._turning = np.where(first, 0, wheels + (self._turning - wheels) * left)
        self._slip = np.where(first, 0, settled + (self._slip - settled) * left)
        return turning, slip
