"""Progress and laps along a path that the simulator never shows, from position and cross-track error alone."""

import math
from typing import NamedTuple

from sim_bridge.outside import wrapped

_SHARPEST_PATH = 4.0  # curvature, in 1/m
_LEAST_STEP = 0.002  # metres; the direction of a shorter one is mostly rounding
_SHORTEST_LAP_METRES, _SHORTEST_LAP_SECONDS = 2.0, 2.0
_JUMP_METRES, _JUMP_RADIANS = 0.05, 0.35
_MOST_ACCELERATION = 20.0
_TIGHTEST_TURN = 0.1  # radius, in metres


class Fix(NamedTuple):
    """Where the car is, in metres and radians on a right-handed plane."""

    time: float
    x: float
    y: float
    heading: float | None
    speed: float
    offset: float | None
    node: int | None = None

    def metres_from(self, other: "Fix") -> float:
        return math.hypot(self.x - other.x, self.y - other.y)

    def jumped_from(self, before: "Fix") -> bool:
        """No driving explains the move."""
        seconds = self.time - before.time
        reach = 1.3 * max(abs(self.speed), abs(before.speed)) * seconds + _MOST_ACCELERATION * seconds**2 / 2
        turn = 0.0 if self.heading is None or before.heading is None else abs(wrapped(self.heading - before.heading))
        return self.metres_from(before) > reach + _JUMP_METRES or turn > reach / _TIGHTEST_TURN / 2 + _JUMP_RADIANS


class Odometer:
    """Follows the path's direction: a step of length d at an angle a to it changes the offset by d·sin(a).

    That leaves a choice between a and 180° - a, forwards or backwards, which continuity settles. The path turns only as
    the car moves along it, so a car that swings across the path is seen to go back, and a circle nets nothing.
    """

    def __init__(self, start: Fix) -> None:
        self.progress = 0.0
        self.direction = start.heading  # a car is placed along the path
        self._last = start

    def update(self, fix: Fix) -> None:
        last, step = self._last, fix.metres_from(self._last)
        if step < _LEAST_STEP:
            return
        self._last = fix
        if fix.offset is None or last.offset is None:
            return
        course = math.atan2(fix.y - last.y, fix.x - last.x)
        direction = course if self.direction is None else self.direction
        across = math.asin(min(max((fix.offset - last.offset) / step, -1.0), 1.0))
        forwards, backwards = wrapped(course - across - direction), wrapped(course + across + math.pi - direction)
        next_node = fix.node is not None and last.node is not None and 0 < fix.node - last.node <= 3
        if next_node and abs(forwards) > math.pi / 2 and abs(across) < 1:  # the simulator says that we had it reversed
            direction, forwards = direction + forwards, 0.0
        sign, turn = (1, forwards) if abs(forwards) <= abs(backwards) else (-1, backwards)
        along = step * math.cos(across)
        most = _SHARPEST_PATH * along * math.cos(across)
        turn = min(max(turn, -most), most)
        self.direction = wrapped(direction + turn)
        # On the inside of a bend, the path is longer than the car's own line.
        self.progress += sign * along + min(max(fix.offset * turn, -along), along)


class LapTimer:
    """The line reports every touch, in either direction. Only going round makes a lap."""

    def __init__(self) -> None:
        self.laps, self.lap_time = 0, 0.0
        self._line: object = None
        self._crossed: tuple[float, float | None] | None = None

    def cross(self, line: object, time: float, progress: float | None, lap_time: float | None = None) -> None:
        if self._crossed is not None:
            if line != self._line:
                return
            then, there = self._crossed
            far_enough = progress is None or there is None or progress - there > _SHORTEST_LAP_METRES
            if far_enough and time - then > _SHORTEST_LAP_SECONDS:
                self.laps, self.lap_time = self.laps + 1, lap_time or time - then
        self._line, self._crossed = line, (time, progress)
