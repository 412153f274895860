"""How a pilot explores, and what it hands to a learner. It needs no PyTorch, so it can run in the vehicle loop."""

from typing import NamedTuple

import numpy as np

from controllers.actions import ACTION_SIZE
from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import Recipe
from controllers.learning.telemetry import MIRRORED_TELEMETRY, Telemetry
from vehicle.episodes import Step
from vehicle.errors import KiangError
from vehicle.pilot import Percept
from vehicle.world import THROTTLE, Observation, WorldInfo

_LOWEST_CAP = 0.25
_SAME_COMMAND = 0.02
_MIRRORED_COMMAND = np.array([-1, 1], np.float32)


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
    """The next moment does not follow from `action`."""


def check_trainable(seen: Observation, world: WorldInfo, recipe: Recipe) -> None:
    uses = {"frame": "camera frames for a pilot to see"}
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
        self._caps = np.ones(world.cars, np.float32)
        self._telemetry = Telemetry(world)

    def perceive(self, observation: Observation) -> Percept:
        check_trainable(observation, self._world, self._recipe)
        self._percept = super().perceive(observation)
        return self._percept

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        if placed := int(observation.first.sum()):
            capped = self._rng.random(placed) < self._recipe.capped_share
            self._caps[observation.first] = np.where(capped, self._rng.uniform(_LOWEST_CAP, 1, placed), 1)
        self._commands = commands = self.drive(observation, percept, applied)
        commands[:, THROTTLE] = np.clip(
            commands[:, THROTTLE], -self.throttle_cap, np.minimum(self._caps, self.throttle_cap)
        )
        return commands

    def choose(self, inputs: np.ndarray) -> np.ndarray:
        mean, log_std = self.actor(inputs)
        fresh = self._rng.standard_normal(mean.shape, np.float32)
        self._noise = self._persistence * self._noise + (1 - self._persistence**2) ** 0.5 * fresh
        self._inputs, self._action = inputs, np.tanh(mean + np.exp(log_std) * self._noise)
        return self._action

    def experience(self, step: Step, applied: np.ndarray) -> Experience:
        """For the step that it has just answered. `applied` is what then reached the wheels.

        Where that was not its own command, as in a takeover or a stop, what follows teaches nothing about its action.
        """
        seen, sees = step.observation, self._recipe.critic_sees
        truth = self._telemetry.read(seen) if sees == "telemetry" else seen.truth if sees == "truth" else None
        truth = self._inputs[:, :0] if truth is None else truth
        overruled = np.abs(applied - self._commands).max(axis=1) > _SAME_COMMAND
        moment = Experience(self._inputs, truth, self._action, step.reward, step.failed, step.ended | overruled)
        if self._recipe.mirror:
            return Experience(*map(np.concatenate, zip(moment, self._mirrored(moment), strict=True)))
        return moment

    def _mirrored(self, moment: Experience) -> Experience:
        """The same moment for a twin of each car, in a world with left and right swapped."""
        latent = self.encoder.graph(np.ascontiguousarray(self._percept.frame[:, :, ::-1]))[0]
        history = moment.inputs[:, latent.shape[1] :] * np.tile(_MIRRORED_COMMAND, self.shape.history)
        truth = moment.truth * MIRRORED_TELEMETRY[: moment.truth.shape[1]]
        return moment._replace(
            inputs=np.hstack([latent, history]), truth=truth, action=moment.action * _MIRRORED_COMMAND
        )
