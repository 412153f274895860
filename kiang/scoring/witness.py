"""Notes what an evaluation's figures leave out: each episode's track and car, and one episode moment by moment."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, cast

import cv2
import numpy as np

from kiang.scoring.split_screen import TILE_SIZE
from kiang.worlds import is_built_in
from sim_bridge.tracks.track import Track
from vehicle.car import Car
from vehicle.view import View
from vehicle.world import Observation, World

if TYPE_CHECKING:
    from sim_bridge.builtin.simulator import Simulator

_FILMED_VIEW = View.whole(*TILE_SIZE)


class Moment(NamedTuple):
    seconds: float
    speed: float
    """This and the next two are NaN where the world does not report them."""
    progress: float
    pose: tuple[float, float, float]
    jpeg: np.ndarray | None = None
    traffic: np.ndarray | None = None
    """Rows of x, y, heading, length and width."""


@dataclass
class Trace:
    moments: list[Moment] = field(default_factory=list)
    rate_hz: float = 20.0
    track: Track | None = None
    car_size: tuple[float, float] | None = None
    """Length and width. This and `track` are known only in the built-in simulator."""


class Lap(NamedTuple):
    """What decides an episode's ideal time."""

    track: Track
    top_speed: float
    grip: float


class Witness:
    """Give it to `evaluate_pilot` as `watch`."""

    def __init__(self, world: str, episode: int, filming: bool) -> None:
        self.trace = Trace()
        self.laps: dict[int, Lap] = {}
        """By episode, where a lap is the whole of a track."""
        self.nominal_car = Car()
        self._built_in, self._episode, self._filming = is_built_in(world), episode, filming
        self._numbers: np.ndarray | None = None
        self._was_first = np.array(False)
        self._started = 0.0

    def __call__(self, world: World, seen: Observation) -> None:
        cars, simulator = world.info.cars, cast("Simulator", world) if self._built_in else None
        begins, self._was_first = seen.first & ~self._was_first, seen.first  # a slow reset is `first` for many frames
        self._numbers = np.arange(cars) if self._numbers is None else self._numbers + cars * begins
        if simulator:
            self.nominal_car = world.info.car
            for placed in np.flatnonzero(seen.first).tolist():
                if simulator.laps_whole_track(placed):
                    drawn = simulator.car(placed)
                    self.laps[int(self._numbers[placed])] = Lap(simulator.track(placed), drawn.top_speed, drawn.grip)
        if self._numbers[car := self._episode % cars] == self._episode:
            self._note(world, simulator, seen, car)

    def _note(self, world: World, simulator: "Simulator | None", seen: Observation, car: int) -> None:
        if not self.trace.moments:
            self._started, self.trace.rate_hz = float(seen.time[car]), world.info.rate_hz
            if simulator:
                self.trace.car_size = simulator.size(car)
                self.trace.track = None if simulator.endless else simulator.track(car)
        picture = None
        if self._filming and simulator:
            picture = simulator.photograph(car, _FILMED_VIEW)
        elif self._filming and seen.frame is not None:
            picture = seen.frame[car]
        self.trace.moments.append(
            Moment(
                float(seen.time[car]) - self._started,
                np.nan if seen.speed is None else float(seen.speed[car]),
                np.nan if seen.progress is None else float(seen.progress[car]),
                (np.nan,) * 3 if seen.pose is None else tuple(seen.pose[car].tolist()),
                None if picture is None else compressed(picture),
                simulator.outlines(car) if simulator and self._filming else None,
            )
        )


def compressed(picture: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", picture)[1]
