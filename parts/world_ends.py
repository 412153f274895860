"""The two ends of the loop: the part that reads a world's camera, and the part that moves its wheels."""

import time

import numpy as np

from vehicle.loop import Stamped
from vehicle.safety import Decision, Mode, Wheels
from vehicle.world import Observation, World


class WorldCamera:
    """Waits for the next observation. Outputs it, its frame, and the capture time on this computer's clock."""

    def __init__(self, world: World, paced: bool = False) -> None:
        """`paced` holds a world that waits to the wall clock, for a person who is driving or watching."""
        self._world = world
        self._period = 1 / world.info.rate_hz if paced and world.info.waits else 0.0
        self._due = 0.0

    def run(self) -> Stamped:
        if self._period:
            self._due = max(self._due + self._period, time.monotonic())
            time.sleep(max(self._due - time.monotonic(), 0))
        observation = self._world.observe()
        frame = None if observation.frame is None else observation.frame[0]
        stamp = float(observation.time[0])
        captured = time.monotonic() - max(self._world.now() - stamp, 0)
        return Stamped((observation, frame, captured), stamp)


class WorldActuator:
    """Answers each frame with one command. Outputs the steering and throttle that reached the wheels."""

    def __init__(self, world: World, wheels: Wheels | None = None) -> None:
        self._world = world
        self._wheels = wheels

    def run(self, decision: Decision, capture_time: float) -> tuple[float, float]:
        command = (decision.steering, decision.throttle)
        if self._wheels:  # a pilot's negative throttle only ever brakes
            return self._wheels.send(*command, capture_time, reverse=decision.mode is not Mode.PILOT)
        self._world.act(np.array([command], np.float32))
        return command


class Marshal:
    """Puts a crashed car back on the track."""

    def __init__(self, world: World) -> None:
        self._world = world

    def run(self, observation: Observation) -> None:
        self._world.reset(observation.need("crashed"))
