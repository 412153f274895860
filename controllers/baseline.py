"""What any pilot must beat."""

import numpy as np

from vehicle.pilot import Percept, Pilot
from vehicle.world import Observation, WorldInfo


class RandomPilot(Pilot):
    """Draws a new steering and forward throttle at every step."""

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed

    def start(self, world: WorldInfo) -> None:
        self._rng = np.random.default_rng(self._seed)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        return self._rng.uniform((-1, 0), (1, 1), applied.shape).astype(np.float32)
