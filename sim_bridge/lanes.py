"""Where a car is on a centre line, for worlds that give only the line's points and the car's pose."""

from typing import NamedTuple

import numpy as np

from sim_bridge.outside import wrapped
from vehicle import path

LANE_POINTS = 48

Pose = tuple[float, float, float]


class Place(NamedTuple):
    along: float
    offset: float
    heading_error: float


class CentreLine:
    """A smooth curve through waypoints."""

    def __init__(self, waypoints: np.ndarray, closed: bool, spacing: float = 0.5) -> None:
        self._points, self._closed = path.spline_through(waypoints, closed, spacing), closed
        self._headings = path.heading_and_curvature(self._points, closed)[0]
        steps = path.segment_lengths(self._points, closed)
        self.length = float(steps.sum())
        self._along = np.concatenate([[0], np.cumsum(steps)])[: len(self._points)]

    def locate(self, pose: Pose) -> Place:
        apart = np.subtract(pose[:2], self._points)
        nearest = np.einsum("ij,ij->i", apart, apart).argmin()
        ahead, left = _turned(apart[nearest], self._headings[nearest])
        along = float(self._along[nearest] + ahead)
        return Place(along, float(left), wrapped(pose[2] - float(np.interp(along, self._along, self._headings))))

    def lane(self, pose: Pose, along: float, reach: float = np.inf) -> np.ndarray:
        """Evenly spaced points in the car's frame, from `along` as far as `reach` or the line's end."""
        wanted = np.linspace(along, along + min(reach, self.length - (0 if self._closed else along)), LANE_POINTS)
        period = self.length if self._closed else None
        points = np.column_stack([np.interp(wanted, self._along, axis, period=period) for axis in self._points.T])
        return _turned(points - pose[:2], pose[2]).astype(np.float32)


def _turned(vectors: np.ndarray, heading: float) -> np.ndarray:
    """As (ahead, left) for something that faces `heading`."""
    cos, sin = np.cos(heading), np.sin(heading)
    return vectors @ np.array([[cos, -sin], [sin, cos]])
