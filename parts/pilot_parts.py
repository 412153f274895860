"""A pilot's two stages as parts."""

import numpy as np

from vehicle.loop import Stamped
from vehicle.pilot import Percept, Pilot
from vehicle.world import Observation


class Encoder:
    """Observation in, percept out."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot

    def run(self, observation: Observation) -> Stamped:
        return Stamped(self.pilot.perceive(observation), float(observation.time[0]))


class Policy:
    """Observation, percept and the last applied command in; the pilot's steering and throttle out."""

    def __init__(self, pilot: Pilot) -> None:
        self.pilot = pilot

    def run(
        self, observation: Observation, percept: Percept | None, steering: float | None, throttle: float | None
    ) -> list[float]:
        applied = np.array([[steering or 0.0, throttle or 0.0]], np.float32)
        command: list[float] = self.pilot.decide(observation, percept, applied)[0].tolist()
        return command
