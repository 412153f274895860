"""What a learned policy observes: a latent, pixels, range rays, or its place in the lane."""

from abc import ABC, abstractmethod

import numpy as np

from controllers.pictures import Pixels
from srl.encoder import Encoder
from vehicle.car import Car
from vehicle.pilot import Percept
from vehicle.view import View
from vehicle.world import RAY_ANGLES, Observation, WorldInfo

_BENDS = 5
_STRIPS = np.linspace(-2.4, 2.4, 7)  # wheelbases to the left of the car
_CLOSE, _FAR = (1, 3), (7, 5)  # the middle and the reach of each band, in wheelbases ahead
_LIMIT = 5.0


class Sense(ABC):
    shape: tuple[int, ...]
    """Of one car's reading."""
    needs: str
    """The field of an observation that it cannot do without."""
    view: View | None = None

    def perceive(self, seen: Observation, world: WorldInfo) -> Percept | None:
        return None

    @abstractmethod
    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        """Numbers of about ±1, or a picture's bytes."""

    @abstractmethod
    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        """What it would have read with left and right swapped."""


class LatentSense(Sense):
    needs = "frame"

    def __init__(self, encoder: Encoder) -> None:
        self._encoder, self.shape, self.view = encoder, (encoder.shape.latent_size,), encoder.shape.view

    def perceive(self, seen: Observation, world: WorldInfo) -> Percept:
        return self._encoder.perceive(seen.need("frame"), world)

    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        assert percept
        return percept.latent

    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        assert percept
        return self._encoder.graph(np.ascontiguousarray(percept.frame[:, :, ::-1]))[0]


class PixelSense(Sense):
    needs = "frame"

    def __init__(self, pixels: Pixels) -> None:
        self._pixels, self.shape, self.view = pixels, pixels.shape, pixels.view

    def perceive(self, seen: Observation, world: WorldInfo) -> Percept:
        frames = world.fitted(seen.need("frame"), self._pixels.view)
        return Percept(frames, self._pixels.prepared(frames))

    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        assert percept
        return percept.latent

    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        return reading[..., ::-1]


class RaySense(Sense):
    """The rays in half widths of the lane, on a log scale; the wheel angle and the speed as shares of their limits."""

    shape, needs = (len(RAY_ANGLES) + 2,), "rays"

    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        rays = 1.5 * np.log(seen.need("rays") / seen.need("half_width")[:, None] + 0.25) - 1
        wheels = 2 * seen.need("wheel_angle") / np.radians(car.full_lock_deg)
        return np.column_stack([rays, wheels, pace(seen, car)]).astype(np.float32)

    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        return np.column_stack([reading[:, -3::-1], -reading[:, -2], reading[:, -1]])


class LaneSense(Sense):
    """Offset, heading, five curvatures ahead, speed and the lane's width; then any cars ahead: see `_traffic`."""

    needs = "lane"

    def __init__(self, cars_ahead: int) -> None:
        self._cars_ahead, own, strips = cars_ahead, 4 + _BENDS, 2 * len(_STRIPS)
        self.shape = (own + (strips + 2 if cars_ahead else 0),)
        self._mirror_order = np.arange(*self.shape)
        self._mirror_signs = np.where(self._mirror_order < 2 + _BENDS, np.float32(-1), np.float32(1))
        if cars_ahead:
            self._mirror_order[own : own + strips] = own + np.arange(strips).reshape(2, -1)[:, ::-1].ravel()

    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        half_width = seen.need("half_width")
        place = [2 * seen.need("offset") / half_width, 3 * seen.need("heading_error")]
        bends = 7 * car.wheelbase * _curvatures(seen.need("lane"))
        width = 3 * np.log(half_width / car.wheelbase) - 2.4
        values = np.column_stack([*place, bends, pace(seen, car), width])
        readings = np.zeros((len(values), *self.shape), np.float32)
        if self._cars_ahead and seen.traffic is not None:
            values = np.column_stack([values, _traffic(seen.traffic[:, : self._cars_ahead], seen, car)])
        readings[:, : values.shape[1]] = values.clip(-_LIMIT, _LIMIT)
        return readings

    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        return reading[:, self._mirror_order] * self._mirror_signs


def _traffic(others: np.ndarray, seen: Observation, car: Car) -> np.ndarray:
    """How blocked each of `_STRIPS` is close by, and further on; the gap to a close car; and how fast gaps close.

    Unlike a list of the cars, this does not jump when one comes into sight or is passed. With none, all of it is 0.
    """
    ahead, offset, speed = others.transpose(2, 0, 1)
    ahead = np.minimum(ahead / car.wheelbase, 100)
    beside = (offset - seen.need("offset")[:, None]) / car.wheelbase
    covered = np.exp(-((beside[..., None] - _STRIPS) ** 2))
    close, far = (np.exp(-(((ahead - middle) / reach) ** 2)) for middle, reach in (_CLOSE, _FAR))
    closing = 3 * (seen.need("speed")[:, None] - speed) / car.top_speed
    blocked = [3 * (covered * band[..., None]).max(axis=1) for band in (close, far)]
    return np.column_stack([*blocked, (close * ahead).sum(axis=1), (closing * np.maximum(close, far)).max(axis=1)])


def pace(seen: Observation, car: Car) -> np.ndarray:
    return 5 * seen.need("speed") / car.top_speed - 2.5


def _curvatures(lane: np.ndarray) -> np.ndarray:
    """At `_BENDS` of the points that the world reports, from the nearest to the furthest."""
    chords = np.diff(lane[..., 0] + 1j * lane[..., 1], axis=1)
    at = np.linspace(0, chords.shape[1] - 2, _BENDS).round().astype(int)
    before, after = chords[:, at], chords[:, at + 1]
    return 2 * np.angle(after * before.conj()) / np.maximum(np.abs(before) + np.abs(after), 1e-6)
