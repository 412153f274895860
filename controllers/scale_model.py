"""Lets a pilot that learned on a full-size car drive a hobby car."""

from dataclasses import replace

import numpy as np

from controllers.tracking.model import CarModel
from vehicle.car import Car
from vehicle.world import THROTTLE, Observation

_LONGEST_STEP = 0.1  # seconds; a late frame must not make the throttle jump


class ScaleModel:
    """The pilot works the pedals of its own car, in a model, and the small one keeps the same share of its top speed.

    A full-size car's driver holds the pedal down for seconds, which would take a small one straight to full speed. The
    model's speed is read back from the throttle at the wheels, so a cap, a stop or a takeover holds for both cars.
    """

    def __init__(self, learned: Car, cars: int) -> None:
        self._model = CarModel(learned)
        self._speed, self._pedal = np.zeros((2, cars), np.float32)

    def as_learned(self, seen: Observation, applied: np.ndarray) -> tuple[Observation, np.ndarray]:
        """What the pilot would see in its own car, and the commands that would have reached that."""
        car, commands = self._model.car, applied.copy()
        effort = np.maximum(applied[:, THROTTLE] - car.dead_band, 0) / (1 - car.dead_band)
        self._speed, commands[:, THROTTLE] = car.top_speed * effort * ~seen.first, self._pedal
        return replace(seen, speed=self._speed), commands

    def throttle(self, pedal: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        car, self._pedal = self._model.car, pedal.copy()
        share = self._model.speed_after(self._speed, pedal, np.minimum(elapsed, _LONGEST_STEP)) / car.top_speed
        return np.where(share > 0, car.dead_band + share * (1 - car.dead_band), 0)
