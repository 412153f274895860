"""The line of least curvature through a lane, and the fastest speeds along it."""

from typing import NamedTuple

import daqp
import numpy as np

from vehicle import path
from vehicle.car import Car

_POINTS_PER_HALF_WIDTH = 2.5
_WINDOW = 120  # points moved at once: what lies further off hardly matters, and time then grows with the length
_ROUNDS = 8
_SEARCH = np.arange(-12, 13)  # centre-line points, either side of the last nearest one


class RacingLine(NamedTuple):
    points: np.ndarray
    """Evenly spaced, in the track's plane [n, 2]."""
    offsets: np.ndarray
    """Metres to the left of the centre line."""
    curvature: np.ndarray
    speeds: np.ndarray
    closed: bool

    @property
    def spacing(self) -> float:
        return float(path.segment_lengths(self.points, self.closed).mean())

    @property
    def lap_time(self) -> float:
        """Of a flying lap."""
        return float(path.segment_lengths(self.points, self.closed).sum() * np.mean(1 / self.speeds))

    def driven_by(self, top_speed: float, grip: float) -> "RacingLine":
        """The same line, at another car's limit."""
        return self._replace(speeds=path.speed_profile(self.curvature, self.spacing, self.closed, top_speed, grip))


def racing_line(
    centre: np.ndarray, half_width: np.ndarray, closed: bool, car: Car, margin: float | None = None
) -> RacingLine:
    """`centre` is evenly spaced, as a track's points are. The middle of the car stays `margin` inside the lane's edges.

    The default margin is half a wheelbase, which keeps the wheels in. Each round slides the points along the line's own
    normals to minimise the integral of curvature squared (Heilmeier et al., 2020).
    """
    room = np.maximum(half_width - (car.wheelbase / 2 if margin is None else margin), 0)
    spacing = float(np.median(half_width)) / _POINTS_PER_HALF_WIDTH
    lane = _Lane(centre, closed)
    points, nearest = centre, np.arange(len(centre), dtype=float)
    for number in range(_ROUNDS):
        points, nearest = _evened(points, nearest, closed, len(centre), spacing)
        nearest, offsets, away = lane.locate(points, nearest)
        heading, curvature = path.heading_and_curvature(points, closed)
        normals = np.column_stack([-np.sin(heading), np.cos(heading)])
        squareness = np.maximum(np.einsum("ij,ij->i", normals, away), 0.5)
        reach = room[nearest.astype(int) % len(centre)]
        low, high = (-reach - offsets) / squareness, (reach - offsets) / squareness
        step = float(path.segment_lengths(points, closed).mean())
        points = points + normals * _slides(curvature * step, step, low, high, closed, number)[:, None]
    curvature = path.heading_and_curvature(points, closed)[1]
    line = RacingLine(points, lane.locate(points, nearest)[1], curvature, np.empty(0), closed)
    return line.driven_by(car.top_speed, car.grip)


class _Lane:
    def __init__(self, centre: np.ndarray, closed: bool) -> None:
        self._centre, self._closed = centre @ [1, 1j], closed
        self._tangents = np.exp(1j * path.heading_and_curvature(centre, closed)[0])

    def locate(self, points: np.ndarray, guesses: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each point's nearest centre-line index, which counts on round a loop, its offset, and the way to the left."""
        count, places = len(self._centre), points @ [1, 1j]
        around = np.rint(guesses).astype(int)[:, None] + _SEARCH
        around = around if self._closed else around.clip(0, count - 1)
        closest = np.abs(self._centre[around % count] - places[:, None]).argmin(axis=1)
        nearest = around[np.arange(len(points)), closest]
        tangents = self._tangents[nearest % count]
        offsets = ((places - self._centre[nearest % count]) / tangents).imag
        return nearest.astype(float), offsets, np.column_stack([-tangents.imag, tangents.real])


def _evened(
    points: np.ndarray, nearest: np.ndarray, closed: bool, count: int, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """The line at even steps, and for each new point a guess at the nearest of the centre line's `count`."""
    even = path.spline_through(points, closed, spacing)
    along = np.concatenate([[0], np.cumsum(path.segment_lengths(points, closed))])
    known = np.append(nearest, nearest[0] + count) if closed else nearest
    return even, np.interp(np.linspace(0, along[-1], len(even), endpoint=not closed), along, known)


def _slides(turns: np.ndarray, step: float, low: np.ndarray, high: np.ndarray, closed: bool, number: int) -> np.ndarray:
    """How far to the left each point should move: a Gauss-Newton step, taken one overlapping window at a time."""
    count, turns = len(turns), turns.copy()
    size = min(_WINDOW, count - 2 if closed else count)
    shift = number * size * 3 // 8  # so that no window's ends stay where they were
    starts = np.arange(0, count, size * 3 // 4) + (shift if closed else -(shift % size))
    slides = np.zeros(count)
    for start in starts if closed else np.append(starts, count).clip(0, count - size):
        rows = np.arange(start - 1, start + size + 1)
        moved = rows[1:-1] % count
        # A point that moves into a bend also shortens it, which makes it sharper.
        jacobian = np.eye(size + 2, size) + np.eye(size + 2, size, -2)
        jacobian += np.eye(size + 2, size, -1) * (turns[moved] ** 2 / 2 - 2)
        if not closed:
            jacobian[(rows <= 0) | (rows >= count - 1)] = 0
        hessian = jacobian.T @ jacobian + 1e-8 * np.eye(size)
        gradient = jacobian.T @ turns[rows % count]
        limits = [(limit[moved] - slides[moved]) / step for limit in (high, low)]
        change, _, status, _ = daqp.solve(hessian, gradient, np.zeros((0, size)), *limits, np.zeros(size, np.intc))
        if status > 0:
            slides[moved] += change * step
            turns[rows % count] += jacobian @ change
    return slides
