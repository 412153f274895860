"""A world is anything with a car in it: it gives observations and takes commands.

Everything is batched over cars, and one car is a batch of one. A batch of commands is a float array [cars, 2]:
steering from -1 (left) to +1 (right), and throttle from -1 to +1.
"""

import math
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np

from vehicle.camera import Camera, SensorCrop
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.safety import Wheels
from vehicle.view import View

STEERING, THROTTLE = 0, 1

RAY_ANGLES = tuple(math.radians(degrees) for degrees in (72, 36, 0, -36, -72))
RAY_REACH_WIDTHS = 8
"""How far a ray goes, in widths of the lane."""
NEAREST_CARS = 3

Purpose = Literal["drive", "validate", "practise"]
"""A world with random tracks keeps a separate set for each: evaluating and driving, choosing checkpoints, training."""


@dataclass(frozen=True, slots=True)
class Observation:
    """One moment in a world. Each array's first axis is the car. A world leaves out what it cannot know."""

    time: np.ndarray
    """When the frame was captured, in seconds on the world's clock."""
    first: np.ndarray
    """True for a car that has just been placed: nothing before this moment applies to it."""
    frame: np.ndarray | None = None
    """RGB bytes [cars, height, width, 3]."""
    speed: np.ndarray | None = None
    """Forward speed in m/s."""
    pose: np.ndarray | None = None
    """x, y and heading in the world's plane [cars, 3]."""
    offset: np.ndarray | None = None
    """Metres to the left of the centre line."""
    half_width: np.ndarray | None = None
    """The offset at which the car has left the lane."""
    heading_error: np.ndarray | None = None
    """Radians that the car points to the left of the lane."""
    progress: np.ndarray | None = None
    """Net metres along the centre line since the car was placed."""
    lane: np.ndarray | None = None
    """Points of the centre line ahead, nearest first, in the car's frame [cars, points, 2]."""
    wheel_angle: np.ndarray | None = None
    """Radians that the front wheels point to the left."""
    rays: np.ndarray | None = None
    """Metres from the middle of the wheelbase to the lane's edge or another car, along `RAY_ANGLES` [cars, rays]."""
    traffic: np.ndarray | None = None
    """The other cars ahead or alongside, nearest first [cars, `NEAREST_CARS`, 3]: metres ahead along the lane, metres
    to the left of its centre line, and speed. Where there is none in sight, infinity, 0 and 0."""
    unpassed: np.ndarray | None = None
    """How many of the slower cars that it is meant to pass are still ahead."""
    crashed: np.ndarray | None = None
    """True for a car that has left the lane or hit something."""
    laps: np.ndarray | None = None
    """Laps, or runs of an open course, finished since the car was placed."""
    lap_time: np.ndarray | None = None
    """Seconds that the latest of those took."""
    ideal_lap_time: np.ndarray | None = None
    """Seconds that the same lap takes along the centre line, at the limit of this car's grip and power."""
    truth: np.ndarray | None = None
    """A simulator's hidden state, scaled to about ±1 [cars, values]. For critics and teachers, never for a pilot."""
    score: np.ndarray | None = None
    """The world's own reward, summed since the car was placed."""
    sketch: list[np.ndarray] | None = None
    """Given, empty, by a world that can draw. A pilot may append its planned path, in the car's frame [points, 2]."""

    def need(self, name: str) -> np.ndarray:
        """The field `name`, or an error saying that this world lacks it."""
        value: np.ndarray | None = getattr(self, name)
        if value is None:
            raise KiangError(f"this world reports no {name.replace('_', ' ')}, which is needed here")
        return value


@dataclass(frozen=True)
class WorldInfo:
    """What a world states about itself before the first frame."""

    name: str
    cars: int = 1
    rate_hz: float = 20.0
    """Nominal frames per second."""
    car: Car = field(default_factory=Car)
    camera: Camera | None = None
    """The nominal camera, if it is known."""
    measured: frozenset[str] = field(default=frozenset(), kw_only=True)
    """The fields of `car` and `camera` that car.toml states. The rest are nominal, or only a guess."""
    guessed: bool = field(default=False, kw_only=True)
    """True for a simulator that does not state its car, so that whatever is not `measured` may be wrong."""
    sensor_crop: SensorCrop = "full"
    view: View | None = None
    """Set when frames come already fitted to this view, rather than as whole pictures."""
    waits: bool = False
    """True if time stands still until the next command."""
    patient: bool = field(default=False, kw_only=True)
    """True for another program whose time stands still too, but which gives up after some seconds without a command."""
    physical: bool = False
    episode_seconds: float | None = None
    """The time limit for an episode of evaluation, in a world where a lap may never be reported."""
    traffic: int = 0
    """How many slower cars each episode has to pass."""
    own_commands: tuple[tuple[float, float], ...] = ()
    """The buttons of a game, as commands."""
    frame_skip: int = 1
    """Each command lasts this many of a game's frames, of which only the last is drawn. `rate_hz` allows for that."""

    def fitted(self, frames: np.ndarray, view: View) -> np.ndarray:
        """This world's frames, in `view`."""
        return frames if self.view == view else np.array([view.fit(frame, self.camera) for frame in frames])


class World(ABC):
    """Call `observe` and `act` in turn, starting with `observe`."""

    info: WorldInfo
    drive_train: Wheels | None = None
    """A physical car's. The vehicle loop arms it, and sends it the commands in place of `act`."""

    @abstractmethod
    def observe(self) -> Observation:
        """Wait for the newest observation not yet seen. Raises `KiangError` rather than wait for ever."""

    @abstractmethod
    def act(self, commands: np.ndarray) -> None:
        """Answer the latest observation. In a world that waits, this is what moves time on."""

    def view_mismatch(self, view: View | None) -> str | None:
        """What to tell the driver before arming, if the camera does not show what a pilot with this view knows."""
        return None

    def reset(self, cars: np.ndarray) -> None:  # noqa: B027
        """Put the cars marked True back at a start, if this world can. Their next observation is `first`."""

    def reseed(self, seed: int) -> None:
        """Put every car back and, in a world that draws its episodes from a seed, start again from `seed`."""
        self.reset(np.ones(self.info.cars, bool))

    def now(self) -> float:
        """The world's clock, in seconds. It never runs backwards, not even over a reset."""
        return time.monotonic()

    def close(self) -> None:  # noqa: B027
        """Release whatever the world holds. Safe to call twice."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
