"""`kiang predict`: what a pilot would have done in a recording."""

from pathlib import Path

import click

from kiang.console import PATH, json_option, report
from vehicle.activity import doing


@click.command("predict")
@click.argument("pilot_name", metavar="P")
@click.argument("path", metavar="REC", type=PATH)
@json_option
@doing("Predicting")
def command(pilot_name: str, path: Path, as_json: bool) -> None:
    """Play pilot P over a recording, open loop.

    The pilot gets the frames and its own past outputs, never the recorded commands.
    """
    import numpy as np

    from kiang.pilots import load_pilot
    from kiang.prediction import predict, steering_correlation
    from parts.recordings.reader import open_recording
    from vehicle.errors import KiangError

    pilot = load_pilot(pilot_name)
    recording = open_recording(path)
    commands = predict(pilot, recording)
    if not np.isfinite(commands).all():
        raise KiangError(f"{pilot_name} gave a command that is not a number; train it again")
    overall = steering_correlation(commands, recording)
    last_fifth = steering_correlation(commands, recording, slice(len(recording) * 4 // 5, None))
    steering, throttle = commands.T.astype(float).round(6).tolist()
    result = {
        "steering": steering,
        "throttle": throttle,
        "frames": recording.names,
        "correlation": overall,
        "correlation_last_fifth": last_fifth,
    }

    lines = [f"{pilot_name} over {len(recording)} frames of {path}", f"{'':17}{'mean':>7}{'min':>7}{'max':>7}"]
    for who, pairs in (("pilot", commands), ("person", recording.commands[recording.by_hand])):
        for name, values in zip(("steering", "throttle"), pairs.T, strict=True):
            if len(known := values[np.isfinite(values)]):
                lines.append(f"{who + ' ' + name:17}{known.mean():7.2f}{known.min():7.2f}{known.max():7.2f}")
    if overall is None:
        lines.append("No correlation to report: it needs frames steered by hand, and both drivers to turn.")
    else:
        ending = "" if last_fifth is None else f" ({last_fifth:.2f} over the last fifth)"
        lines.append(f"Correlation with the person's steering: {overall:.2f}{ending}")
    report(result, "\n".join(lines), as_json)
