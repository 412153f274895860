"""How the exploring pilot has been driving of late."""

from collections import deque

import numpy as np

from vehicle.episodes import Step


class Tally:
    def __init__(self, episodes: int = 200) -> None:
        """Its means are over this many of the latest episodes and laps."""
        self._episodes: deque[tuple[bool, float]] = deque(maxlen=episodes)
        self._lap_times: deque[float] = deque(maxlen=episodes)
        self._laps, self._laps_before, self._speed, self._crashes = 0, np.zeros(1), 0.0, 0

    def watch(self, step: Step) -> None:
        seen = step.observation
        self._episodes.extend(zip(step.failed[step.ended], step.episode_return[step.ended], strict=True))
        self._crashes += int(step.failed.sum())
        if seen.laps is not None and seen.lap_time is not None:
            finished = seen.lap_time[seen.laps > self._laps_before]
            self._lap_times.extend(finished)
            self._laps, self._laps_before = self._laps + len(finished), seen.laps
        if seen.speed is not None:
            self._speed += 0.05 * (float(seen.speed.mean()) - self._speed)

    def summary(self) -> dict[str, float]:
        summary = {"speed": self._speed, "laps": self._laps, "crashes": self._crashes}
        if self._lap_times:
            summary["lap_time"] = float(np.mean(self._lap_times))
        if self._episodes:
            summary["failures"], summary["return"] = np.mean(self._episodes, axis=0).tolist()
        return summary


def describe(summary: dict[str, float]) -> str:
    text = f"{summary['speed']:.1f} m/s"
    if "lap_time" in summary:
        text += f", {summary['laps']} laps of {summary['lap_time']:.1f} s"
    if summary.get("failures", 1) < 1:
        return f"{text}, {summary['failures']:.0%} crash"
    return f"{text}, {summary['crashes']} crashes"  # where only a crash ends an episode, their share says nothing
