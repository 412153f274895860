"""A learned pilot and its file. The same code makes its commands in training and on the car."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Self

import numpy as np

from controllers.actions import Choices, SteeringAverage
from controllers.history import CommandHistory, InputStack
from controllers.lookout import Lookout
from controllers.policy_shape import PolicyShape
from controllers.scale_model import ScaleModel
from controllers.senses import pace
from controllers.speed_hold import SpeedHold
from controllers.translation import Translation, scale_of
from srl.encoder import Encoder
from srl.graph import Graph
from vehicle.bundle import Bundle
from vehicle.errors import KiangError
from vehicle.pilot import Percept, StoredPilot
from vehicle.world import THROTTLE, Observation, WorldInfo


class LearnedPilot(StoredPilot):
    """Sees only what its shape says, and the commands that reached the wheels."""

    kind = "learned"

    def __init__(self, shape: PolicyShape, encoder: Encoder | None, actor: Graph, made: Mapping[str, Any]) -> None:
        """Only a pilot that observes a latent has an `encoder`."""
        if actor.input_shape != shape.input_shape(encoder) or actor.output_shapes[0] != (shape.output_size,):
            raise KiangError("its actor does not fit the observation, history and actions that it states")
        self.shape, self.encoder, self.actor, self.made = shape, encoder, actor, made
        self.sense = shape.sense(encoder)
        self.view = self.sense.view
        self.start(WorldInfo("unknown"))

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        shape = PolicyShape.parse(bundle.manifest.get("policy"), "policy")
        encoder = Encoder.unpack(bundle) if shape.observe == "latent" else None
        return cls(shape, encoder, Graph(bundle.graphs.get("actor", b"")), bundle.manifest.get("made", {}))

    def pack(self) -> Bundle:
        _, manifest, graphs = self.encoder.pack() if self.encoder else Bundle("encoder", {}, {})
        return Bundle("pilot", {"policy": self.shape.model_dump(), **manifest}, {**graphs, "actor": self.actor.model})

    def start(self, world: WorldInfo) -> None:
        if world.physical and not self.shape.fits_a_physical_car:
            if self.shape.game:
                raise KiangError("this pilot learned in CarRacing, which is seen from above; it cannot drive a car")
            lacking = "speedometer" if self.shape.speedometer else self.shape.observe
            raise KiangError(
                f"this pilot needs a simulator's {lacking}; a car needs one that observes latent or pixels"
            )
        shape, actions, self._world = self.shape, self.shape.actions, world
        learned = shape.car or world.car
        allowed_for = shape.allows_for(world)
        car = world.car.model_copy(update=learned.model_dump(include=set(allowed_for)))
        world = replace(world, car=car, measured=world.measured - allowed_for)
        self._translation = Translation(learned, world)
        self._scale_model = ScaleModel(learned, world.cars) if shape.scales_down_to(car) else None
        # Translation makes whatever was measured behave as it did on the car that it learned on.
        self._car = car.model_copy(update=learned.model_dump(include=set(world.measured)))
        if self._scale_model or (shape.speedometer and scale_of(car, learned) == 1):
            self._car = learned
        self._history = CommandHistory(world.cars, shape.history, shape.rate_hz)
        self._stack = InputStack(shape.stack, shape.rate_hz) if shape.stack else None
        self._choices = Choices(world.cars, actions)
        self._average = SteeringAverage(world.cars, actions.steering_average, shape.rate_hz)
        if world.physical:
            actions.check_speed(self._car)
        self._cruise = SpeedHold(actions, self._car, world.cars) if actions.hold_speed else None
        self._lookout, self.trouble = Lookout(world.cars, shape.least_confidence), None
        self._decided: tuple[np.ndarray, np.ndarray] | None = None

    def perceive(self, observation: Observation) -> Percept | None:
        return self.sense.perceive(observation, self._world)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        as_learned = self._translation.from_car(applied)
        commands = self._translation.onto_car(self.drive(observation, percept, as_learned))
        if self.shape.lookout and percept:
            # By the greater throttle, so that a wrong measurement cannot hide a stalled motor.
            self.trouble = self._lookout.guard(commands, observation, percept, np.maximum(applied, as_learned))
        return commands

    def drive(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        """The policy's own commands."""
        now, first, period = observation.time, observation.first, 1 / self.shape.rate_hz
        elapsed = np.where(first, period, now - self._decided[0] if self._decided else period)
        if self.shape.holds and self._decided and elapsed.max() < period - 0.5 / self._world.rate_hz:
            return self._decided[1].copy()
        if self._scale_model:
            observation, applied = self._scale_model.as_learned(observation, applied)
        applied = applied * ~first[:, None]
        inputs = self._gather(observation, percept, applied)
        chosen = self.choose(self._stack.update(now, first, inputs) if self._stack else inputs)
        actions = self._average.smooth(self._choices.actions(chosen, first, elapsed), now, first)
        commands = self.shape.actions.commands(actions, applied, elapsed)
        if self._cruise:
            commands[:, THROTTLE] = self._cruise.throttle(observation, elapsed)
        if self._scale_model:
            commands[:, THROTTLE] = self._scale_model.throttle(commands[:, THROTTLE], elapsed)
        self._decided = now, commands.copy()
        return commands

    def choose(self, inputs: np.ndarray) -> np.ndarray:
        """The actor's likeliest action, or the number of its best choice."""
        outputs = self.actor(inputs)[0]
        return outputs.argmax(axis=1) if self.shape.actions.discrete else np.tanh(outputs)

    def _gather(self, seen: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        reading = self.sense.read(seen, percept, self._car)
        if self.shape.observe == "pixels":
            return reading
        columns = [reading]
        if self.shape.history:
            columns.append(self._history.update(seen.time, seen.first, applied).reshape(len(applied), -1))
        if self.shape.speedometer:
            columns.append(pace(seen, self._car)[:, None])
        return np.concatenate(columns, axis=1, dtype=np.float32)
