"""Films of a comparison, in which each car drove alone, and of a race."""

import bisect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from kiang.racing import Race
from kiang.scoring.comparison import Row
from kiang.scoring.split_screen import TILE_SIZE, SplitScreen, Tile
from kiang.scoring.witness import Moment
from kiang.video import webm
from vehicle.progress import tracked
from vehicle.view import View

_HOLD_SECONDS = 1.0  # on the last frame, to read the result


def film_comparison(rows: Sequence[Row], title: str, out: Path) -> None:
    """All start together. Each picture stands still when its episode ends."""
    rows = [row for row in rows if row.trace.moments]
    rate_hz, screen = rows[0].trace.rate_hz, SplitScreen(len(rows), rows[0].trace.track)
    pilots = [number for number, row in enumerate(rows) if row.trace.car_size] or [0]
    longest = max(row.trace.moments[-1].seconds for row in rows)
    with webm(out, rate_hz) as add_frame:
        for number in tracked("Filming", range(math.ceil((longest + _HOLD_SECONDS) * rate_hz))):
            seconds = number / rate_hz
            moments = [_moment_at(row.trace.moments, seconds + 0.5 / rate_hz) for row in rows]
            # The leader among those still driving.
            leader = max(pilots, key=lambda car: (round(moments[car].seconds * rate_hz), moments[car].progress))
            tiles = [_tile(row, moment) for row, moment in zip(rows, moments, strict=True)]
            add_frame(screen.frame(tiles, f"{title}   {min(seconds, longest):.1f} s", leader, moments[leader].traffic))


@contextmanager
def filming(race: Race, out: Path) -> Iterator[Callable[[], None]]:
    """Yield a function that adds the race's present moment to the film."""
    screen, view, cars = SplitScreen(len(race.names), race.track), View.whole(*TILE_SIZE), len(race.names)

    def frame() -> np.ndarray:
        standings, boxes, tiles = race.standings(), race.boxes(), {}
        for place, standing in enumerate(standings, 1):
            car, time = standing.car, standing.finish_time
            status = f"finished in {time:.2f} s" if time else f"lap {standing.laps + 1}   {standing.speed:.1f} m/s"
            tiles[car] = Tile(standing.name, f"P{place}   {status}", race.photograph(car, view), boxes[car])
        followed = next((standing for standing in standings if not standing.finish_time), standings[-1]).car
        title = f"{race.info.name}   {race.seconds:.1f} s"
        return screen.frame([tiles[car] for car in range(cars)], title, followed, boxes[cars:])

    with webm(out, race.info.rate_hz) as add_frame:
        yield lambda: add_frame(frame())
        for still in [frame()] * round(_HOLD_SECONDS * race.info.rate_hz):
            add_frame(still)


def _moment_at(moments: Sequence[Moment], seconds: float) -> Moment:
    return moments[bisect.bisect(moments, seconds, key=lambda moment: moment.seconds) - 1]


def _tile(row: Row, moment: Moment) -> Tile:
    speed = f"{moment.speed:.1f} m/s" if math.isfinite(moment.speed) else ""
    picture = None if moment.jpeg is None else cv2.imdecode(moment.jpeg, cv2.IMREAD_COLOR)
    outline = None if row.trace.car_size is None else np.array([*moment.pose, *row.trace.car_size])
    return Tile(row.name, row.verdict if moment is row.trace.moments[-1] else speed, picture, outline)
