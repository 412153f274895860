"""A smooth curve through waypoints. It is a heading for each distance along it, so it may turn back on itself."""

from typing import NamedTuple, Self

import numpy as np

_POINTS = 40
_SHARES = np.linspace(0, 1, _POINTS)


class Lane(NamedTuple):
    """The line to follow, in the car's frame. It starts beside the car, and runs straight on past both ends."""

    points: np.ndarray
    """Evenly spaced [cars, points]."""
    headings: np.ndarray
    length: np.ndarray
    half_width: np.ndarray
    doubt: np.ndarray | float = 0.0
    """How far off the points may be, as a share of the half width."""

    @classmethod
    def through(cls, waypoints: np.ndarray, half_width: np.ndarray, doubt: np.ndarray | float = 0.0) -> Self:
        """The heading changes evenly from the middle of one chord to the middle of the next, as it does on an arc."""
        chords = waypoints[:, 1:] - waypoints[:, :-1]
        chords[chords == 0] = 1e-6
        turns = np.angle(chords[:, 1:] / chords[:, :-1])
        directions = np.cumsum(np.hstack([np.angle(chords[:, :1]), turns]), axis=1)
        ends = np.cumsum(np.abs(chords), axis=1)
        length = ends[:, -1:]
        middles = (ends - np.abs(chords) / 2) / length
        start = directions[:, :1] - turns[:, :1] * middles[:, :1] / (middles[:, 1:2] - middles[:, :1])
        finish = directions[:, -1:] + turns[:, -1:] * (1 - middles[:, -1:]) / (middles[:, -1:] - middles[:, -2:-1])
        rows = 2.0 * np.arange(len(chords))[:, None]  # laid end to end, all the cars take one interpolation
        known = np.hstack([rows, rows + middles, rows + 1])
        headings = np.interp(rows + _SHARES, known.ravel(), np.hstack([start, directions, finish]).ravel())
        return cls._traced(waypoints[:, :1], headings, length, half_width, doubt)

    @classmethod
    def arc(
        cls, start: np.ndarray, heading: np.ndarray, curvature: np.ndarray, length: np.ndarray, half_width: np.ndarray
    ) -> Self:
        return cls._traced(start, heading + curvature * length * _SHARES, length, half_width, 0.0)

    @classmethod
    def _traced(
        cls,
        start: np.ndarray,
        headings: np.ndarray,
        length: np.ndarray,
        half_width: np.ndarray,
        doubt: np.ndarray | float,
    ) -> Self:
        steps = np.exp(0.5j * (headings[:, 1:] + headings[:, :-1])) * (length / (_POINTS - 1))
        return cls(np.cumsum(np.hstack([start, steps]), axis=1), headings, length, half_width, doubt)

    def where(self, chosen: np.ndarray, other: "Lane") -> "Lane":
        """This lane for the `chosen` cars, and `other` for the rest."""
        return Lane(*(np.where(chosen, mine, theirs) for mine, theirs in zip(self, other, strict=True)))

    def sample(self, values: np.ndarray, along: np.ndarray) -> np.ndarray:
        """`values` has one for each point. Past the ends, the nearest holds."""
        rows = _POINTS * np.arange(len(values))[:, None]
        places = np.minimum(np.maximum(along / self.length, 0), 1) * (_POINTS - 1) + rows
        return np.interp(places, np.arange(values.size), values.ravel())

    def at(self, along: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and headings."""
        heading, beyond = self.sample(self.headings, along), along - np.minimum(np.maximum(along, 0), self.length)
        return self.sample(self.points, along) + beyond * np.exp(1j * heading), heading

    def relative(self, place: np.ndarray, along: np.ndarray) -> np.ndarray:
        """How far `place` is ahead of the lane's point at `along` (real part), and to its left (imaginary part)."""
        point, heading = self.at(along)
        return (place - point) * np.exp(-1j * heading)

    def curvature(self, along: np.ndarray, window: np.ndarray) -> np.ndarray:
        """The mean over `window` metres either side, or over as much of that as is known."""
        along = np.minimum(np.maximum(along, 0), self.length)
        before, after = np.maximum(along - window, 0), np.minimum(along + window, self.length)
        return (self.sample(self.headings, after) - self.sample(self.headings, before)) / (after - before)

    def speeds(
        self, window: np.ndarray, top: np.ndarray, last: np.ndarray, cornering: np.ndarray, braking: np.ndarray
    ) -> np.ndarray:
        """The fastest speed at each point from which the car can slow for every bend, and to `last` at the end."""
        along = self.length * _SHARES
        squared = np.minimum(cornering / np.maximum(np.abs(self.curvature(along, window)), 1e-9), top**2)
        squared[:, -1:] = np.minimum(squared[:, -1:], last**2)
        gain = 2 * braking * along
        return np.sqrt(np.minimum.accumulate((squared + gain)[:, ::-1], axis=1)[:, ::-1] - gain)
