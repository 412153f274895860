"""Laps set against the ideal one: the same car at its limit, on the racing line."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kiang.scoring.witness import Lap
from sim_bridge.tracks.track import Track
from vehicle.car import Car
from vehicle.progress import progress_bar
from vehicle.racing_line import RacingLine, racing_line


class IdealLaps:
    """Finds each track's racing line once, however many pilots drive it."""

    def __init__(self) -> None:
        self._lines: dict[int, RacingLine] = {}

    def line(self, lap: Lap, nominal_car: Car) -> RacingLine:
        return self._line_of(lap.track, nominal_car).driven_by(lap.top_speed, lap.grip)

    def against(self, results: Mapping[str, Any], laps: Mapping[int, Lap], nominal_car: Car) -> dict[str, Any]:
        """The ideal time for each of `lap_times`, and the median of their ratios. None where there is no such line."""
        if not laps or not results["lap_times"]:
            return {"ideal_lap_times": None, "lap_over_ideal": None}
        ideal = []
        with progress_bar("Racing lines", len(results["clean_episodes"])) as bar:
            for number in results["clean_episodes"]:
                ideal.append(round(self.line(laps[number], nominal_car).lap_time, 3))
                bar.update()
        return {"ideal_lap_times": ideal, "lap_over_ideal": float(np.median(np.divide(results["lap_times"], ideal)))}

    def _line_of(self, track: Track, car: Car) -> RacingLine:
        key = hash((track.points.tobytes(), track.half_width.tobytes()))
        if key not in self._lines:
            self._lines[key] = racing_line(track.points, track.half_width, track.closed, car)
        return self._lines[key]
