"""A learned pilot and its file. The same code makes its commands in training and on the car."""

from typing import Any, Self

import numpy as np
from pydantic import Field

from controllers.actions import ACTION_SIZE, Actions, SteeringAverage
from controllers.history import CommandHistory
from controllers.lookout import REASONS, Lookout, Trouble
from controllers.translation import Translation
from srl.encoder import Encoder
from srl.graph import Graph
from vehicle.bundle import Bundle
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.pilot import Percept, StoredPilot
from vehicle.settings import Settings, Widths
from vehicle.world import THROTTLE, Observation, WorldInfo


class PolicyShape(Settings):
    """What a policy takes in and gives out."""

    history: int = Field(8, ge=1, le=100)
    """How many past commands it sees beside the latent. They stand in for a speedometer."""
    hidden: Widths = (128, 128)
    """Widths of the actor's layers."""
    actions: Actions = Actions()
    lookout: bool = True
    """Cut the throttle when the track is out of sight, or the car is stuck."""
    rate_hz: float = Field(20.0, ge=1, le=1000)
    """The control rate that it learned at. Training takes it from the world."""
    car: Car = Car()
    """The nominal car that it learned on. Training takes it from the world."""

    def input_size(self, encoder: Encoder) -> int:
        return encoder.shape.latent_size + 2 * self.history


class LearnedPilot(StoredPilot):
    """Sees only frames and the commands that reached the wheels."""

    kind = "learned"

    def __init__(self, shape: PolicyShape, encoder: Encoder, actor: Graph, made: dict[str, Any]) -> None:
        if actor.input_shape != (shape.input_size(encoder),) or actor.output_shapes[0] != (ACTION_SIZE,):
            raise KiangError("its actor does not fit the latent size and history that it states")
        self.shape, self.encoder, self.actor, self.made = shape, encoder, actor, made
        self.view = encoder.shape.view
        self.start(WorldInfo("unknown"))

    @classmethod
    def unpack(cls, bundle: Bundle) -> Self:
        shape = PolicyShape.parse(bundle.manifest.get("policy"), "policy")
        actor = Graph(bundle.graphs.get("actor", b""))
        return cls(shape, Encoder.unpack(bundle), actor, bundle.manifest.get("made", {}))

    def pack(self) -> Bundle:
        encoder = self.encoder.pack()
        manifest = {"policy": self.shape.model_dump(), **encoder.manifest}
        return Bundle("pilot", manifest, {**encoder.graphs, "actor": self.actor.model})

    def start(self, world: WorldInfo) -> None:
        self._world = world
        self._translation = Translation(self.shape.car, world)
        self._history = CommandHistory(world.cars, self.shape.history, self.shape.rate_hz)
        self._average = SteeringAverage(world.cars, self.shape.actions.steering_average, self.shape.rate_hz)
        self._lookout, self.trouble = Lookout(world.cars), None
        self._decided_at: np.ndarray | None = None

    def perceive(self, observation: Observation) -> Percept:
        return self.encoder.perceive(observation.need("frame"), self._world)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        applied = self._translation.from_car(applied)
        commands = self._translation.onto_car(self.drive(observation, percept, applied))
        if self.shape.lookout and percept:
            troubles = self._lookout.watch(observation.time, observation.first, percept, applied[:, THROTTLE])
            commands[troubles != Trouble.NONE, THROTTLE] = 0
            self.trouble = REASONS[troubles[0]]
        return commands

    def drive(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        """The policy's own commands."""
        assert percept is not None
        now, first, period = observation.time, observation.first, 1 / self.shape.rate_hz
        applied = applied * ~first[:, None]
        history = self._history.update(now, first, applied)
        actions = self.choose(np.concatenate([percept.latent, history.reshape(len(now), -1)], axis=1))
        elapsed = np.where(first, period, period if self._decided_at is None else now - self._decided_at)
        self._decided_at = now
        return self.shape.actions.commands(self._average.smooth(actions, now, first), applied, elapsed)

    def choose(self, inputs: np.ndarray) -> np.ndarray:
        """The actor's likeliest action."""
        return np.tanh(self.actor(inputs)[0])
