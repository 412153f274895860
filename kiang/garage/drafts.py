"""A track as it is edited: a few handles that a smooth line runs through, and what is wrong with that line."""

from collections import defaultdict
from itertools import product
from typing import Annotated, Any, Self

import cv2
import numpy as np
from pydantic import Field

from kiang.garage.api import FieldError, listed
from sim_bridge.tracks.files import MAX_EXTENT, MAX_WIDTH, MIN_WIDTH
from sim_bridge.tracks.track import POINTS_PER_WIDTH, Track
from vehicle import path
from vehicle.car import Car
from vehicle.settings import Settings

MAX_HANDLES = 2000
LONGEST = 3000
"""In lane widths: a circuit of 30 km at full size."""
_SHORTEST = 4
_CLOSE_ENOUGH, _STEADY_HAND = 0.01, 0.05  # how far handles may stray from a file's line, or a drawn one, in lane widths
_TREMOR = 0.3  # lane widths over which a drawn line is smoothed

Metres = Annotated[float, Field(ge=-10 * MAX_EXTENT, le=10 * MAX_EXTENT)]
Width = Annotated[float, Field(ge=MIN_WIDTH, le=MAX_WIDTH)]


class Stroke(Settings):
    """A loop as a mouse or finger drew it."""

    points: list[tuple[Metres, Metres]] = Field(min_length=2, max_length=100_000)
    width: Width


class Draft(Settings):
    handles: list[tuple[Metres, Metres, float]] = Field(min_length=2, max_length=MAX_HANDLES)
    """x, y and the lane's width."""
    closed: bool = True

    @classmethod
    def of_stroke(cls, stroke: Stroke) -> Self:
        """Where the hand ran on past its start is cut off, and a gap that it left is closed."""
        points, spacing = np.array(stroke.points), stroke.width / POINTS_PER_WIDTH
        if path.segment_lengths(points, closed=False).sum() < _SHORTEST * stroke.width:
            raise FieldError("drawing", "that is too small for a track; draw a bigger loop")
        _check_length(points, stroke.width)
        points = path.resample(points, False, spacing)
        last_third = 2 * len(points) // 3
        from_start = np.hypot(*(points[last_third:] - points[0]).T)
        if from_start.min() < 1.5 * stroke.width:
            points = points[: last_third + max(from_start.argmin() - POINTS_PER_WIDTH // 2, 0)]
        points = path.smooth(path.resample(points, True, spacing), True, _TREMOR * POINTS_PER_WIDTH)
        return cls.of_track(Track(path.resample(points, True, spacing), stroke.width, closed=True), _STEADY_HAND)

    @classmethod
    def of_track(cls, track: Track, tolerance: float = _CLOSE_ENOUGH) -> Self:
        """Each stretch between two handles is halved for as long as it strays from the track."""
        rows = np.column_stack([track.points, 2 * track.half_width])
        width, end = float(np.median(rows[:, 2])), len(rows) - (not track.closed)
        _check_length(track.points, width)
        knots = np.linspace(0, end, 7).astype(int)
        while True:
            handles = rows[knots[:-1] if track.closed else knots]
            line = path.spline_through(handles, track.closed, width / 6)[:, :2].astype(np.float32)
            line = line if track.closed else np.vstack([line, line[::-1]])
            probes = (knots[:-1, None] + np.diff(knots)[:, None] * [0.25, 0.5, 0.75]).astype(int)
            aside = [cv2.pointPolygonTest(line, point, True) for point in rows[probes.ravel(), :2].tolist()]
            wider = np.interp(probes, knots, rows[knots % len(rows), 2]) - rows[probes, 2]
            strays = np.maximum(np.abs(aside).reshape(-1, 3), np.abs(wider) / 4).max(axis=1) > tolerance * width
            middles = probes[strays & (np.diff(knots) > POINTS_PER_WIDTH // 3), 1]
            if not len(middles) or len(knots) + len(middles) > MAX_HANDLES:
                return cls(handles=listed(handles), closed=track.closed)
            knots = np.union1d(knots, middles)

    def rows(self) -> np.ndarray:
        """The handles, less any that has been dropped on the one before."""
        rows = np.array(self.handles)
        if not MIN_WIDTH <= rows[:, 2].min() <= rows[:, 2].max() <= MAX_WIDTH:
            raise FieldError("width", f"the lane must be {MIN_WIDTH} to {MAX_WIDTH:.0f} m wide")
        rows = rows[np.hypot(*(rows - np.roll(rows, 1, axis=0))[:, :2].T) > rows[:, 2] / 100]
        width = float(np.median(self.handles, axis=0)[2])
        if len(rows) < 2 + self.closed or path.segment_lengths(rows[:, :2], self.closed).sum() < _SHORTEST * width:
            raise FieldError("size", "the track is too small for a lane this wide")
        _check_length(rows[:, :2], width)
        return rows

    def track(self) -> Track:
        rows = self.rows()
        return Track.through(rows[:, :2], rows[:, 2], self.closed)


def outline(track: Track, most_points: int = 4000) -> dict[str, Any]:
    """What a map draws: rows of x, y and the lane's width."""
    rows = np.column_stack([track.points, 2 * track.half_width])
    rows = path.resample(rows, track.closed, max(track.spacing, track.length / most_points))
    return {"line": listed(rows), "closed": track.closed, "length": track.length}


def faults(track: Track, car: Car) -> list[dict[str, Any]]:
    """The stretches where the lane runs into itself, then those that turn tighter than `car` can, the worst first."""
    turning_radius = car.wheelbase / np.tan(np.radians(car.full_lock_deg))
    gaps, radii = _gaps_to_earlier_lane(track), 1 / np.maximum(np.abs(track.curvature), 1e-9)
    found = []
    for stretch in _worst_stretches(gaps, np.inf, track.closed):
        crosses = gaps[stretch].min() < track.spacing
        text = "The track crosses itself" if crosses else "The lane overlaps another part of the track"
        found.append({"kind": "crossing", "text": text, "line": listed(track.points[stretch])})
    for stretch in _worst_stretches(radii, turning_radius, track.closed):
        text = f"Too tight: a radius of {radii[stretch].min():.2f} m, and your car needs {turning_radius:.2f} m"
        found.append({"kind": "tight", "text": text, "line": listed(track.points[stretch])})
    return found


def _check_length(points: np.ndarray, width: float) -> None:
    if path.segment_lengths(points, closed=False).sum() > LONGEST * width or np.ptp(points, axis=0).max() > MAX_EXTENT:
        limit = f"{LONGEST:,} lane widths long and {MAX_EXTENT:,.0f} m across"
        raise FieldError("size", f"the garage edits tracks up to {limit}")


def _worst_stretches(values: np.ndarray, limit: float, closed: bool) -> list[np.ndarray]:
    """The indexes of each unbroken run below `limit`, the lowest first. On a loop, one may run through the start."""
    marked = values < limit
    order = np.roll(np.arange(len(marked)), -marked.argmin() if closed else 0)
    runs = np.split(order, np.flatnonzero(np.diff(marked[order])) + 1)
    return sorted((run for run in runs if marked[run[0]]), key=lambda run: values[run].min())


def _gaps_to_earlier_lane(track: Track) -> np.ndarray:
    """From each point to the centre of an earlier, distant stretch whose lane it overlaps; infinite if none."""
    plane, half, count = track.points @ [1, 1j], track.half_width, len(track.points)
    cells = defaultdict(list)
    for i, cell in enumerate((track.points // (2 * half.max())).tolist()):
        cells[tuple(cell)].append(i)
    gaps = np.full(count, np.inf)
    for (x, y), members in cells.items():
        own = np.array(members)[:, None]
        near = np.array([i for cell in product((x - 1, x, x + 1), (y - 1, y, y + 1)) for i in cells.get(cell, ())])
        along = (np.minimum(own - near, count - (own - near)) if track.closed else own - near) * track.spacing
        apart, room = np.abs(plane[own] - plane[near]), half[own] + half[near]
        # The two sides of one hairpin are nearer along the track than this.
        gaps[members] = np.where((apart < 0.98 * room) & (along > 2 * room), apart, np.inf).min(axis=1)
    return gaps
