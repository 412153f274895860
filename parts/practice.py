"""The part that turns a drive into experience for a learner."""

import numpy as np

from controllers.learning.live import Driver
from vehicle.episodes import Referee
from vehicle.errors import WorldEnded
from vehicle.safety import Safety
from vehicle.world import Observation, World


class Practice:
    """Runs after the actuator: judges the move, reports it, and starts a new episode when one has ended."""

    def __init__(self, world: World, referee: Referee, driver: Driver, safety: Safety) -> None:
        self._world, self._referee, self._driver, self._safety = world, referee, driver, safety
        self._applied = np.zeros((1, 2), np.float32)

    def run(self, observation: Observation, steering: float, throttle: float) -> None:
        step = self._referee.judge(observation, self._applied)
        self._applied = np.array([[steering, throttle]], np.float32)
        self._driver.report(step, self._applied)
        if self._driver.over:
            raise WorldEnded
        if step.ended.any():
            self._world.reset(step.ended)
        assert self._driver.explorer
        self._driver.explorer.throttle_cap = self._safety.throttle_cap
