"""A pilot's commands mean something on the car that it learned on. This makes them mean the same on another."""

import math

import numpy as np

from vehicle.car import Car
from vehicle.world import STEERING, THROTTLE, WorldInfo

_SAME_CLASS = 3.0  # cars whose wheelbases differ by more than this are scale models of each other
_STEERING_GAIN = frozenset({"full_lock_deg", "wheelbase"})
_MOST_THROTTLE_GAIN = 2.0  # a top speed that is stated far too low must not turn every command into full throttle


class Translation:
    """Between `learned` and the world's car, for the same curve and the same speed.

    Only what car.toml states counts: where the world's car is a guess, it is taken to be the one learned on.
    """

    def __init__(self, learned: Car, world: WorldInfo) -> None:
        car = learned.model_copy(update=world.car.model_dump(include=set(world.measured)))
        scale = scale_of(world.car, learned)
        self._trims = learned.steering_trim, car.steering_trim
        self._steering = self._throttle = 1.0
        if world.measured & _STEERING_GAIN:
            self._steering = _tightest_curve(learned) / _tightest_curve(world.car) / scale
        if "top_speed" in world.measured:
            self._throttle = min(learned.top_speed / car.top_speed * scale, _MOST_THROTTLE_GAIN)
        self._dead_bands = learned.dead_band, car.dead_band
        self._needed = car.model_dump() != learned.model_dump() or self._steering != 1

    def onto_car(self, commands: np.ndarray) -> np.ndarray:
        """Zero throttle stays zero. The throttle cap is applied after this."""
        if not self._needed:
            return commands
        return _converted(commands, self._steering, self._throttle, self._trims, self._dead_bands)

    def from_car(self, applied: np.ndarray) -> np.ndarray:
        """What would have done the same on the pilot's own car."""
        if not self._needed:
            return applied
        return _converted(applied, 1 / self._steering, 1 / self._throttle, self._trims[::-1], self._dead_bands[::-1])


def scale_of(car: Car, original: Car) -> float:
    """1, unless one is a scale model of the other."""
    size = car.wheelbase / original.wheelbase
    return 1.0 if 1 / _SAME_CLASS < size < _SAME_CLASS else size


def as_translated(learned: Car, car: Car, measured: frozenset[str]) -> Car:
    """What `car` seems to be, to a pilot whose commands are translated from `learned`."""
    translated = measured & {"steering_trim", "dead_band", "top_speed"}
    if measured & _STEERING_GAIN:
        translated |= _STEERING_GAIN
    return car.model_copy(update=learned.model_dump(include=set(translated)))


def _tightest_curve(car: Car) -> float:
    return math.radians(car.full_lock_deg) / car.wheelbase


def _converted(
    commands: np.ndarray,
    steering_gain: float,
    throttle_gain: float,
    trims: tuple[float, float],
    dead_bands: tuple[float, float],
) -> np.ndarray:
    """Each pair is (from, to)."""
    before, after = dead_bands
    throttle = commands[:, THROTTLE]
    effort = (np.abs(throttle) - before) / (1 - before) * np.where(throttle > 0, throttle_gain, 1)  # a brake is a brake
    idle = np.abs(throttle) * (min(after / before, 1) if before else 0)
    converted = np.empty_like(commands)
    converted[:, STEERING] = (commands[:, STEERING] + trims[0]) * steering_gain - trims[1]
    converted[:, THROTTLE] = np.sign(throttle) * np.where(effort > 0, after + effort * (1 - after), idle)
    return converted.clip(-1, 1)
