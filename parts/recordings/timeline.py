"""Turns whatever timestamps a recording has into a clock that can be trusted."""

from typing import NamedTuple

import numpy as np

PAUSE = 0.5
"""Seconds without a frame after which the drive counts as interrupted."""
_LONGEST_PAUSE = 3600.0  # anything longer is another day's drive, or a Pi setting its clock
_BELIEVABLE_PERIODS = (1 / 130, 2.0)  # converted tubs are stamped as fast as the converter ran


class Timeline(NamedTuple):
    time: np.ndarray
    first: np.ndarray
    rate_hz: float


def make_timeline(stamps: np.ndarray, indexes: np.ndarray, starts: np.ndarray, nominal_hz: float) -> Timeline:
    """`stamps` are seconds or NaN, `indexes` the records' rising numbers, and `starts` marks known new drives."""
    if len(stamps) == 0:
        return Timeline(np.zeros(0), np.zeros(0, bool), nominal_hz)
    records_apart = np.diff(indexes)
    steps = np.diff(stamps)
    periods = steps / records_apart
    # Each drive is judged by itself: a real one may have been appended to a converted tub.
    for drive in np.split(np.arange(len(steps)), np.flatnonzero(starts[1:])):
        known = periods[drive][np.isfinite(periods[drive]) & ~starts[1:][drive]]
        if len(known) and not _BELIEVABLE_PERIODS[0] <= np.median(known) <= _BELIEVABLE_PERIODS[1]:
            steps[drive] = periods[drive] = np.nan

    measured = periods[(periods > 0) & (periods <= _BELIEVABLE_PERIODS[1]) & ~starts[1:]]
    period = float(np.median(measured)) if len(measured) else 1 / nominal_hz
    if abs(period * nominal_hz - 1) < 0.03:  # stamps are rounded to the millisecond
        period = 1 / nominal_hz

    jumped = (steps < 0) | (steps > _LONGEST_PAUSE)
    steps = np.where((steps > 1e-4) & ~jumped, steps, np.minimum(period * records_apart, _LONGEST_PAUSE))
    paused = jumped | starts[1:] | (steps > max(PAUSE, 3 * period))
    return Timeline(np.concatenate([[0], np.cumsum(steps)]), np.concatenate([[True], paused]), 1 / period)
