"""Simple pilots that read the simulator's telemetry."""

import numpy as np

import kiang


class LineKeeper(kiang.Pilot):
    """Holds `line` metres to the left of the centre, at one throttle."""

    def __init__(self, throttle, line=0.0):
        self.throttle, self.line = throttle, line

    def start(self, world):
        pass

    def decide(self, observation, percept, applied):
        ahead, aside = observation.lane[:, 2].T
        steering = -3.2 * np.arctan2(aside + self.line, ahead) / 2
        return np.column_stack([steering.clip(-1, 1), np.full(len(ahead), self.throttle)]).astype(np.float32)


class Overtaker(LineKeeper):
    """Moves to the side that the next car leaves free."""

    def decide(self, observation, percept, applied):
        gap, offset, _ = observation.traffic[:, 0].T
        beside = np.where(np.abs(offset) > 0.35, 0, offset - 0.38 * np.sign(offset))
        self.line = np.where(gap < 3, beside, 0)
        return super().decide(observation, percept, applied)
