"""How a pilot explores, and what it hands to a learner. It needs no PyTorch, so it can run in the vehicle loop."""

from typing import NamedTuple

import numpy as np

from controllers.actions import ACTION_SIZE
from controllers.learned_pilot import LearnedPilot
from vehicle.episodes import Step
from vehicle.pilot import Percept
from vehicle.world import THROTTLE, Observation, WorldInfo

_LOWEST_CAP = 0.25


class Experience(NamedTuple):
    """One moment for every car. The reward and the endings belong to the move that led to it."""

    inputs: np.ndarray
    """The actor's."""
    truth: np.ndarray
    """For the critic alone. It has no columns in a world that tells none."""
    action: np.ndarray
    reward: np.ndarray
    failed: np.ndarray
    ended: np.ndarray


class Explorer(LearnedPilot):
    """Samples its actions, with noise that drifts rather than jumps: a car averages white noise away."""

    def __init__(self, pilot: LearnedPilot, seed: int, noise_seconds: float, capped_share: float = 0.0) -> None:
        """In `capped_share` of the episodes it drives under a random throttle cap, as it will on a real car."""
        self._capped_share = capped_share
        self._rng = np.random.default_rng(seed)
        self._persistence = float(np.exp(-1 / (pilot.shape.rate_hz * max(noise_seconds, 1e-6))))
        super().__init__(pilot.shape, pilot.encoder, pilot.actor, pilot.made)

    def start(self, world: WorldInfo) -> None:
        super().start(world)
        self._noise = self._rng.standard_normal((world.cars, ACTION_SIZE), np.float32)
        self._caps = np.ones(world.cars, np.float32)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        if placed := int(observation.first.sum()):
            capped = self._rng.random(placed) < self._capped_share
            self._caps[observation.first] = np.where(capped, self._rng.uniform(_LOWEST_CAP, 1, placed), 1)
        commands = self.drive(observation, percept, applied)
        commands[:, THROTTLE] = np.minimum(commands[:, THROTTLE], self._caps)
        return commands

    def choose(self, inputs: np.ndarray) -> np.ndarray:
        mean, log_std = self.actor(inputs)
        fresh = self._rng.standard_normal(mean.shape, np.float32)
        self._noise = self._persistence * self._noise + (1 - self._persistence**2) ** 0.5 * fresh
        self._inputs, self._action = inputs, np.tanh(mean + np.exp(log_std) * self._noise)
        return self._action

    def experience(self, step: Step) -> Experience:
        """For the step that it has just answered."""
        truth = step.observation.truth
        truth = self._inputs[:, :0] if truth is None else truth
        return Experience(self._inputs, truth, self._action, step.reward, step.failed, step.ended)
