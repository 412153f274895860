"""A track: an evenly spaced centre line, and the lane's width along it."""

from typing import Self

import numpy as np

from vehicle import path

POINTS_PER_WIDTH = 12


class Track:
    def __init__(self, points: np.ndarray, widths: np.ndarray | float, closed: bool) -> None:
        """`points` must be evenly spaced, about `POINTS_PER_WIDTH` to a lane's width. For others, use `through`."""
        self.points = points
        self.half_width = np.broadcast_to(np.asarray(widths) / 2, len(points))
        self.closed = closed
        self.heading, self.curvature = path.heading_and_curvature(points, closed)
        lengths = path.segment_lengths(points, closed)
        self.length = float(lengths.sum())
        self.spacing = self.length / len(lengths)

    @classmethod
    def through(cls, points: np.ndarray, widths: np.ndarray, closed: bool) -> Self:
        """The smooth track through measured or drawn points."""
        spacing = float(np.median(widths)) / POINTS_PER_WIDTH
        rows = path.spline_through(np.column_stack([points, widths]), closed, spacing)
        rows = path.resample(path.smooth(rows, closed, sigma=1.5), closed, spacing)
        return cls(rows[:, :2], rows[:, 2], closed)

    def edges(self) -> tuple[np.ndarray, np.ndarray]:
        """The points of the lane's left edge, and of its right."""
        left = self.half_width[:, None] * np.column_stack([-np.sin(self.heading), np.cos(self.heading)])
        return self.points + left, self.points - left

    def ideal_speed(self, top_speed: float, grip: float) -> float:
        """The mean speed of a flying lap along the centre line, at the limit of the car."""
        return float(1 / np.mean(1 / path.speed_profile(self.curvature, self.spacing, self.closed, top_speed, grip)))
