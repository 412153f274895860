"""Cruise control, for a policy that only steers."""

import numpy as np

from controllers.actions import Actions
from vehicle.car import Car
from vehicle.world import Observation

_SETTLING_SECONDS = 0.5


class SpeedHold:
    """The throttle that the speed should need, corrected by a PI loop where the world reports a speed."""

    def __init__(self, actions: Actions, car: Car, cars: int) -> None:
        self._speed, self._limits = actions.hold_speed or 0.0, (actions.min_throttle, actions.max_throttle)
        self._steady = actions.hold_throttle or car.dead_band + (1 - car.dead_band) * self._speed / car.top_speed
        self._lag = max(car.motor_lag, _SETTLING_SECONDS)
        self._gain = self._lag / _SETTLING_SECONDS / car.top_speed
        self._integral = np.zeros(cars)

    def throttle(self, seen: Observation, elapsed: np.ndarray) -> np.ndarray:
        push = self._gain * (np.zeros_like(elapsed) if seen.speed is None else self._speed - seen.speed)
        self._integral[seen.first] = 0
        wanted = self._steady + push + self._integral
        throttle = wanted.clip(*self._limits)
        winding_up = (wanted - throttle) * push > 0
        self._integral += ~winding_up * push * np.minimum(elapsed, self._lag) / (2 * self._lag)
        return throttle
