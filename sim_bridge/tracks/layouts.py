"""Tracks laid out from straights and arcs: random loops, the endless road, and the named ones."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sim_bridge.tracks.track import POINTS_PER_WIDTH, Track
from vehicle import path

_TIGHTEST_RADIUS = 0.6  # a hobby car's turning circle, with a little to spare
_SHORTEST_STRAIGHT = 0.1


class Bend(NamedTuple):
    """A straight, and the arc that follows it."""

    straight: float
    radius: float
    turn_deg: float
    """Left is positive."""


def loop(bends: Sequence[Bend], width: float) -> Track:
    """The closed track of bends that turn 360 degrees in all. The straights stretch so that its ends meet."""
    closed = _close(np.array(bends, float))
    if closed is None:
        raise ValueError("these bends cannot be closed into a loop")
    return Track(_trace(closed, width / POINTS_PER_WIDTH)[:-1], width, closed=True)


def random_loop(rng: np.random.Generator, width: float) -> Track:
    """A loop of straights, corners, hairpins and chicanes, in either direction, with a radius under 1 m somewhere."""
    while True:
        bends = _random_bends(rng, width)
        if bends is None or bends[:, 1].min() >= 0.95 or (closed := _close(bends)) is None:
            continue
        if _keeps_apart(_trace(closed, width / 2)[:-1], width):
            closed[:, 2] *= rng.choice([-1, 1])
            return loop([Bend(*row) for row in closed], width)


def new_road(rng: np.random.Generator, width: float, length: float) -> Track:
    return extend_road(rng, np.array([[-1.0, 0], [0, 0]]), width, length)


def extend_road(rng: np.random.Generator, kept: np.ndarray, width: float, length: float) -> Track:
    """The points `kept` and `length` more metres of road. It heads broadly along x, so it never meets itself."""
    step = kept[-1] - kept[-2]
    start = heading = math.degrees(math.atan2(step[1], step[0]))
    bends: list[Bend] = []
    while length > 0:
        turn = rng.uniform(-75, 75) - heading
        bends.append(Bend(rng.uniform(0.3, 4), rng.uniform(max(width, 0.8), 4), turn))
        heading += turn
        length -= bends[-1].straight + bends[-1].radius * abs(math.radians(turn))
    spacing = width / POINTS_PER_WIDTH
    added = _trace(np.array(bends), spacing, math.radians(start)) + kept[-1]
    return Track(path.resample(np.vstack([kept, added[1:]]), False, spacing), width, closed=False)


def _random_bends(rng: np.random.Generator, width: float) -> np.ndarray | None:
    """Rows of `Bend` that turn 360 degrees to the left, or None if this draw cannot."""
    size = max(1.0, width)
    tightest = max(_TIGHTEST_RADIUS, 0.35 * width)
    rows, plain = [], []
    for feature in rng.random(rng.integers(4, 9)):
        straight = size * rng.uniform(0.4, 4.0)
        side = 1 if rng.random() < 0.7 else -1
        if feature < 0.22:  # hairpin
            rows.append((straight, max(tightest, 0.6 * width) * rng.uniform(1, 1.7), side * rng.uniform(150, 190)))
        elif feature < 0.42:  # chicane
            radius, turn = tightest * rng.uniform(1.1, 2.2), rng.choice([-1, 1]) * rng.uniform(30, 75)
            rows += [(straight, radius, turn), (rng.uniform(_SHORTEST_STRAIGHT, 0.5), radius, -turn)]
        else:
            plain.append(len(rows))
            rows.append((straight, tightest * 5 ** rng.random(), side * rng.uniform(30, 120)))
    bends = np.array(rows)
    bends[plain, 2] += (360 - bends[:, 2].sum()) / max(len(plain), 1)
    return bends if plain and np.abs(bends[plain, 2]).max() < 150 else None


def _close(bends: np.ndarray) -> np.ndarray | None:
    """Where a loop ends is linear in its straights, so change them by the least that brings it back to the start."""
    straights, radii, turns = bends[:, 0], bends[:, 1], np.radians(bends[:, 2])
    after = np.exp(1j * np.cumsum(turns))
    before = np.concatenate([[1], after[:-1]])
    gap = np.sum(straights * before - 1j * np.sign(turns) * radii * (after - before))
    directions = np.array([before.real, before.imag]) * straights
    stretched = straights * (1 - np.linalg.lstsq(directions, np.array([gap.real, gap.imag]), rcond=1e-9)[0])
    left_over = abs(gap + np.sum((stretched - straights) * before))
    if left_over > 1e-6 or stretched.min() < _SHORTEST_STRAIGHT or np.max(stretched / straights) > 2.5:
        return None
    return np.column_stack([stretched, bends[:, 1:]])


def _trace(bends: np.ndarray, spacing: float, heading: float = 0.0) -> np.ndarray:
    """Evenly spaced points along the bends, from the origin, with both ends."""
    turns = np.radians(bends[:, 2])
    along = np.cumsum([0, *np.column_stack([bends[:, 0], bends[:, 1] * np.abs(turns)]).ravel()])
    headings = np.cumsum([heading, *np.column_stack([0 * turns, turns]).ravel()])
    count = round(along[-1] / spacing)
    step = along[-1] / count
    steps = step * np.exp(1j * np.interp((np.arange(count) + 0.5) * step, along, headings))
    points = np.concatenate([[0], np.cumsum(steps)])
    return np.column_stack([points.real, points.imag])


def _keeps_apart(points: np.ndarray, width: float) -> bool:
    """Whether parts of the loop that are far apart along it leave floor between their lanes."""
    plane, index = points @ [1, 1j], np.arange(len(points))
    apart = np.abs(index[:, None] - index)
    far_along = np.minimum(apart, len(points) - apart) > 5
    return bool(np.abs(plane[:, None] - plane)[far_along].min() > 1.25 * width)


# name: (bends, lane width)
NAMED_LOOPS: dict[str, tuple[list[Bend], float]] = {
    "oval": ([Bend(4, 1.4, 180), Bend(4, 1.4, 180)], 1.0),
    "kidney": (
        [Bend(5, 1.1, 180), Bend(0.4, 1.0, 45), Bend(0.4, 1.2, -90), Bend(0.4, 1.0, 45), Bend(0.4, 1.1, 180)],
        0.8,
    ),
    "hairpins": (
        [Bend(6, 0.8, 180), Bend(3, 0.75, -180), Bend(3, 0.8, 180), Bend(6, 1.2, 90), Bend(2.3, 1.2, 90)],
        0.8,
    ),
    "circuit": (
        [
            *[Bend(12, 2.0, -90), Bend(1.5, 0.9, 50), Bend(0.3, 0.9, -50), Bend(2, 0.9, -160), Bend(2.5, 1.5, 110)],
            *[Bend(1, 3.0, -40), Bend(5, 1.2, -100), Bend(4, 2.5, -80)],
        ],
        1.1,
    ),
}
