"""The two ends of the loop: the part that reads a world's camera, and the part that moves its wheels."""

import time

import numpy as np

from vehicle.loop import Stamped
from vehicle.world import World


class WorldCamera:
    """Waits for the next observation. Outputs it and its frame, dated by the capture time."""

    def __init__(self, world: World, paced: bool = False, put_back: bool = True) -> None:
        """`paced` holds a world that waits to the wall clock, for a person who is driving or watching."""
        self._world = world
        self._period = 1 / world.info.rate_hz if paced and world.info.waits else 0.0
        self._due = 0.0
        self._put_back = put_back
        self._crashed: np.ndarray | None = None

    def run(self) -> Stamped:
        if self._period:
            time.sleep(max(self._due - time.monotonic(), 0))
            self._due = max(self._due + self._period, time.monotonic())
        if self._put_back and self._crashed is not None and self._crashed.any():
            self._world.reset(self._crashed)
        observation = self._world.observe()
        self._crashed = observation.crashed
        frame = None if observation.frame is None else observation.frame[0]
        return Stamped((observation, frame), float(observation.time[0]))


class WorldActuator:
    """Answers each frame with one command."""

    def __init__(self, world: World) -> None:
        self._world = world

    def run(self, steering: float, throttle: float) -> None:
        self._world.act(np.array([[steering, throttle]], np.float32))
