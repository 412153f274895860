"""`kiang tub`: look after recordings."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from kiang.console import PATH, finite, json_option, report
from vehicle.activity import doing
from vehicle.errors import KiangError

if TYPE_CHECKING:
    import numpy as np

    from parts.recordings.recording import Recording

recording_argument = click.argument("path", metavar="REC", type=PATH)
records_argument = click.argument("records", metavar="FIRST LAST", type=click.IntRange(0), nargs=2)
pilot_option = click.option("--pilot", "pilot_name", metavar="P", help="Overlay what this pilot would have done.")
start_option = click.option(
    "--start", type=click.FloatRange(0), callback=finite, default=0, help="Seconds of driving to skip."
)
seconds_option = click.option(
    "--seconds", type=click.FloatRange(0), callback=finite, help="How much to show.  [default: the rest]"
)


@click.group("tub")
def command() -> None:
    """Check, repair, trim, film and plot recordings.

    REC is a Donkeycar tub (v2 or v1), a Udacity recording, or a folder of images.
    """


@command.command()
@recording_argument
@json_option
@doing("Checking")
def check(path: Path, as_json: bool) -> None:
    """Count the usable, deleted and damaged records."""
    from parts.recordings.reader import read_recording
    from parts.recordings.tubs import V1, V2

    recording = read_recording(path)
    result = {
        "usable": len(recording),
        "deleted": recording.deleted,
        "damaged": recording.damaged,
        "damaged_images": recording.damaged_images,
        "kind": recording.kind,
        "rate_hz": round(recording.rate_hz, 2),
        "seconds": round(float(recording.driving_time[-1]) + 1 / recording.rate_hz, 2) if len(recording) else 0,
        "pauses": int(recording.first[1:].sum()),
        "notes": recording.notes,
    }
    lines = [
        f"{path}: {recording.kind}",
        "  usable   {usable:>7}  ({seconds:.0f} s at {rate_hz:.3g} Hz; pauses: {pauses})".format_map(result),
        f"  deleted  {recording.deleted:>7}",
        f"  damaged  {recording.damaged:>7}",
        *(f"Note: {note}." for note in recording.notes),
    ]
    if recording.damaged:
        lost, images = recording.damaged - recording.damaged_images, recording.damaged_images
        lines[3] += f"  (lost or unreadable records: {lost}; missing or broken images: {images})"
        if len(recording) and recording.kind in (V1, V2):
            lines.append("Kiang skips damaged records. For Donkeycar, `kiang tub repair` makes a clean copy.")
    report(result, "\n".join(lines), as_json)


@command.command()
@recording_argument
@click.option("--out", type=PATH, help="A new folder for the copy.  [default: REC_repaired]")
@json_option
@doing("Repairing")
def repair(path: Path, out: Path | None, as_json: bool) -> None:
    """Copy a tub's usable records to a clean tub v2. The original is not changed."""
    from parts.recordings.reader import open_recording
    from parts.recordings.repair import repair_tub

    recording = open_recording(path)
    original = recording.path.resolve()
    out = out or original.with_name(f"{original.name}_repaired")
    repair_tub(recording, out)
    result = {"out": str(out), "usable": len(recording), "deleted": recording.deleted, "damaged": recording.damaged}
    text = "Copied {usable} records to {out}, leaving out {deleted} deleted and {damaged} damaged."
    report(result, text.format_map(result), as_json)


@command.command()
@recording_argument
@records_argument
def delete(path: Path, records: tuple[int, int]) -> None:
    """Mark a tub's records, from number FIRST to LAST, as deleted. They stay on the disk."""
    click.echo(f"Deleted {_mark(path, *records, deleted=True)} records; `kiang tub restore` brings them back.")


@command.command()
@recording_argument
@records_argument
def restore(path: Path, records: tuple[int, int]) -> None:
    """Bring back a tub's deleted records, from number FIRST to LAST."""
    click.echo(f"Restored {_mark(path, *records, deleted=False)} records.")


@doing("Marking")
def _mark(path: Path, first: int, last: int, deleted: bool) -> int:
    from parts.recordings.deletions import mark_records
    from parts.recordings.reader import read_recording

    recording = read_recording(path, with_deleted=True)
    if not (numbers := [number for number in recording.indexes.tolist() if first <= number <= last]):
        raise KiangError(f"{path} has no record numbered from {first} to {last}")
    return mark_records(recording.path, numbers, deleted)


@command.command()
@recording_argument
@pilot_option
@start_option
@seconds_option
@click.option("--out", type=PATH, help="The WebM file.  [default: REC.webm, in this folder]")
@doing("Filming")
def movie(path: Path, pilot_name: str | None, start: float, seconds: float | None, out: Path | None) -> None:
    """Make a video that plays in a browser, with the commands drawn on it."""
    from kiang.recording_pictures import write_movie

    out = out or Path(f"{path.resolve().name}.webm")
    write_movie(*excerpt(path, pilot_name, start, seconds), out)
    click.echo(f"Wrote {out}")


@command.command()
@recording_argument
@pilot_option
@start_option
@seconds_option
@click.option("--out", type=PATH, help="A PNG, SVG or PDF file.  [default: REC.png, in this folder]")
@doing("Plotting")
def plot(path: Path, pilot_name: str | None, start: float, seconds: float | None, out: Path | None) -> None:
    """Plot steering and throttle over time, with their histograms."""
    from kiang.recording_pictures import write_plot

    out = out or Path(f"{path.resolve().name}.png")
    write_plot(*excerpt(path, pilot_name, start, seconds), out)
    click.echo(f"Wrote {out}")


def excerpt(
    path: Path, pilot_name: str | None, start: float, seconds: float | None
) -> "tuple[Recording, np.ndarray | None, range]":
    """The recording, the pilot's commands up to the last of the frames to show, and those frames."""
    from parts.recordings.reader import open_recording

    recording = open_recording(path)
    time = recording.driving_time + 1e-6
    frames = range(time.searchsorted(start), len(time) if seconds is None else time.searchsorted(start + seconds))
    if not frames:
        raise KiangError(f"--start and --seconds leave nothing to show; {path} has {time[-1]:.1f} s of driving")
    if pilot_name is None:
        return recording, None, frames

    from kiang.pilots import load_pilot
    from kiang.prediction import predict

    return recording, predict(load_pilot(pilot_name), recording, frames.stop), frames
