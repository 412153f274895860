"""The pilot that a laptop is teaching, and what the car notes of its driving."""

import math
from typing import cast

import numpy as np

from controllers.learned_pilot import LearnedPilot
from controllers.learning.experience import Explorer
from controllers.learning.plain_actor import PlainActor
from controllers.learning.recipe import Recipe
from controllers.lookout import LEAST_CONFIDENCE
from parts.link.log import MomentLog
from parts.link.protocol import Terms
from srl.encoder import Encoder
from srl.graph import Graph
from vehicle.episodes import Step
from vehicle.pilot import Percept, Pilot
from vehicle.safety import Mode, Safety
from vehicle.world import THROTTLE, Observation, WorldInfo

_LEAST_NOISE_SECONDS = 0.2
_SIGHT = ("lane", "half_width", "confidence")


class Student(Explorer):
    """The finished pilot, with noise. Whatever the laptop asks for, that drifts, and a lookout is kept."""

    def __init__(self, terms: Terms, lender: Pilot, encoder: Encoder, world: WorldInfo, log: MomentLog) -> None:
        """`lender` is the car's pilot whose `encoder` it uses. Only that can make the lookout laxer than usual."""
        laxest = min(lender.shape.least_confidence if isinstance(lender, LearnedPilot) else 1, LEAST_CONFIDENCE)
        lookout = {"lookout": True, "least_confidence": max(terms.policy.least_confidence, laxest)}
        shape = terms.policy.model_copy(update=lookout)
        self.plain_actor = PlainActor(shape, encoder)
        self.log = log
        self._in_episode, self._speed, self._time = False, 0.0, math.inf
        noise_seconds = max(terms.noise_seconds, _LEAST_NOISE_SECONDS) * world.rate_hz / shape.rate_hz
        recipe = Recipe(critic_sees="inputs", capped_share=0, mirror=terms.mirror, noise_seconds=noise_seconds)
        actor = cast(Graph, self.plain_actor)  # it is only ever called, and never saved
        super().__init__(LearnedPilot(shape, encoder, actor, {}), recipe, terms.seed)
        self.start(world)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        self._reckon_speed(observation, float(applied[0, THROTTLE]))
        self._commands = commands = LearnedPilot.decide(self, observation, percept, applied)
        commands[:, THROTTLE] = commands[:, THROTTLE].clip(-self.throttle_cap, self.throttle_cap)
        return commands

    def note(self, seen: Observation, percept: Percept, applied: np.ndarray, mode: Mode, safety: Safety) -> None:
        """Log the frame that it has just answered, if it was driving or has just lost the car.

        It has failed if it is in trouble, or if a person took over or pressed stop. A lost phone is not its fault.
        """
        erred = bool(self.trouble) or mode is not Mode.PILOT or (seen.crashed is not None and bool(seen.crashed[0]))
        stop, first = safety.stopped, bool(seen.first[0]) or not self._in_episode
        driving = safety.armed and not erred
        self._in_episode = False
        if first and not driving:
            return
        failed = np.array([erred or bool(stop and stop.emergency)])
        nothing = np.zeros(1, np.float32)
        moment = self.experience(Step(seen, nothing, failed, np.array([not driving]), nothing, nothing), applied)
        noted = {
            "inputs": moment.inputs,
            "action": moment.action,
            "applied": applied,
            "time": seen.time,
            "speed": np.array([self._speed]),
            "first": np.array([first]),
            "crashed": failed,
            "ended": moment.ended[:1],
        }
        sight = {name: value for name in _SIGHT if (value := getattr(percept, name)) is not None}
        self._in_episode = self.log.add(noted | sight) and not moment.ended[0]

    def _reckon_speed(self, seen: Observation, throttle: float) -> None:
        """From the throttle, whoever gave it."""
        car, now = self._world.car, float(seen.time[0])
        elapsed, self._time = max(now - self._time, 0), now
        steady = car.top_speed * max(throttle - car.dead_band, 0) / (1 - car.dead_band)
        kept = math.exp(-elapsed / max(car.motor_lag, 1e-6))
        self._speed = 0.0 if seen.first[0] else steady + kept * (self._speed - steady)
