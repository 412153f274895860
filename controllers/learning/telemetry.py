"""What a critic is told about the car in a world that keeps its state to itself."""

import numpy as np

from vehicle.world import Observation, WorldInfo

MIRRORED_TELEMETRY = np.array([-1, -1, -1, -1, 1, 1], np.float32)
"""What each value is multiplied by when left and right are swapped."""
_WHEELBASES_ACROSS = 1.0  # a scale for the offset that, unlike an off-track limit, is never set far too wide
_LIMIT = 5.0


class Telemetry:
    """Offset, sideways speed, heading, rate of turn, speed and distance from the centre, each scaled to about ±1."""

    def __init__(self, world: WorldInfo) -> None:
        self._world = world
        self._before: Observation | None = None

    def read(self, seen: Observation) -> np.ndarray:
        before, car, self._before = self._before or seen, self._world.car, seen
        per_second = ~seen.first / np.maximum(seen.time - before.time, 0.5 / self._world.rate_hz)
        pace = seen.need("speed") / car.top_speed
        drift = (seen.need("offset") - before.need("offset")) * per_second / car.top_speed
        heading = drift / np.maximum(np.abs(pace), 0.1) if seen.heading_error is None else seen.heading_error
        turn = np.zeros_like(pace)
        if seen.pose is not None and before.pose is not None:
            turned = (seen.pose[:, 2] - before.pose[:, 2] + np.pi) % (2 * np.pi) - np.pi
            turn = turned * per_second * car.wheelbase / car.top_speed
        offset = seen.need("offset") / (_WHEELBASES_ACROSS * car.wheelbase)
        values = np.column_stack([offset, 6 * drift, 3 * heading, 8 * turn, 4 * pace - 2, np.abs(offset) - 1])
        return values.clip(-_LIMIT, _LIMIT).astype(np.float32)
