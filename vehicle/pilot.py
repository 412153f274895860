"""What both runners, `rollout` and the vehicle loop, ask of a pilot."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from vehicle.view import View
from vehicle.world import Observation, WorldInfo


@dataclass(frozen=True, slots=True)
class Percept:
    """What an encoder makes of a batch of frames."""

    frame: np.ndarray
    """The frames fitted to the pilot's view."""
    latent: np.ndarray
    lane: np.ndarray | None = None
    """Centre-line points ahead in the car's frame [cars, points, 2]. This and the rest need a simulator's labels."""
    half_width: np.ndarray | None = None
    lane_error: np.ndarray | None = None
    """How far off it expects those points to be, in metres."""
    horizon: np.ndarray | None = None
    """The horizon's image coordinate: half picture widths below the picture's centre."""
    confidence: np.ndarray | None = None
    """The chance that the car is on a track that it can see."""


class Pilot(ABC):
    """Turns observations into commands for a batch of cars, in two stages: the encoder, then the policy."""

    view: View | None = None
    """The picture that it wants, or None if it uses no camera."""
    trouble: str | None = None
    """Why it has cut the first car's throttle, for as long as it has."""

    @abstractmethod
    def start(self, world: WorldInfo) -> None:
        """Forget any earlier drive, and get ready for this world's cars and camera."""

    def perceive(self, observation: Observation) -> Percept | None:
        return None

    @abstractmethod
    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        """The next commands. `applied` holds those that reached the wheels after the previous observation."""

    def step(self, observation: Observation, applied: np.ndarray) -> np.ndarray:
        return self.decide(observation, self.perceive(observation), applied)
