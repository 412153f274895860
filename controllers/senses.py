"""What a learned policy observes: a latent, pixels, range rays, or its place in the lane."""

from abc import ABC, abstractmethod
from typing import Literal

import numpy as np

from controllers.pictures import Pixels
from srl.encoder import Encoder
from vehicle.car import Car
from vehicle.pilot import Percept
from vehicle.view import View
from vehicle.world import RAY_ANGLES, Observation, WorldInfo

SenseName = Literal["latent", "pixels", "rays", "lane"]

_BENDS = 5
_SIGHT_WHEELBASES = 20.0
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
    """Offset, heading, five curvatures ahead, speed and the lane's width. Then for each car ahead: how far it is to
    the left, how near it is, and how fast the gap closes. All three are 0 where there is none."""

    needs = "lane"

    def __init__(self, cars_ahead: int) -> None:
        self._cars_ahead = cars_ahead
        self._signs = np.array([-1] * (2 + _BENDS) + [1, 1] + [-1, 1, 1] * cars_ahead, np.float32)
        self.shape = self._signs.shape

    def read(self, seen: Observation, percept: Percept | None, car: Car) -> np.ndarray:
        half_width = seen.need("half_width")
        place = [2 * seen.need("offset") / half_width, 3 * seen.need("heading_error")]
        bends = 7 * car.wheelbase * _curvatures(seen.need("lane"))
        width = 3 * np.log(half_width / car.wheelbase) - 2.4
        values = np.column_stack([*place, bends, pace(seen, car), width, self._others(seen, car)])
        return values.clip(-_LIMIT, _LIMIT).astype(np.float32)

    def mirrored(self, reading: np.ndarray, percept: Percept | None) -> np.ndarray:
        return reading * self._signs

    def _others(self, seen: Observation, car: Car) -> np.ndarray:
        if seen.traffic is None:
            return np.zeros((len(seen.time), 3 * self._cars_ahead))
        ahead, offset, speed = seen.traffic[:, : self._cars_ahead].transpose(2, 0, 1)
        near = np.maximum(1 - ahead / (_SIGHT_WHEELBASES * car.wheelbase), 0)
        beside = (offset - seen.need("offset")[:, None]) / car.wheelbase
        closing = 3 * (seen.need("speed")[:, None] - speed) / car.top_speed
        return np.stack([beside * (near > 0), 3 * near**2, closing * (near > 0)], axis=2).reshape(len(near), -1)


def pace(seen: Observation, car: Car) -> np.ndarray:
    return 5 * seen.need("speed") / car.top_speed - 2.5


def _curvatures(lane: np.ndarray) -> np.ndarray:
    """At `_BENDS` of the points that the world reports, from the nearest to the furthest."""
    chords = np.diff(lane[..., 0] + 1j * lane[..., 1], axis=1)
    at = np.linspace(0, chords.shape[1] - 2, _BENDS).round().astype(int)
    before, after = chords[:, at], chords[:, at + 1]
    return 2 * np.angle(after * before.conj()) / np.maximum(np.abs(before) + np.abs(after), 1e-6)
