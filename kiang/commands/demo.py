"""`kiang demo`: the main job, from nothing."""

from pathlib import Path

import click

from kiang.console import PATH, effort_option, json_option, report, seed_option
from vehicle.activity import doing


@click.command("demo")
@click.option("--out", type=PATH, default="demo", help="Folder for the pilot, the video and the logs.")
@effort_option
@seed_option
@json_option
@doing("Running the demo")
def command(out: Path, effort: float, seed: int, as_json: bool) -> None:
    """Train a camera pilot from nothing, and film its laps."""
    with doing("Loading PyTorch and the simulator"):
        from kiang.demo import run_demo

    result = run_demo(out, seed, effort)
    metres = result["track_metres"]
    lines = [f"Lap {n}: {lap:.2f} s ({metres / lap:.2f} m/s)" for n, lap in enumerate(result["lap_times"], 1)]
    if result["left_the_lane"]:
        lines.append(f"It left the lane on lap {len(lines) + 1}. More --effort makes a steadier pilot.")
    elif not lines:
        lines.append("It finished no lap. More --effort makes a better pilot.")
    lines += [
        f"Video: {Path(result['video']).resolve().as_uri()}",
        f"Pilot: {result['pilot']}, made and driven in {result['seconds']:.0f} s. Score it with `kiang eval`.",
    ]
    report(result, "\n".join(lines), as_json)
