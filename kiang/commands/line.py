"""`kiang line`: the racing line of a track."""

from pathlib import Path

import click

from kiang.console import PATH, finite, json_option, report
from vehicle.activity import doing

_FOLLOWING_MARGIN = 0.5  # of the half width


@click.command("line")
@click.argument("name", metavar="TRACK")
@click.option("--out", type=PATH, metavar="FILE", help="The plot.  [default: TRACK-line.png, in this folder]")
@click.option("--csv", type=PATH, metavar="FILE", help="Also write its points and speeds.")
@click.option("--pilot", type=PATH, metavar="P", help="Also write an MPC pilot that follows it.")
@click.option("--from", "start", metavar="P", help="The MPC pilot whose gains that one takes.  [default: mpc]")
@click.option(
    "--margin",
    type=click.FloatRange(0, 1000),
    callback=finite,
    metavar="METRES",
    help="From the middle of the car to the lane's edge.  [default: half a wheelbase, or more with --pilot]",
)
@click.option("--config", type=PATH, metavar="FILE", help="The car's measurements.  [default: car.toml, if any]")
@json_option
@doing("Finding the line")
def command(
    name: str,
    out: Path | None,
    csv: Path | None,
    pilot: Path | None,
    start: str | None,
    margin: float | None,
    config: Path | None,
    as_json: bool,
) -> None:
    """Find a track's line of least curvature, and the speeds along it.

    TRACK is a name such as `circuit`, or a track file.
    """
    if start and not pilot:
        raise click.UsageError("--from needs --pilot")

    from kiang.line_files import plot_line, write_line_csv, write_line_pilot
    from kiang.outputs import PLOTS, check_output
    from sim_bridge.tracks.catalogue import find_track, track_path
    from vehicle.car import Car
    from vehicle.config import load_config
    from vehicle.errors import KiangError
    from vehicle.racing_line import racing_line

    name = name.removeprefix("sim:")
    track, car, label = find_track(name), load_config(config).car_over(Car()), Path(name).stem
    out, narrowest = out or Path(f"{label}-line.png"), float(track.half_width.min())
    for path, suffixes in ((out, PLOTS), (csv, [".csv"]), (pilot, [".pilot"])):
        if path:
            check_output(path, suffixes, [track_path(name)])
    if margin is None:
        margin = max(car.wheelbase / 2, _FOLLOWING_MARGIN * narrowest if pilot else 0)
    elif margin > track.half_width.max():
        raise KiangError(f"--margin {margin:g} is more than the lane's half width, {track.half_width.max():.2f} m")

    line = racing_line(track.points, track.half_width, track.closed, car, margin)
    if pilot:
        write_line_pilot(line, max(margin, _FOLLOWING_MARGIN * narrowest), start, pilot)
    if csv:
        write_line_csv(line, csv)
    plot_line(line, track, car, label, out)
    centre = track.length / track.ideal_speed(car.top_speed, car.grip)
    files = [str(path) for path in (out, csv, pilot) if path]
    text = f"The racing line takes {line.lap_time:.2f} s, and the centre line {centre:.2f} s. Wrote {', '.join(files)}."
    report({"lap_time": line.lap_time, "centre_lap_time": centre, "margin": margin, "files": files}, text, as_json)
