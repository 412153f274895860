"""A simulator dressed as a physical car, with a script for the person who minds it."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tests.rig import LaneKeeper
from vehicle.safety import Mode, Operator, Safety, Sticks
from vehicle.world import Observation, World

_PERSON = Operator("scripted operator")
_RETURN_SPEED = 0.8
_STALL_METRES, _STALL_SECONDS = 0.2, 2.0
_LEAST_TAKEOVER_SECONDS = 0.6


class Lap(NamedTuple):
    ended: float
    seconds: float


class MindedCar(World):
    """The loop gets frames and nothing else. The script sees the truth, and acts only through the sticks and buttons.

    It takes over when the car's centre crosses the lane's edge, or the car stalls or stops itself. It then drives back
    to the middle of the lane, and hands over while rolling.
    """

    safety: Safety

    def __init__(self, simulator: World, half_width: float | None = None) -> None:
        self.info = replace(simulator.info, physical=True, waits=False)
        self.wanted = False
        """Whether the pilot should be driving. If not, the car is stopped."""
        self.time = 0.0
        self.takeovers: list[float] = []
        self.clean_laps: list[Lap] = []
        """From line to line, with the pilot driving all the way."""
        self._simulator, self._half_width = simulator, half_width
        self._keeper = LaneKeeper(_RETURN_SPEED)
        self._keeper.start(simulator.info)
        self._truth: Observation | None = None
        self._handed_over = self._advanced = self._furthest = 0.0
        self._piloted = False

    def observe(self) -> Observation:
        before, truth = self._truth, self._simulator.observe()
        self._truth, self.time = truth, float(truth.time[0])
        if before and truth.need("laps")[0] > before.need("laps")[0]:
            lap = Lap(self.time, float(truth.need("lap_time")[0]))
            if self._piloted and lap.ended - lap.seconds >= self._handed_over:
                self.clean_laps.append(lap)
        self._mind(truth)
        return Observation(truth.time, np.array([before is None]), truth.frame)

    def act(self, commands: np.ndarray) -> None:
        self._simulator.act(commands)

    def now(self) -> float:
        return self._simulator.now()

    def _mind(self, truth: Observation) -> None:
        safety, progress = self.safety, float(truth.need("progress")[0])
        across = abs(truth.need("offset")[0]) / (self._half_width or truth.need("half_width")[0])
        if not self._piloted or progress > self._furthest + _STALL_METRES:
            self._furthest, self._advanced = progress, self.time
        stalled = self.time - self._advanced > _STALL_SECONDS
        if not self.wanted:
            self._piloted = False
            safety.stop("the scripted operator is resting")
        elif self._piloted:
            if across > 1 or stalled or truth.need("crashed")[0] or not safety.armed:
                self._piloted = False
                self.takeovers.append(self.time)
                safety.report(_PERSON, Sticks(0, -1))
        else:
            self._drive_back(truth, across)

    def _drive_back(self, truth: Observation, across: float) -> None:
        safety = self.safety
        safety.report(_PERSON, Sticks())
        safety.set_mode(Mode.MANUAL)
        safety.arm(None)
        settled = not self.takeovers or self.time - self.takeovers[-1] > _LEAST_TAKEOVER_SECONDS
        if settled and across < 0.4 and abs(truth.need("heading_error")[0]) < 0.25:
            self._piloted, self._handed_over = True, self.time
            safety.set_mode(Mode.PILOT)
        else:
            nearer = replace(truth, offset=truth.need("offset").clip(-0.35, 0.35))
            steering, throttle = self._keeper.decide(nearer, None, np.zeros((1, 2)))[0].tolist()
            safety.report(_PERSON, Sticks(steering, throttle / safety.throttle_cap))
