"""A person's recorded drive, scored as a pilot's would be."""

from typing import Any, NamedTuple

import numpy as np

from kiang.scoring.witness import Moment, Trace, compressed
from parts.recordings.recording import Recording
from vehicle.errors import KiangError
from vehicle.world import STEERING


class _Attempt(NamedTuple):
    frames: range
    lap_time: float | None
    """None if it ended off the track."""


def score_recording(recording: Recording) -> dict[str, Any]:
    """Each attempt at a lap is an episode. Laps and crashes are only in recordings that Kiang made in a simulator."""
    by_hand = recording.by_hand
    if not by_hand.any():
        raise KiangError(f"nobody steered by hand in {recording.path}; record with `kiang drive --record DIR`")
    attempts = _attempts(recording)
    clean = [attempt for attempt in attempts if attempt.lap_time is not None]
    speeds = np.concatenate([recording.speed[attempt.frames] for attempt in clean] or [recording.speed[by_hand]])
    changes = np.abs(np.diff(recording.commands[:, STEERING]))[by_hand[1:] & by_hand[:-1] & ~recording.first[1:]]
    return {
        "episodes": len(attempts),
        "clean": len(clean) if attempts else None,
        "failed": len(attempts) - len(clean) if attempts else None,
        "lap_times": [attempt.lap_time for attempt in clean],
        "mean_speed": _mean(speeds),
        "mean_return": None,
        "mean_abs_steering_change": _mean(changes),
    }


def best_lap(recording: Recording, filming: bool) -> Trace:
    """Empty if there is no clean lap."""
    clean = [(attempt.lap_time, attempt.frames) for attempt in _attempts(recording) if attempt.lap_time is not None]
    frames = min(clean, key=lambda lap: lap[0])[1] if clean else range(0)
    times, trace = recording.time, Trace(rate_hz=recording.rate_hz)
    for i in frames:
        jpeg = compressed(recording.frame(i)) if filming else None
        seconds = float(times[i] - times[frames.start])
        trace.moments.append(Moment(seconds, float(recording.speed[i]), np.nan, (np.nan,) * 3, jpeg))
    return trace


def _attempts(recording: Recording) -> list[_Attempt]:
    """Those that the person drove from beginning to end. A lap that a pilot had a hand in is not theirs."""
    departures, by_hand = np.nan_to_num(recording.departures).astype(int), recording.by_hand
    attempts, start = [], 0
    for end in np.flatnonzero((departures > 0) | (recording.lap_times > 0)).tolist():
        frames, start = range(start, end + 1), end + 1
        if by_hand[frames].all():
            lap = _Attempt(frames, round(float(recording.lap_times[end]), 3))
            attempts += [_Attempt(frames, None)] * departures[end] or [lap]
    return attempts


def _mean(values: np.ndarray) -> float | None:
    known = values[np.isfinite(values)]
    return float(known.mean()) if len(known) else None
