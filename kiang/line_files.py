"""A racing line as a plot, as a table, and as a pilot that follows it."""

from pathlib import Path

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from controllers.tracking.known_line import KnownLine
from controllers.tracking.mpc import MpcPilot
from kiang.controller_tuning import controller
from kiang.scoring.plots import plot_track
from sim_bridge.tracks.track import Track
from vehicle import path
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.files import replacing
from vehicle.racing_line import RacingLine


def plot_line(line: RacingLine, track: Track, car: Car, name: str, out: Path) -> None:
    figure = Figure(figsize=(10, 9), layout="constrained")
    above, below = figure.subplots(2, 1, height_ratios=(3, 1))
    plot_track(track, above)
    points = np.vstack([line.points, line.points[:1]]) if line.closed else line.points
    pieces = list(np.stack([points[:-1], points[1:]], axis=1))
    coloured = LineCollection(pieces, array=line.speeds[: len(pieces)], cmap="viridis", linewidth=2.2, capstyle="round")
    coloured.set_clim(0.9 * line.speeds.min(), line.speeds.max())
    figure.colorbar(above.add_collection(coloured), label="m/s", shrink=0.7)
    above.plot(*points[0], "ko", markersize=5)
    above.set(aspect="equal", adjustable="datalim", xlabel="metres")
    above.set_title(f"{name}: {line.lap_time:.2f} s, from the dot", loc="left", parse_math=False)

    centre = path.speed_profile(track.curvature, track.spacing, track.closed, car.top_speed, car.grip)
    for speeds, label, colour in ((centre, "centre line", "darkgrey"), (line.speeds, "racing line", "teal")):
        below.plot(np.linspace(0, 100, len(speeds)), speeds, label=label, color=colour)
    below.set(xlabel="per cent of the lap", ylabel="m/s", xlim=(0, 100), ylim=(0, 1.1 * line.speeds.max()))
    below.legend(frameon=False, loc="lower right", ncols=2)
    for axes in (above, below):
        axes.spines[["top", "right"]].set_visible(False)
    with replacing(out) as temporary:
        figure.savefig(temporary, dpi=110)


def write_line_csv(line: RacingLine, out: Path) -> None:
    table = np.column_stack([line.points, line.offsets, line.curvature, line.speeds])
    with replacing(out) as temporary:
        np.savetxt(temporary, table, "%.4f", ",", header="x_m,y_m,offset_m,curvature_per_m,speed_mps", comments="")


def write_line_pilot(line: RacingLine, room: float, start: str | None, out: Path) -> None:
    pilot = controller("mpc", start=start)
    assert isinstance(pilot, MpcPilot)
    if pilot.settings.lane == "camera":
        raise KiangError(f"{start} drives by the camera alone, and following a line needs the car's position")
    pilot.line = KnownLine.of(line, room)
    pilot.save(out)
