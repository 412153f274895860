"""A driver for collecting frames where there is no pilot yet."""

import numpy as np

from vehicle.pilot import Percept, Pilot
from vehicle.world import Observation, WorldInfo

_PACES = (0.2, 0.35)  # shares of the top speed
_WEAVE_WHEELBASES, _WEAVE_SECONDS = 1.0, (3.1, 7.3)
_PACE_SECONDS = 11.0


class Wanderer(Pilot):
    """Weaves slowly along the lane by its offset and speed alone, so that the camera sees it as a learner's will."""

    def start(self, world: WorldInfo) -> None:
        self._world = world
        self._before: Observation | None = None

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        car, before, self._before = self._world.car, self._before or observation, observation
        offset, speed = observation.need("offset"), observation.need("speed")
        phase = 2 * np.pi * observation.time + 17 * np.arange(len(offset))
        reach = np.minimum(_WEAVE_WHEELBASES * car.wheelbase, observation.need("half_width") / 2)
        line = reach * np.mean([np.sin(phase / seconds) for seconds in _WEAVE_SECONDS], axis=0)
        driven = np.maximum(speed * (observation.time - before.time), 0.02 * car.wheelbase)
        heading = np.clip((offset - before.need("offset")) / driven, -1, 1) * ~observation.first
        ahead = 1.2 * car.wheelbase + 0.25 * np.abs(speed)
        wheel_angle = 2 * car.wheelbase * (offset - line + ahead * heading) / ahead**2  # pure pursuit, for small angles
        pace = np.interp(np.sin(phase / _PACE_SECONDS), (-1, 1), _PACES)
        throttle = pace + 2 * (pace - speed / car.top_speed)
        commands = np.column_stack([wheel_angle / np.radians(car.full_lock_deg), throttle.clip(0, 1)])
        return commands.clip(-1, 1).astype(np.float32)
