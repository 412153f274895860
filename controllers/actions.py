"""From a policy's output to a command."""

from itertools import product
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.history import CommandHistory
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.settings import Settings
from vehicle.world import STEERING, THROTTLE

ACTION_SIZE = 2
MIRRORED_ACTION = np.array([-1, 1], np.float32)
_AT_REST = np.array([0, -1], np.float32)

ActionSet = Literal["continuous", "buckets", "incremental", "grid", "own"]
_Unit = Annotated[float, Field(ge=-1, le=1)]


class Actions(Settings):
    """An action is two numbers from -1 to 1, spread over these limits. A discrete policy picks a row of `table`."""

    kind: ActionSet = "continuous"
    """`buckets` only steer, at `max_throttle`. `incremental` ones turn the wheel or change the throttle a little."""
    buckets: int = Field(15, ge=2, le=101)
    grid: tuple[Annotated[int, Field(ge=2, le=21)], Annotated[int, Field(ge=2, le=21)]] = (3, 3)
    """How many positions the steering and the pedal have in a `grid`."""
    increments: tuple[Annotated[float, Field(gt=0)], Annotated[float, Field(gt=0)]] = (5.0, 5.0)
    """How fast `incremental` actions move the steering and the throttle, in half ranges a second."""
    own: tuple[tuple[_Unit, _Unit], ...] = Field((), max_length=1000)
    """The world's `own` commands. Training takes them from the world."""
    hold_speed: float | None = Field(None, gt=0)
    """Metres per second to cruise at, in place of the policy's throttle."""
    hold_throttle: float | None = Field(None, gt=0, le=1)
    """The throttle that is known to give that speed. Otherwise the car's model says."""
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

    @property
    def discrete(self) -> bool:
        return self.kind != "continuous"

    def check_speed(self, car: Car) -> None:
        """Chasing a speed that is out of reach would mean full throttle."""
        if self.hold_speed and not self.hold_throttle and self.hold_speed > car.top_speed:
            raise KiangError(
                f"a speed of {self.hold_speed:g} m/s cannot be held by a car whose top speed is {car.top_speed:g} m/s"
            )

    def table(self) -> np.ndarray:
        """What each choice of a discrete policy stands for [choices, 2]."""
        rows = {
            "buckets": product(np.linspace(-1, 1, self.buckets), [1]),
            "incremental": [(-1, 0), (1, 0), (0, -1), (0, 1)],
            "grid": product(*(np.linspace(-1, 1, count) for count in self.grid)),
            "own": self.own,
        }
        return np.array(list(rows.get(self.kind, ())), np.float32).reshape(-1, ACTION_SIZE)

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
        if self.kind == "own":  # these are commands already, and a brake must not be spread into gas
            commands[:, THROTTLE] = actions[:, THROTTLE].clip(self.min_throttle, self.max_throttle)
        return commands


class Choices:
    """Turns a discrete policy's choices into actions. A continuous one's pass through."""

    def __init__(self, cars: int, actions: Actions) -> None:
        self._table = actions.table()
        self._increments = np.array(actions.increments, np.float32) if actions.kind == "incremental" else None
        self._position = np.tile(_AT_REST, (cars, 1))

    def actions(self, chosen: np.ndarray, first: np.ndarray, elapsed: np.ndarray) -> np.ndarray:
        if not len(self._table):
            return chosen
        if self._increments is None:
            return self._table[chosen]
        self._position[first] = _AT_REST
        self._position += self._table[chosen] * self._increments * elapsed[:, None]
        return self._position.clip(-1, 1, out=self._position).copy()

    def mirrored(self, chosen: np.ndarray) -> np.ndarray:
        if not len(self._table):
            return chosen * MIRRORED_ACTION
        return np.abs(self._table[:, None] * MIRRORED_ACTION - self._table).sum(axis=2).argmin(axis=1)[chosen]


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
