"""From a policy's output to a command."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from controllers.history import CommandHistory
from vehicle.settings import Settings
from vehicle.world import STEERING, THROTTLE

ACTION_SIZE = 2


class Actions(Settings):
    """An action is two numbers from -1 to 1, spread over these limits."""

    max_steering: float = Field(1.0, gt=0, le=1)
    min_throttle: float = Field(0.0, ge=-1, le=1)
    max_throttle: float = Field(1.0, ge=0, le=1)
    max_steering_rate: float | None = Field(None, gt=0)
    """The most that the steering command may change in a second."""
    steering_average: int = Field(1, ge=1, le=100)
    """The steering command is the mean of those asked for in this many control periods."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.min_throttle > self.max_throttle:
            raise ValueError("min_throttle must not be above max_throttle")
        return self

    def commands(self, actions: np.ndarray, applied: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        """`applied` has been in force for the `elapsed` seconds since the last decision."""
        commands = np.empty_like(actions)
        steering = actions[:, STEERING] * self.max_steering
        if self.max_steering_rate is not None:
            reach = self.max_steering_rate * elapsed
            steering = np.clip(steering, applied[:, STEERING] - reach, applied[:, STEERING] + reach)
        commands[:, STEERING] = steering
        half_range = (self.max_throttle - self.min_throttle) / 2
        commands[:, THROTTLE] = self.min_throttle + half_range * (actions[:, THROTTLE] + 1)
        return commands


class SteeringAverage:
    """Smooths the steering of actions over `length` control periods, whatever the rate at which frames come."""

    def __init__(self, cars: int, length: int, rate_hz: float) -> None:
        self._length = length
        self._earlier = CommandHistory(cars, length - 1, rate_hz)
        self._asked = np.zeros((cars, ACTION_SIZE), np.float32)

    def smooth(self, actions: np.ndarray, time: np.ndarray, first: np.ndarray) -> np.ndarray:
        if self._length == 1:
            return actions
        earlier = self._earlier.update(time, first, self._asked)[:, :, STEERING].sum(axis=1)
        self._asked, smoothed = actions, actions.copy()
        smoothed[:, STEERING] = (actions[:, STEERING] + earlier) / self._length
        return smoothed
