"""MPC mode's view of the road: the lane, progress and laps, from six waypoints at a time."""

import math
from typing import Any

import numpy as np

from sim_bridge.lanes import CentreLine, Pose

_SHORTEST_LAP, _GATE_REACH = 100.0, 20.0  # metres


class Route:
    """A lap ends on the line across the road where the car was placed."""

    def __init__(self) -> None:
        self._waypoints = np.empty((0, 2))
        self._last: tuple[Pose, float] | None = None

    def follow(self, pose: Pose, waypoints: np.ndarray, time: float, first: bool) -> dict[str, Any]:
        """Fields of an observation."""
        if not np.array_equal(waypoints, self._waypoints):
            # The waypoint just passed tells which way the road enters the first stretch.
            passed = self._waypoints[:1] if np.array_equal(self._waypoints[1:2], waypoints[:1]) else waypoints[:0]
            self._line, self._waypoints = CentreLine(np.vstack([passed, waypoints]), closed=False), waypoints
        place = self._line.locate(pose)
        if first or self._last is None:
            self._gate = (pose[0], pose[1], pose[2] - place.heading_error)
            self._progress = self._lap_progress = self._lap_time = 0.0
            self._laps, self._lap_started = 0, time
        else:
            self._progress += place.along - self._line.locate(self._last[0]).along
            self._count_lap(*self._last, pose, time)
        self._last = pose, time
        return {
            "pose": pose,
            "offset": place.offset,
            "heading_error": place.heading_error,
            "lane": self._line.lane(pose, place.along),
            "progress": self._progress,
            "laps": self._laps,
            "lap_time": self._lap_time,
        }

    def _count_lap(self, before: Pose, then: float, pose: Pose, now: float) -> None:
        x, y, heading = self._gate
        was, past = ((at[0] - x) * math.cos(heading) + (at[1] - y) * math.sin(heading) for at in (before, pose))
        gone_round = self._progress - self._lap_progress > _SHORTEST_LAP
        if gone_round and was < 0 <= past and math.dist(pose[:2], (x, y)) < _GATE_REACH:
            crossed = now - (now - then) * past / (past - was)
            self._laps, self._lap_time = self._laps + 1, crossed - self._lap_started
            self._lap_started, self._lap_progress = crossed, self._progress
