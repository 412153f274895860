"""A short drive that shows how a car answers: a pilot that keeps to the lane is nudged, and every command is noted."""

from collections.abc import Callable

import numpy as np

from calibration.drive_log import MOST_FRAMES, DriveLog, small_grey
from controllers.wanderer import Wanderer
from srl.encoder import encoder_of
from vehicle.errors import KiangError
from vehicle.pilot import Percept, Pilot
from vehicle.world import STEERING, THROTTLE, Observation, WorldInfo

_NUDGE, _NUDGE_SECONDS = 0.2, (0.15, 0.4)
_MOST_EFFORT = 0.45  # faster, the tyres slide and the floor blurs
# Shares of the throttle past the dead band, and their seconds. The low ones are too short for a car to count as stuck.
_THROTTLE_STEPS = ((1, 2.2), (0, 0.6), (0.3, 0.8), (0.6, 1.8), (0, 0.4), (0.35, 0.8), (1, 1.5), (0.65, 1.2))
_STEP_ENDS = np.cumsum([seconds for _, seconds in _THROTTLE_STEPS])


class Prober(Pilot):
    """Shakes another pilot's steering, and steps its throttle. It never gives more throttle than that pilot would."""

    def __init__(self, pilot: Pilot, prefer_telemetry: bool = False) -> None:
        """With `prefer_telemetry`, `pilot` drives only in a world that does not tell the offset and speed."""
        self.throttle_cap: Callable[[], float] = lambda: 1.0
        """The steps are shares of it, or they would all be clipped alike."""
        self._given, self._wanderer, self._prefer_telemetry = pilot, Wanderer(), prefer_telemetry
        self.view, self.encoder = pilot.view, encoder_of(pilot)

    def start(self, world: WorldInfo) -> None:
        self._given.start(world)
        self._wanderer.start(world)
        self._dead_band = world.car.dead_band
        self._chance = np.random.default_rng(0)
        self._nudge, self._nudged_until = _NUDGE, -np.inf

    def perceive(self, observation: Observation) -> Percept | None:
        return self._driver(observation).perceive(observation)

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        driver, now = self._driver(observation), observation.time[0]
        commands, self.trouble = driver.decide(observation, percept, applied).copy(), driver.trouble
        if now >= self._nudged_until:
            self._nudge, self._nudged_until = -self._nudge, now + self._chance.uniform(*_NUDGE_SECONDS)
        share, _ = _THROTTLE_STEPS[np.searchsorted(_STEP_ENDS, now % _STEP_ENDS[-1])]
        commands[:, STEERING] = np.clip(commands[:, STEERING] + self._nudge, -1, 1)
        most = min(self.throttle_cap(), self._dead_band + _MOST_EFFORT * (1 - self._dead_band))
        step = most - (1 - share) * max(most - self._dead_band, 0)
        commands[:, THROTTLE] = np.minimum(commands[:, THROTTLE], step)
        return commands

    def _driver(self, observation: Observation) -> Pilot:
        told = self._prefer_telemetry and observation.offset is not None and observation.speed is not None
        return self._wanderer if told else self._given


class Logbook:
    """A part that notes the frames on which the car is being driven, and calls `done` after `seconds` of them."""

    _COASTING_SECONDS = 1.0

    def __init__(self, seconds: float, done: Callable[[], None]) -> None:
        self.seconds = 0.0
        self.extra_trim: Callable[[], float] = lambda: 0.0
        """How far the driver has trimmed since the start. It counts as steering, so the fit is for the first trim."""
        self._wanted, self._done = seconds, done
        self._rows: list[tuple[float, bool, tuple[float, float]]] = []
        self._speeds: list[float] = []
        self._poses: list[np.ndarray] = []
        self._frames: list[np.ndarray] = []
        self._pushed_at, self._broken = -np.inf, True

    @property
    def full(self) -> bool:
        return self.seconds >= self._wanted or len(self._rows) >= MOST_FRAMES

    def run(self, observation: Observation, steering: float, throttle: float) -> None:
        now = float(observation.time[0])
        if throttle:
            self._pushed_at = now
        crashed = observation.crashed is not None and observation.crashed[0]
        if crashed or now - self._pushed_at > self._COASTING_SECONDS:
            self._broken = True
            return
        first, self._broken = self._broken or bool(observation.first[0]), False
        self.seconds += 0 if first else now - self._rows[-1][0]
        self._rows.append((now, first, (steering + self.extra_trim(), throttle)))
        if observation.speed is not None:
            self._speeds.append(observation.speed[0])
        if observation.pose is not None:
            self._poses.append(observation.pose[0])
        elif observation.frame is not None:
            self._frames.append(small_grey(observation.frame[0]))
        if self.full:
            self._done()

    def log(self) -> DriveLog:
        if not self._rows:
            raise KiangError("the car was never driven, so there is nothing to measure")
        time, first, commands = map(np.array, zip(*self._rows, strict=True))
        speed, pose = (
            np.array(rows, float) if len(rows) == len(time) else None for rows in (self._speeds, self._poses)
        )
        return DriveLog(time, first, commands, speed, pose, self._frames if len(self._frames) == len(time) else None)
