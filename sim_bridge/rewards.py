"""What a learner is paid for."""

import numpy as np
from pydantic import Field

from vehicle.episodes import Transition
from vehicle.settings import Settings
from vehicle.world import STEERING


class ProgressReward(Settings):
    """Net distance along the lane, where 1 is a step at top speed. Circling, crawling and wiggling make none."""

    crash: float = Field(30.0, ge=0)
    """Cost of crashing or stalling."""
    off_centre: float = Field(1.0, ge=0, le=1)
    """Share of the pay that is lost at the lane's edge. The loss grows with the square of the offset."""
    steering_change: float = Field(1.5, ge=0)
    """Cost of the squared change in steering."""

    def __call__(self, move: Transition) -> np.ndarray:
        after = move.after
        pace = (after.need("progress") - move.before.need("progress")) * move.world.rate_hz / move.world.car.top_speed
        if after.offset is not None and after.half_width is not None:
            pace = pace - np.abs(pace) * self.off_centre * np.minimum((after.offset / after.half_width) ** 2, 1)
        jerk = (move.command[:, STEERING] - move.previous_command[:, STEERING]) ** 2
        return np.where(move.failed, -self.crash, pace - self.steering_change * jerk)
