"""`kiang preview`: see what a pilot makes of your track."""

from pathlib import Path

import click

from kiang.commands.tub import excerpt, recording_argument, seconds_option, start_option
from kiang.console import PATH, json_option, report
from vehicle.activity import doing


@click.command("preview")
@recording_argument
@click.option("--pilot", "pilot_name", default="pretrained", metavar="P")
@start_option
@seconds_option
@click.option("--out", type=PATH, help="The WebM file.  [default: REC_preview.webm, in this folder]")
@json_option
@doing("Previewing")
def command(path: Path, pilot_name: str, start: float, seconds: float | None, out: Path | None, as_json: bool) -> None:
    """Film the lane that a pilot sees in a recording, and list where it is unsure."""
    from kiang.pilots import load_pilot
    from kiang.preview import describe, preview

    pilot = load_pilot(pilot_name)
    recording, _, frames = excerpt(path, None, start, seconds)
    result = preview(pilot, recording, frames, out or Path(f"{path.resolve().name}_preview.webm"))
    report(result, describe(result), as_json)
