"""How the drive is going: laps, departures from the lane, loop rate and latency."""

import statistics
import time
from collections import deque
from collections.abc import Callable

from vehicle.world import Observation

_RECENT_FRAMES = 40


class Scoreboard:
    """Runs right after the actuator. Outputs whether the car left the lane on this frame."""

    def __init__(self, tell: Callable[[str], None]) -> None:
        self.laps = 0
        self.lap_times: list[float] = []
        self.departures = 0
        self.seconds = 0.0
        """From the first frame to the latest, on the world's clock."""
        self._tell = tell
        self._started: float | None = None
        self._laps_since_placed = 0
        self._crashed = False
        self._recent: deque[tuple[float, float]] = deque(maxlen=_RECENT_FRAMES)

    def run(self, observation: Observation, captured: float) -> bool:
        self._recent.append((captured, time.monotonic()))
        if self._started is None:
            self._started = float(observation.time[0])
        self.seconds = float(observation.time[0]) - self._started
        if observation.first[0]:
            self._laps_since_placed, self._crashed = 0, False
        if observation.laps is not None:
            if observation.laps[0] > self._laps_since_placed:
                self._count_lap(observation)
            self._laps_since_placed = int(observation.laps[0])
        was_crashed, self._crashed = self._crashed, observation.crashed is not None and bool(observation.crashed[0])
        departed = self._crashed and not was_crashed
        if departed:
            self.departures += 1
            self._tell(f"Left the track after {self.seconds:.1f} s")
        return departed

    @property
    def rate_hz(self) -> float:
        """Frames answered per second of late. It falls while none comes."""
        recent = self._recent.copy()
        if len(recent) < 2:
            return 0.0
        span = recent[-1][1] - recent[0][1]
        overdue = max(time.monotonic() - recent[-1][1] - span / (len(recent) - 1), 0)
        return (len(recent) - 1) / max(span + overdue, 1e-6)

    @property
    def latency_ms(self) -> float:
        """The recent median from a frame's capture until the wheels had its command."""
        return 1e3 * statistics.median([answered - captured for captured, answered in self._recent.copy()] or [0])

    def _count_lap(self, observation: Observation) -> None:
        self.laps += 1
        if observation.lap_time is None:
            self._tell(f"Lap {self.laps}")
            return
        lap_time = float(observation.lap_time[0])
        best = " (best)" if self.lap_times and lap_time < min(self.lap_times) else ""
        self.lap_times.append(lap_time)
        self._tell(f"Lap {self.laps}: {lap_time:.2f} s{best}")
