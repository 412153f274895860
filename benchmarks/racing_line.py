"""Our racing line against the published one on each F1TENTH circuit, at the margin that the published line keeps.

KIANG_EVIDENCE=FOLDER python -m benchmarks.racing_line
"""

import os
import time
from pathlib import Path

import numpy as np

from sim_bridge.tracks.catalogue import find_track
from vehicle import path
from vehicle.car import Car
from vehicle.racing_line import racing_line


def bending(points: np.ndarray) -> float:
    """The integral of curvature squared round a loop."""
    curvature = path.heading_and_curvature(points, closed=True)[1]
    return float(np.sum(curvature**2 * path.segment_lengths(points, closed=True)))


def furthest(points: np.ndarray, centre: np.ndarray) -> float:
    """The greatest distance of any point from the closed polyline `centre`."""
    corners = centre @ [1, 1j]
    sides = np.roll(corners, -1) - corners
    local = ((points @ [1, 1j])[:, None] - corners) / sides
    return float((np.abs(local - local.real.clip(0, 1)) * np.abs(sides)).min(axis=1).max())


def compare(centre_file: Path) -> dict[str, float]:
    track = find_track(str(centre_file))
    published = np.loadtxt(str(centre_file).replace("centerline", "raceline"), delimiter=";")[:-1, 1:3]
    half_width = float(track.half_width.min())
    margin = half_width - furthest(published, track.points)
    started = time.perf_counter()
    line = racing_line(track.points, track.half_width, track.closed, Car(), margin)
    return {
        "seconds": time.perf_counter() - started,
        "margin": margin,
        "our_margin": half_width - furthest(line.points, track.points),
        "ratio": bending(line.points) / bending(published),
    }


def main() -> None:
    for file in sorted(Path(os.environ["KIANG_EVIDENCE"], "data/tracks/f1tenth").glob("*_centerline.csv")):
        figures = "margin {our_margin:.3f} m against {margin:.3f}, {ratio:.3f}x its squared curvature, {seconds:.2f} s"
        print(f"{file.name.split('_')[0]:14}", figures.format_map(compare(file)))


if __name__ == "__main__":
    main()
