"""A racing line that is kept in a pilot's file, and followed wherever the car's position is known."""

import logging
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from controllers.tracking.lane import Lane
from vehicle import path
from vehicle.racing_line import RacingLine
from vehicle.settings import Settings
from vehicle.world import Observation, WorldInfo

_SECONDS_AHEAD = 1.5  # at top speed
_WAYPOINTS = np.linspace(0, 1, 32)
_SEARCH = np.arange(-15, 46)  # points about the last nearest one
_AGREEMENT = 0.3  # half widths
_JOINING, _SLACK = 8.0, 1.3  # times the room
_MOST_POINTS = 1_000_000


class KnownLine(Settings):
    rows: Annotated[list[tuple[float, float, float]], Field(min_length=4, max_length=_MOST_POINTS)]
    """Evenly spaced: x and y in the track's plane, and metres to the left of the centre line."""
    closed: bool
    room: float = Field(gt=0)
    """Metres that the car may stray from it."""

    @classmethod
    def of(cls, line: RacingLine, room: float) -> Self:
        return cls(rows=np.column_stack([line.points, line.offsets]).round(4).tolist(), closed=line.closed, room=room)

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if path.segment_lengths(np.array(self.rows)[:, :2], self.closed).min() <= 0:
            raise ValueError("two points in a row are the same")
        return self


class LineFollower:
    """A car leaves the line for the rest of its episode once its offset, or the lane ahead, shows another track."""

    def __init__(self, line: KnownLine, world: WorldInfo) -> None:
        rows = np.array(line.rows)
        self._line, self._points, self._offsets = line, rows[:, :2] @ [1, 1j], rows[:, 2]
        self._tangents = np.exp(1j * path.heading_and_curvature(rows[:, :2], line.closed)[0])
        self._spacing = float(path.segment_lengths(rows[:, :2], line.closed).mean())
        self._ahead = _WAYPOINTS * min(_SECONDS_AHEAD * world.car.top_speed / self._spacing, len(rows) / 2)
        self._nearest, self._following = np.zeros(world.cars, int), np.zeros(world.cars, bool)
        self._place, self._aside = np.zeros(world.cars, complex), np.zeros(world.cars)
        self._started = self._warned = False

    def lane(self, observation: Observation, otherwise: Lane) -> Lane:
        if observation.pose is None or observation.offset is None:
            self._warn("this world does not report the car's position")
            return otherwise
        place, facing = observation.pose[:, :2] @ [1, 1j], np.exp(1j * observation.pose[:, 2])
        first, self._started = observation.first | (not self._started), True
        for car in np.flatnonzero(first):
            backwards = (self._tangents / facing[car]).real < 0
            self._nearest[car] = np.where(backwards, np.inf, np.abs(self._points - place[car])).argmin()
        around = self._index(self._nearest[:, None] + _SEARCH)
        self._nearest = nearest = around[np.arange(len(place)), np.abs(self._points[around] - place[:, None]).argmin(1)]

        relative = (place - self._points[nearest]) / self._tangents[nearest]
        mismatch = np.abs(relative.imag + self._offsets[nearest] - observation.offset)
        agrees = (mismatch < _AGREEMENT * observation.need("half_width")) & (np.abs(relative.real) < 2 * self._spacing)

        wanted = (nearest + relative.real / self._spacing)[:, None] + self._ahead
        before = self._index(np.floor(wanted).astype(int))
        beyond = wanted % 1 if self._line.closed else wanted - before
        middle = self._tangents[before] + self._tangents[self._index(before + 1)]
        waypoints = self._points[before] + beyond * self._spacing * middle / np.abs(middle)
        # A car that starts away from the line is led onto it gently.
        moved, self._place = np.abs(place - self._place), place
        joining = _JOINING * self._line.room
        self._aside = np.where(first, relative.imag, self._aside * np.exp(-moved / joining))
        waypoints += (
            1j * middle / np.abs(middle) * self._aside[:, None] * np.exp(-self._ahead * self._spacing / joining)
        )
        room = np.full((len(place), 1), _SLACK * self._line.room)
        line = Lane.through((waypoints - place[:, None]) / facing[:, None], room)
        if observation.lane is not None:
            ahead = otherwise.at(np.minimum(otherwise.length, line.length / 2))[0]
            agrees &= np.abs(line.points - ahead).min(axis=1) < (1 + _AGREEMENT) * observation.need("half_width")
        self._following = (self._following | first) & agrees
        if not self._following.all():
            self._warn("the car is not on the track that the line was made for")
        return line.where(self._following[:, None], otherwise)

    def _index(self, index: np.ndarray) -> np.ndarray:
        return index % len(self._points) if self._line.closed else index.clip(0, len(self._points) - 1)

    def _warn(self, reason: str) -> None:
        if not self._warned:
            logging.getLogger(__name__).warning(f"Following the lane and not the racing line: {reason}.")
        self._warned = True
