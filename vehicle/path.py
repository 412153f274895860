"""Geometry of a path on the floor. Points are [n, 2]; a closed path does not repeat its first point."""

import numpy as np

GRAVITY = 9.81


def segment_lengths(points: np.ndarray, closed: bool) -> np.ndarray:
    ends = np.vstack([points, points[:1]]) if closed else points
    return np.hypot(*np.diff(ends, axis=0).T)


def resample(values: np.ndarray, closed: bool, spacing: float) -> np.ndarray:
    """Evenly spaced rows along the polyline in the first two columns. Other columns are interpolated with it."""
    along = np.concatenate([[0], np.cumsum(segment_lengths(values[:, :2], closed))])
    count = max(round(along[-1] / spacing), 4)
    wanted = np.linspace(0, along[-1], count + (not closed), endpoint=not closed)
    ends = np.vstack([values, values[:1]]) if closed else values
    return np.stack([np.interp(wanted, along, column) for column in ends.T], axis=1)


def spline_through(values: np.ndarray, closed: bool, spacing: float) -> np.ndarray:
    """Evenly spaced rows on a smooth curve through the points in the first two columns.

    The curve is Catmull-Rom's on chord lengths, which does not overshoot where long and short segments meet.
    """
    ends = np.vstack([values, values[:1]]) if closed else values
    chords = segment_lengths(values[:, :2], closed)[:, None]
    slopes = np.diff(ends, axis=0) / chords
    around = np.arange(-1, len(chords) + 1)
    around = around % len(chords) if closed else around.clip(0, len(chords) - 1)
    before, after = around[:-1], around[1:]
    tangents = (slopes[before] * chords[after] + slopes[after] * chords[before]) / (chords[before] + chords[after])
    tangents[:, 2:] = 0  # a width must stay between its neighbours

    knots = np.concatenate([[0], np.cumsum(chords)])
    wanted = np.linspace(0, knots[-1], round(2 * knots[-1] / spacing) + 8, endpoint=not closed)
    i = (np.searchsorted(knots, wanted, side="right") - 1).clip(0, len(chords) - 1)
    t = (wanted - knots[i])[:, None] / chords[i]
    bend = chords[i] * t * (1 - t) * ((1 - t) * tangents[i] - t * tangents[i + 1])
    return resample(ends[i] + (ends[i + 1] - ends[i]) * t * t * (3 - 2 * t) + bend, closed, spacing)


def smooth(points: np.ndarray, closed: bool, sigma: float) -> np.ndarray:
    """Gaussian smoothing over `sigma` points. The ends of an open path stay where they are."""
    reach = max(round(3 * sigma), 1)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    pad = ((reach, reach), (0, 0))
    padded = np.pad(points, pad, mode="wrap") if closed else np.pad(points, pad, mode="reflect", reflect_type="odd")
    return np.stack([np.convolve(column, kernel / kernel.sum(), "valid") for column in padded.T], axis=1)


def heading_and_curvature(points: np.ndarray, closed: bool) -> tuple[np.ndarray, np.ndarray]:
    """At each point: the direction of travel, unwrapped, and the curvature (left is positive)."""
    before, after = (points[-1], points[0]) if closed else (2 * points[0] - points[1], 2 * points[-1] - points[-2])
    steps = np.diff(np.vstack([before, points, after]), axis=0)
    directions, lengths = np.unwrap(np.arctan2(steps[:, 1], steps[:, 0])), np.hypot(*steps.T)
    return (directions[:-1] + directions[1:]) / 2, np.diff(directions) / ((lengths[:-1] + lengths[1:]) / 2)


def speed_profile(curvature: np.ndarray, spacing: float, closed: bool, top_speed: float, grip: float) -> np.ndarray:
    """The fastest speed at each evenly spaced point, with turning, braking and speeding up each held to `grip` g."""
    limit = grip * GRAVITY
    squared = np.minimum(top_speed**2, limit / np.maximum(np.abs(curvature), 1e-9))
    if closed:
        squared = np.tile(squared, 3)
    gain = 2 * limit * spacing * np.arange(len(squared))
    squared = np.minimum.accumulate(squared - gain) + gain
    squared = np.minimum.accumulate((squared + gain)[::-1])[::-1] - gain
    return np.sqrt(squared[len(curvature) : 2 * len(curvature)] if closed else squared)
