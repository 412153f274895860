"""A recording as a world."""

import numpy as np

from parts.recordings.recording import Recording
from vehicle.errors import WorldEnded
from vehicle.world import Observation, World, WorldInfo


class Replay(World):
    """Shows each frame once, whatever the commands. It reveals nothing else that was recorded, and skips pauses."""

    def __init__(self, recording: Recording) -> None:
        self.info = WorldInfo(
            f"replay:{recording.path}",
            rate_hz=recording.rate_hz,
            camera=recording.camera,
            sensor_crop=recording.sensor_crop,
            waits=True,
        )
        self._recording = recording
        self._time = recording.driving_time
        self._position = 0

    def observe(self) -> Observation:
        if self._position >= len(self._recording):
            raise WorldEnded
        here = [self._position]
        return Observation(self._time[here], self._recording.first[here], self._recording.frame(self._position)[None])

    def act(self, commands: np.ndarray) -> None:
        self._position += 1

    def now(self) -> float:
        return float(self._time[min(self._position, len(self._time) - 1)])
