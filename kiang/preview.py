"""Shows what a pilot would make of a track, from a recording of it, before the car ever moves."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from kiang.prediction import predictions, steering_correlation
from kiang.recording_pictures import write_movie
from parts.lane_overlay import LOST, SURE, UNSURE, aiming_advice, overlay, verdict
from parts.recordings.recording import Recording
from srl.encoder import encoder_of
from vehicle.errors import KiangError
from vehicle.pilot import Pilot

_SHORTEST_STRETCH = 0.5
_STRETCHES_LISTED = 8


def preview(pilot: Pilot, recording: Recording, frames: range, out: Path) -> dict[str, Any]:
    """Film `frames` with the lane drawn on them, and return where the pilot was unsure."""
    encoder = encoder_of(pilot)
    if encoder is None or not encoder.shape.lane_size:
        raise KiangError("this pilot's encoder learned no lane; `kiang tub movie --pilot` shows its steering")
    commands, percepts = np.zeros((len(recording), 2), np.float32), []
    for i, (command, percept) in enumerate(predictions(pilot, recording, frames.stop)):
        commands[i] = command
        if percept and i in frames:
            percepts.append(replace(percept, frame=np.empty(0)))  # a long recording's pictures would fill the memory
    words, unfilmed = [verdict(percept).word for percept in percepts], iter(percepts)
    horizons = [float(seen.horizon[0]) for seen in percepts if seen.horizon is not None and verdict(seen) is not LOST]

    def with_lane(frame: np.ndarray) -> np.ndarray:
        percept = next(unfilmed)
        _, road = encoder.decode(percept.latent)
        assert road is not None
        return overlay(frame, recording.camera, encoder.shape.view, percept, road[0])

    write_movie(recording, commands, frames, out, with_lane)
    part = slice(frames.start, frames.stop)
    return {
        "video": str(out),
        **{judged.word: words.count(judged.word) / len(words) for judged in (SURE, UNSURE, LOST)},
        "doubtful_seconds": _stretches(np.array(words) != SURE.word, recording.driving_time[part]),
        "advice": aiming_advice(float(np.median(horizons)), encoder.shape.view.aspect) if horizons else None,
        "steering_correlation": steering_correlation(commands, recording, part),
    }


def describe(result: dict[str, Any]) -> str:
    lines = [
        "Sure of the lane in {sure:.0%} of the frames, unsure in {unsure:.0%}, lost in {lost:.0%}.".format_map(result)
    ]
    if stretches := result["doubtful_seconds"]:
        longest = sorted(sorted(stretches, key=lambda stretch: stretch[0] - stretch[1])[:_STRETCHES_LISTED])
        lines.append("Look at " + ", ".join(f"{start:.1f}-{end:.1f} s" for start, end in longest) + ".")
    if result["advice"]:
        lines.append(f"The horizon is not where it drives best: {result['advice']}.")
    if result["steering_correlation"] is not None:
        lines.append(f"Its steering and the person's correlate by {result['steering_correlation']:.2f}.")
    return "\n".join([*lines, f"Wrote {result['video']}"])


def _stretches(marked: np.ndarray, seconds: np.ndarray) -> list[tuple[float, float]]:
    edges = np.flatnonzero(np.diff(np.concatenate([[0], marked, [0]]))).reshape(-1, 2)
    spans = seconds[edges - [0, 1]].round(2).tolist()
    return [(start, end) for start, end in spans if end - start >= _SHORTEST_STRETCH]
