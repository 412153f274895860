"""A pilot's two stages as parts, and the seat in which one pilot can replace another."""

import numpy as np

from vehicle.loop import Stamped
from vehicle.pilot import Percept, Pilot
from vehicle.world import Observation


class PilotSeat:
    """Holds the pilot that is driving, if there is one."""

    def __init__(self, pilot: Pilot | None) -> None:
        self.pilot = pilot
        self.next = pilot
        """Set it, from any thread, to a pilot that has been started. It takes over between two frames."""


class Encoder:
    """Observation in, percept out."""

    def __init__(self, seat: PilotSeat) -> None:
        self._seat = seat

    def run(self, observation: Observation) -> Stamped:
        pilot = self._seat.pilot = self._seat.next
        return Stamped(pilot.perceive(observation) if pilot else None, float(observation.time[0]))


class Policy:
    """Observation, percept and the last applied command in; the pilot's steering and throttle out."""

    def __init__(self, seat: PilotSeat) -> None:
        self._seat = seat

    def run(
        self, observation: Observation, percept: Percept | None, steering: float, throttle: float
    ) -> list[float] | list[None]:
        if self._seat.pilot is None:
            return [None, None]
        applied = np.array([[steering, throttle]], np.float32)
        command: list[float] = self._seat.pilot.decide(observation, percept, applied)[0].tolist()
        return command
