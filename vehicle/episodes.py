"""When an episode ends and what each step earned, judged the same way for every world and every runner."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from vehicle.settings import Settings
from vehicle.world import Observation, WorldInfo


class EpisodeRules(Settings):
    max_seconds: float | None = Field(None, gt=0)
    """An episode is cut short after this long. That is no failure."""
    laps: int | None = Field(None, ge=1)
    """An episode is cut short after this many laps."""
    stall_seconds: float = Field(3.0, gt=0)
    """A car has failed when it goes this long without getting `stall_metres` further than it has ever been."""
    stall_metres: float = Field(0.3, ge=0)


@dataclass(frozen=True, slots=True)
class Transition:
    """What a reward is computed from."""

    before: Observation
    after: Observation
    command: np.ndarray
    """What reached the wheels in between."""
    previous_command: np.ndarray
    mean_command: np.ndarray
    """Over the episode so far."""
    failed: np.ndarray
    """True for a car that crashed or stalled."""
    world: WorldInfo


Reward = Callable[[Transition], np.ndarray]


@dataclass(frozen=True, slots=True)
class Step:
    """An observation, and the verdict on the move that led to it. A car that is `first` has made no move."""

    observation: Observation
    reward: np.ndarray
    failed: np.ndarray
    ended: np.ndarray
    """Failed, or cut short."""
    episode_return: np.ndarray
    episode_seconds: np.ndarray


class Referee:
    def __init__(self, world: WorldInfo, rules: EpisodeRules, reward: Reward) -> None:
        self._world, self._rules, self._reward = world, rules, reward
        self._before: Observation | None = None
        self._previous_command = np.zeros((world.cars, 2), np.float32)
        self._command_sum = np.zeros((world.cars, 2))
        self._started, self._advanced, self._furthest, self._returns, self._moves = np.zeros((5, world.cars))

    def judge(self, observation: Observation, applied: np.ndarray) -> Step:
        """`applied` holds the commands that reached the wheels since the previous observation."""
        rules, now = self._rules, observation.time
        first = np.ones_like(observation.first) if self._before is None else observation.first
        before = self._before or observation
        if observation.progress is None and observation.speed is not None:
            observation = replace(observation, progress=_reckoned_progress(before, observation) * ~first)
            before = self._before or observation
        self._moves += 1
        self._command_sum += applied
        if len(placed := first.nonzero()[0]):
            self._started[placed], self._furthest[placed] = now[placed], -np.inf
            self._moves[placed] = self._command_sum[placed] = 0

        failed = np.zeros_like(first) if observation.crashed is None else observation.crashed.copy()
        if observation.progress is not None:
            advancing = observation.progress >= self._furthest + rules.stall_metres
            np.copyto(self._furthest, observation.progress, where=advancing)
            np.copyto(self._advanced, now, where=advancing)
            failed |= now - self._advanced >= rules.stall_seconds - 1e-6
        failed[placed] = False

        ended, seconds = failed.copy(), now - self._started
        if rules.max_seconds is not None:
            ended |= seconds >= rules.max_seconds - 1e-6
        if rules.laps is not None and observation.laps is not None:
            ended |= ~first & (observation.laps >= rules.laps)

        mean_command = self._command_sum / np.maximum(self._moves, 1.0)[:, None]
        move = Transition(before, observation, applied, self._previous_command, mean_command, failed, self._world)
        reward = np.empty(len(first), np.float32)
        reward[:] = self._reward(move)
        self._before, self._previous_command, self._returns = observation, applied.copy(), self._returns + reward
        if len(placed):
            reward[placed] = self._returns[placed] = self._previous_command[placed] = 0
        return Step(observation, reward, failed, ended, self._returns, seconds)


def _reckoned_progress(before: Observation, after: Observation) -> np.ndarray:
    """For a world that tells no progress: the distance driven, less the part of it that was across the lane."""
    driven = after.need("speed") * (after.time - before.time)
    across = 0.0 if before.offset is None or after.offset is None else after.offset - before.offset
    along = np.sign(driven) * np.sqrt(np.maximum(driven**2 - across**2, 0))
    return along if before.progress is None else before.progress + along
