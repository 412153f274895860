"""`kiang tub`: look after recordings."""

from pathlib import Path

import click

from kiang.console import PATH, json_option, report

recording_argument = click.argument("path", metavar="REC", type=PATH)
pilot_option = click.option("--pilot", "pilot_name", metavar="P", help="Overlay what this pilot would have done.")


@click.group("tub")
def command() -> None:
    """Check, repair, film and plot recordings.

    REC is a Donkeycar tub (v2 or v1), a Udacity recording, or a folder of images.
    """


@command.command()
@recording_argument
@json_option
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
