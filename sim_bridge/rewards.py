"""What a learner is paid for."""

import functools
import math
import runpy
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import Field

from controllers.actions import Actions
from vehicle.episodes import Reward, Transition
from vehicle.errors import KiangError
from vehicle.settings import Settings, nearest
from vehicle.world import STEERING, THROTTLE

T = TypeVar("T")


class ProgressReward(Settings):
    """Net distance along the lane, where 1 is a step at top speed. Circling, crawling and wiggling make none."""

    crash: float = Field(30.0, ge=0)
    """Cost of crashing or stalling."""
    off_centre: float = Field(1.0, ge=0, le=1)
    """Share of the pay that is lost at the lane's edge. The loss grows with the square of the offset."""
    max_half_width: float | None = Field(None, gt=0)
    """Metres from the centre that count as the lane's edge, if the world's own limit is further out."""
    steering_change: float = Field(1.5, ge=0)
    """Cost of the squared change in steering."""

    def __call__(self, move: Transition) -> np.ndarray:
        after = move.after
        seconds = np.maximum(after.time - move.before.time, 0.1 / move.world.rate_hz)
        pace = (after.need("progress") - move.before.need("progress")) / seconds / move.world.car.top_speed
        if after.offset is not None and after.half_width is not None:
            edge = np.minimum(after.half_width, self.max_half_width) if self.max_half_width else after.half_width
            pace = pace - np.abs(pace) * self.off_centre * np.minimum((after.offset / edge) ** 2, 1)
        jerk = (move.command[:, STEERING] - move.previous_command[:, STEERING]) ** 2
        reward = pace - self.steering_change * jerk
        reward[move.failed] = -self.crash
        return reward


class RewardSettings(ProgressReward):
    terms: str = "progress"
    """Rewards to add up, such as `progress + 0.5*cross-track`. `FILE.py:FUNCTION` is one of your own."""
    threshold: float | None = Field(None, ge=0, le=1)
    """Steering further than this halves a positive reward."""
    gaussian: float | None = Field(None, gt=0)
    """A positive reward falls with the steering, as a bell curve with this standard deviation and a peak of 1."""

    def build(self, actions: Actions) -> Reward:
        """The sum of the terms, shaped. The throttle rewards are relative to the limits in `actions`."""
        terms = [self._weighted(text.strip(), actions) for text in self.terms.split("+")]

        def reward(move: Transition) -> np.ndarray:
            total = functools.reduce(np.add, [weight * term(move) for weight, term in terms])
            if self.threshold is None and self.gaussian is None:
                return total
            steering, share = np.abs(move.command[:, STEERING]), np.ones_like(total)
            if self.threshold is not None:
                share = np.where(steering > self.threshold, 0.5, share)
            if self.gaussian is not None:
                share = share * np.exp(-0.5 * (steering / self.gaussian) ** 2)
            return np.where(total > 0, share * total, total)

        return reward

    def _weighted(self, text: str, actions: Actions) -> tuple[float, Reward]:
        factor, star, name = (part.strip() for part in text.rpartition("*"))
        try:
            weight = float(factor) if star else 1.0
        except ValueError:
            weight = math.nan
        if not math.isfinite(weight):
            raise KiangError(f"the reward {text} must be written as NUMBER*NAME")
        if ".py" in name.lower():
            return weight, _users_own(name)
        named: dict[str, Reward] = {
            "progress": self,
            "centred-speed": _centred_speed,
            "average-throttle": _throttle_reward(actions, "average"),
            "last-throttle": _throttle_reward(actions, "last"),
            "score": lambda move: move.after.need("score") - move.before.need("score"),
            "cross-track": lambda move: np.where(move.failed, -self.crash, -np.log1p(abs(move.after.need("offset")))),
        }
        if (key := name.lower().replace("_", "-")) not in named:
            raise KiangError(f"there is no reward called '{name}'; {nearest(name, [*named, 'FILE.py:FUNCTION'])}")
        return weight, named[key]


def _centredness(move: Transition) -> np.ndarray:
    """1 on the centre line, and 0 at the lane's edge."""
    return np.maximum(1 - np.abs(move.after.need("offset")) / move.after.need("half_width"), 0)


def _centred_speed(move: Transition) -> np.ndarray:
    """gym-donkeycar's default."""
    speed = move.after.need("speed")
    return np.where(move.failed, -1.0, np.where(speed > 0, _centredness(move) * speed, speed))


def _throttle_reward(actions: Actions, which: Literal["average", "last"]) -> Reward:
    """Pays for staying on the track, and a little for throttle. The faster the crash, the more it costs."""

    def reward(move: Transition) -> np.ndarray:
        throttle = (move.mean_command if which == "average" else move.command)[:, THROTTLE]
        haste = np.interp(throttle, (actions.min_throttle, actions.max_throttle), (0, 1))
        bonus = 0.2 * _centredness(move) * throttle / (actions.max_throttle or 1)
        return np.where(move.failed, -10 - 5 * haste, 1 + bonus)

    return reward


def _users_own(reference: str) -> Reward:
    file, _, name = reference.rpartition(":")
    if not Path(file).is_file():
        raise KiangError(f"the reward {reference} must be written as FILE.py:FUNCTION, with a file that exists")
    function = _blamed(reference, lambda: runpy.run_path(file)).get(name)
    if not callable(function):
        raise KiangError(f"{file} has no function called {name}")

    def reward(move: Transition) -> np.ndarray:
        values = _blamed(reference, lambda: np.broadcast_to(np.asarray(function(move), float), move.failed.shape))
        if not np.isfinite(values[~move.after.first]).all():
            raise KiangError(f"the reward {reference} must return a finite number for each car, not {values[:4]}")
        return values

    return reward


def _blamed(reference: str, action: Callable[[], T]) -> T:
    try:
        return action()
    except Exception as error:
        raise KiangError(f"the reward {reference} failed: {type(error).__name__}: {error}") from error
