"""Films and plots a recording, with the person's commands and a pilot's side by side."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from kiang.outputs import PLOTS, check_output
from kiang.prediction import steering_correlation
from kiang.video import webm
from parts.recordings.recording import Recording
from vehicle.errors import KiangError
from vehicle.files import replacing
from vehicle.progress import tracked
from vehicle.world import STEERING, THROTTLE

_MOVIE_WIDTH = 320  # twice a tub's pictures; encoding time grows with the area
_PANEL_ROW = 18
_FULL_LOCK = math.radians(50)
_WHITE, _GREY = (235, 235, 235), (90, 90, 90)
_MOST_PAUSES_MARKED = 100


class _Driver(NamedTuple):
    name: str
    colour: tuple[int, int, int]
    commands: np.ndarray


def write_movie(
    recording: Recording,
    predicted: np.ndarray | None,
    frames: range,
    out: Path,
    paint: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> None:
    """Each driver's command is a line that leans with the steering and grows with the throttle, and two gauges."""
    drivers = _drivers(recording, predicted)
    rows, columns = recording.frame(frames[0]).shape[:2]
    height = 2 * max(round(_MOVIE_WIDTH * min(rows / columns, 2) / 2), 1)
    seconds = recording.driving_time
    with webm(out, recording.rate_hz) as add_frame:
        for i in tracked("Filming", frames):
            picture = np.zeros((height + _PANEL_ROW * (len(drivers) + 1), _MOVIE_WIDTH, 3), np.uint8)
            camera, panel = picture[:height], picture[height:]
            camera[:] = cv2.resize(paint(recording.frame(i)), (_MOVIE_WIDTH, height))
            _write(panel, f"{seconds[i]:.1f} s  #{recording.indexes[i]}  {recording.modes[i]}", 6, 0, _WHITE)
            for row, driver in enumerate(drivers, 1):
                if np.isfinite(driver.commands[i]).all():
                    command = np.clip(driver.commands[i], -1, 1).tolist()
                    _draw_pointer(camera, command, driver.colour)
                    _draw_gauges(panel, row, driver, command)
            add_frame(picture)


def write_plot(recording: Recording, predicted: np.ndarray | None, frames: range, out: Path) -> None:
    """Steering and throttle against driving time, each with its histogram."""
    from matplotlib.figure import Figure

    check_output(out, PLOTS)
    if out.resolve().parent == recording.image_folder.resolve():
        raise KiangError(f"{out} would be among the recording's own images; name another place with --out")
    drivers = _drivers(recording, predicted)
    if not drivers:
        raise KiangError(f"{recording.path} has no commands to plot; add --pilot to plot a pilot's")
    part = slice(frames.start, frames.stop)
    seconds = recording.driving_time[part]
    pauses = seconds[1:][recording.first[part][1:]]

    figure = Figure(figsize=(14, 6), layout="constrained")
    axes = figure.subplots(2, 2, sharex="col", sharey="row", width_ratios=(6, 1))
    for column, label in ((STEERING, "steering (right is up)"), (THROTTLE, "throttle")):
        trace, histogram = axes[column]
        for driver in drivers:
            values, colour = driver.commands[part, column], np.divide(driver.colour, 290)
            layer = 2 if driver.name == "wheels" else 3  # it mostly repeats another's line
            trace.plot(seconds, values, color=colour, linewidth=0.9, label=driver.name, zorder=layer)
            known = values[np.isfinite(values)].clip(-1, 1)
            histogram.hist(known, np.linspace(-1.025, 1.025, 42), color=colour, alpha=0.6, orientation="horizontal")
        if 0 < len(pauses) <= _MOST_PAUSES_MARKED:
            trace.vlines(pauses, -1.1, 1.1, "grey", ":", linewidth=0.8, label="pause")
        trace.set(ylabel=label, ylim=(-1.1, 1.1), xmargin=0)
        trace.grid(alpha=0.25)
    axes[1, 0].set_xlabel("seconds of driving")
    axes[1, 1].set_xlabel("frames")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=4, frameon=False)
    title = f"{recording.path.resolve().name}: {len(frames)} frames"
    if predicted is not None and (correlation := steering_correlation(predicted, recording, part)) is not None:
        title += f", steering correlation {correlation:.2f}"
    axes[0, 0].set_title(title, loc="left", parse_math=False)
    with replacing(out) as temporary:
        figure.savefig(temporary, dpi=110)


def _drivers(recording: Recording, predicted: np.ndarray | None) -> list[_Driver]:
    drivers = [_Driver("person", (70, 210, 110), recording.commands)]
    if not np.allclose(recording.applied, recording.commands, atol=1e-3, equal_nan=True):
        drivers.append(_Driver("wheels", (90, 170, 255), recording.applied))
    if predicted is not None:
        drivers.append(_Driver("pilot", (255, 140, 40), predicted))
    return [driver for driver in drivers if np.isfinite(driver.commands).any()]


def _draw_pointer(camera: np.ndarray, command: list[float], colour: tuple[int, int, int]) -> None:
    steering, throttle = command
    height, width = camera.shape[:2]
    length, angle = height * (0.15 + 0.4 * max(throttle, 0)), steering * _FULL_LOCK
    tip = (round(width / 2 + length * math.sin(angle)), round(height - length * math.cos(angle)))
    for shade, thickness in (((0, 0, 0), 4), (colour, 2)):
        cv2.line(camera, (width // 2, height), tip, shade, thickness, cv2.LINE_AA)


def _draw_gauges(panel: np.ndarray, row: int, driver: _Driver, command: list[float]) -> None:
    _write(panel, driver.name, 6, row, driver.colour)
    top, bottom, reach = row * _PANEL_ROW + 4, row * _PANEL_ROW + 12, 40
    for label, left, value in zip(("steer", "throttle"), (56, 178), command, strict=True):
        centre = left + 6 * len(label) + reach + 6
        _write(panel, label, left, row, _WHITE)
        cv2.rectangle(panel, (centre - reach, top), (centre + reach, bottom), _GREY)
        cv2.rectangle(panel, (centre, top), (centre + round(reach * value), bottom), driver.colour, cv2.FILLED)


def _write(panel: np.ndarray, text: str, left: int, row: int, colour: tuple[int, int, int]) -> None:
    cv2.putText(panel, text, (left, row * _PANEL_ROW + 13), cv2.FONT_HERSHEY_SIMPLEX, 0.38, colour, 1, cv2.LINE_AA)
