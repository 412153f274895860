"""How a pilot explores, and what it hands to a learner. It needs no PyTorch, so it can run in the vehicle loop."""

from typing import NamedTuple

import numpy as np

from controllers.actions import ACTION_SIZE, MIRRORED_ACTION
from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import Recipe
from controllers.learning.telemetry import MIRRORED_TELEMETRY, Telemetry
from vehicle.episodes import Step
from vehicle.errors import KiangError
from vehicle.pilot import Percept
from vehicle.world import THROTTLE, Observation, WorldInfo

_LOWEST_CAP = 0.25
_SAME_COMMAND = 0.02
_WITHOUT = {"frame": "camera frames", "rays": "range rays", "lane": "lane ahead"}


class Experience(NamedTuple):
    """One moment for every car. The reward and the endings belong to the move that led to it."""

    inputs: np.ndarray
    """The actor's. Of a stack, only the newest."""
    truth: np.ndarray
    """For the critic alone. It has no columns in a world that tells none."""
    action: np.ndarray
    """Two numbers, or the number of a choice."""
    reward: np.ndarray
    failed: np.ndarray
    ended: np.ndarray
    """The next moment does not follow from `action`."""
    log_prob: np.ndarray = np.zeros(1, np.float32)
    """Of `action`, less a constant, for a learner that needs it."""


def check_trainable(seen: Observation, world: WorldInfo, recipe: Recipe, observed: str = "frame") -> None:
    uses = {observed: f"{_WITHOUT[observed]} for a pilot to see"}
    if recipe.critic_sees == "telemetry":
        uses |= {"offset": "cross-track error to judge the driving by", "speed": "speed to judge the driving by"}
    for name, use in uses.items():
        if getattr(seen, name) is None:
            raise KiangError(
                f"nothing can be trained by driving in {world.name}: it sends no {use}. "
                "Choose a mode or a simulator that does; `kiang drive` still works in this one"
            )


class Explorer(LearnedPilot):
    """Samples its actions, with noise that drifts rather than jumps: a car averages white noise away."""

    def __init__(self, pilot: LearnedPilot, recipe: Recipe, seed: int) -> None:
        self.throttle_cap = 1.0
        """The cap that the car itself is under."""
        self._recipe = recipe
        self._rng = np.random.default_rng(seed)
        self._persistence = float(np.exp(-1 / (pilot.shape.rate_hz * max(recipe.noise_seconds, 1e-6))))
        super().__init__(pilot.shape, pilot.encoder, pilot.actor, pilot.made)

    def start(self, world: WorldInfo) -> None:
        super().start(world)
        self._noise = self._rng.standard_normal((world.cars, ACTION_SIZE), np.float32)
        self._whims, self._dice = self._rng.random((2, world.cars))
        self._caps = np.ones(world.cars, np.float32)
        self._telemetry = Telemetry(world)

    def perceive(self, observation: Observation) -> Percept | None:
        check_trainable(observation, self._world, self._recipe, self.sense.needs)
        self._percept = super().perceive(observation)
        return self._percept

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        if placed := int(observation.first.sum()):
            capped = self._rng.random(placed) < self._recipe.capped_share
            self._caps[observation.first] = np.where(capped, self._rng.uniform(_LOWEST_CAP, 1, placed), 1)
        own = self.drive(observation, percept, self._translation.from_car(applied))
        own[:, THROTTLE] = np.minimum(own[:, THROTTLE], self._caps)
        self._commands = commands = self._translation.onto_car(own)
        commands[:, THROTTLE] = commands[:, THROTTLE].clip(-self.throttle_cap, self.throttle_cap)
        return commands

    def choose(self, inputs: np.ndarray) -> np.ndarray:
        self._inputs = inputs[:, -1] if self.shape.stack else inputs
        sample = self._pick if self.shape.actions.discrete else self._jiggle
        self._action, self._log_prob = sample(*self.actor(inputs))
        return self._action

    def _jiggle(self, mean: np.ndarray, log_std: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        fresh = self._rng.standard_normal(mean.shape, np.float32)
        self._noise = self._persistence * self._noise + (1 - self._persistence**2) ** 0.5 * fresh
        return np.tanh(mean + np.exp(log_std) * self._noise), -(0.5 * self._noise**2 + log_std).sum(axis=1)

    def _pick(self, scores: np.ndarray, epsilon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each car keeps its random numbers for a while, and with them any random choice."""
        (cars, choices), rolled = scores.shape, self._rng.random(len(scores)) >= self._persistence
        self._whims[rolled], self._dice[rolled] = self._rng.random((2, rolled.sum()))
        if self._recipe.learner == "dqn":
            at_random = (self._dice * choices).astype(np.int64)
            return np.where(self._whims < epsilon, at_random, scores.argmax(axis=1)), np.zeros(cars, np.float32)
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        totals = odds.cumsum(axis=1)
        chosen = (totals > self._dice[:, None] * totals[:, -1:]).argmax(axis=1)
        return chosen, np.log(odds[np.arange(cars), chosen] / totals[:, -1])

    def experience(self, step: Step, applied: np.ndarray) -> Experience:
        """For the step that it has just answered. `applied` is what then reached the wheels.

        Where that was not its own command, as in a takeover or a stop, what follows teaches nothing about its action.
        """
        seen, sees = step.observation, self._recipe.critic_sees
        truth = self._telemetry.read(seen) if sees == "telemetry" else seen.truth if sees == "truth" else None
        truth = np.zeros((len(applied), 0), np.float32) if truth is None else truth
        overruled = np.abs(applied - self._commands).max(axis=1) > _SAME_COMMAND
        ended = step.ended | overruled
        moment = Experience(self._inputs, truth, self._action, step.reward, step.failed, ended, self._log_prob)
        if self._recipe.mirror:
            return Experience(*map(np.concatenate, zip(moment, self._mirrored(moment), strict=True)))
        return moment

    def _mirrored(self, moment: Experience) -> Experience:
        """The same moment for a twin of each car, in a world with left and right swapped."""
        size, truth = self.sense.shape[0], moment.truth * MIRRORED_TELEMETRY[: moment.truth.shape[1]]
        inputs = self.sense.mirrored(moment.inputs[:, :size], self._percept)
        if self.shape.observe != "pixels":
            signs = np.concatenate([np.tile(MIRRORED_ACTION, self.shape.history), [1] * self.shape.speedometer])
            inputs = np.hstack([inputs, moment.inputs[:, size:] * signs.astype(np.float32)])
        return moment._replace(inputs=inputs, truth=truth, action=self._choices.mirrored(moment.action))
