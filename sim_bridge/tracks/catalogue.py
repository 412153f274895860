"""Which tracks a name stands for."""

import functools
from pathlib import Path
from typing import get_args

import numpy as np

from sim_bridge.tracks.files import read_track_file
from sim_bridge.tracks.layouts import NAMED_LOOPS, loop, new_road, random_loop
from sim_bridge.tracks.track import Track
from vehicle.errors import KiangError
from vehicle.files import at_home
from vehicle.path import segment_lengths
from vehicle.settings import nearest
from vehicle.world import Purpose

_SHORTEST, _LONGEST = 2, 100_000
RANDOM_LOOPS, ENDLESS_ROAD, TRAFFIC_ROADS = "loops", "road", "traffic"
SAVED_TRACKS = Path("tracks")
"""In the working folder. NAME.csv there is the track NAME."""
LOOPS_IN_A_SET: dict[Purpose, int] = {"drive": 1000, "validate": 200, "practise": 500}


@functools.cache
def loop_of_set(purpose: Purpose, number: int) -> Track:
    """One of the fixed random loops. Those for `drive` are the unseen loops, which no training may use."""
    rng = np.random.default_rng([get_args(Purpose).index(purpose), number])
    any_width = purpose != "drive" and rng.random() < 0.35
    width = rng.uniform(0.5, 2.6) if any_width else rng.uniform(0.6, 1.2)
    track = random_loop(rng, width)
    while purpose == "drive" and np.abs(track.curvature).max() <= 1:  # its tight bend was too short to count
        track = random_loop(rng, width)
    return track


def road_of_set(purpose: Purpose, number: int, length: float) -> Track:
    """One of the fixed random roads, which are wide enough to pass on. Each purpose has its own, as with the loops."""
    rng = np.random.default_rng([get_args(Purpose).index(purpose), number, *TRAFFIC_ROADS.encode()])
    return new_road(rng, rng.uniform(1.0, 1.4), length)


def saved_tracks() -> dict[str, Path]:
    return {path.stem: path for path in sorted(SAVED_TRACKS.glob("[!.]*.csv"))}


def track_path(name: str) -> Path:
    """The file of a saved track, or else `name` itself."""
    saved = {known.lower(): path for known, path in saved_tracks().items()}
    return saved.get(name.lower(), at_home(name))


def find_track(name: str) -> Track:
    """One of our named tracks, a saved one, or a track file."""
    if name.lower() in NAMED_LOOPS:
        return loop(*NAMED_LOOPS[name.lower()])
    file = track_path(name)
    if not file.exists() and file.name == name and not file.suffix:
        names = [*NAMED_LOOPS, RANDOM_LOOPS, ENDLESS_ROAD, TRAFFIC_ROADS, *saved_tracks()]
        if name.lower() in (RANDOM_LOOPS, ENDLESS_ROAD, TRAFFIC_ROADS):
            raise KiangError(f"{name} is many tracks; name one, such as {' or '.join(NAMED_LOOPS)}, or a track file")
        raise KiangError(f"there is no track or file called {name}; {nearest(name, names)}")
    read = read_track_file(file)
    length, width = segment_lengths(read.points, read.closed).sum(), np.median(read.widths)
    if not _SHORTEST * width <= length <= _LONGEST * width:
        raise KiangError(
            f"{file} is {length:,.4g} m long, and a track must be {_SHORTEST} to {_LONGEST:,} times its "
            f"lane's width ({width:.2g} m). Are its units metres, and its points in order?"
        )
    return Track.through(read.points, read.widths, read.closed)
