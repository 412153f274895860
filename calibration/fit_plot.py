"""Plots a fit against its data. It draws with OpenCV, because the car has no Matplotlib."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from calibration.drive_log import DriveLog
from calibration.dynamics import Curve
from vehicle.files import write_file
from vehicle.world import STEERING, THROTTLE

_WIDTH, _PANEL, _LEFT, _RIGHT, _TOP, _BOTTOM = 1400, 250, 60, 20, 34, 26
_INK, _GRID, _BLUE, _ORANGE = (40, 40, 40), (228, 228, 228), (190, 110, 30), (20, 120, 240)  # BGR
_SUBPIXEL_BITS = 4
_LONGEST_SHOWN = 60.0


def write_fit_plot(path: Path, log: DriveLog, curves: Sequence[Curve]) -> None:
    """A PNG of the commands and each curve, over the first minute of driving."""
    steps = np.diff(log.time)
    seconds = np.cumsum(np.where(log.first[1:], np.median(steps), steps))
    shown = seconds <= _LONGEST_SHOWN
    commands = log.commands[:-1]
    panels = [_Panel("Commands", seconds[shown], commands[shown])]
    panels[0].line("steering", commands[shown, STEERING], _BLUE)
    panels[0].line("throttle", commands[shown, THROTTLE], _ORANGE)
    for title, measured, fitted in curves:
        panels.append(_Panel(title, seconds[shown], np.concatenate([measured[shown], fitted[shown]])))
        panels[-1].dots("measured", measured[shown], _BLUE)
        panels[-1].line("fitted", fitted[shown], _ORANGE)
    write_file(path, cv2.imencode(".png", np.vstack([panel.picture for panel in panels]))[1].tobytes())


class _Panel:
    def __init__(self, title: str, seconds: np.ndarray, extent: np.ndarray) -> None:
        self.picture = np.full((_PANEL, _WIDTH, 3), 255, np.uint8)
        low, high = np.percentile(np.append(extent[np.isfinite(extent)], 0), [0.2, 99.8])
        margin = 0.06 * (high - low) + 0.01
        self._seconds, self._range, self._legend = seconds, (min(low, 0) - margin, high + margin), 300
        self._write(title, _LEFT, 22, _INK, 0.55)
        for value in _ticks(*self._range, most=6):
            row = round(float(self._rows(value)))
            cv2.line(self.picture, (_LEFT, row), (_WIDTH - _RIGHT, row), _GRID)
            self._write(f"{value:g}", 14, row + 4, _INK)
        for second in _ticks(0, seconds[-1], most=16):
            column = round(float(self._columns(second)))
            cv2.line(self.picture, (column, _TOP), (column, _PANEL - _BOTTOM), _GRID)
            self._write(f"{second:g} s", column - 12, _PANEL - 9, _INK)

    def line(self, label: str, values: np.ndarray, colour: tuple[int, int, int]) -> None:
        known = np.isfinite(values)
        stretches = np.split(self._points(values)[known], np.flatnonzero(np.diff(np.flatnonzero(known)) > 1) + 1)
        cv2.polylines(self.picture, stretches, False, colour, 1, cv2.LINE_AA, _SUBPIXEL_BITS)
        self._name(label, colour)

    def dots(self, label: str, values: np.ndarray, colour: tuple[int, int, int]) -> None:
        for point in self._points(values)[np.isfinite(values)].tolist():
            cv2.circle(self.picture, point, 26, colour, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)
        self._name(label, colour)

    def _points(self, values: np.ndarray) -> np.ndarray:
        points = np.column_stack([self._columns(self._seconds), self._rows(np.nan_to_num(values))])
        return np.rint(points * 2**_SUBPIXEL_BITS).astype(np.int32)

    def _columns(self, seconds: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(seconds, (0, self._seconds[-1]), (_LEFT, _WIDTH - _RIGHT)))

    def _rows(self, values: np.ndarray | float) -> np.ndarray:
        return np.asarray(np.interp(values, self._range, (_PANEL - _BOTTOM, _TOP)))

    def _name(self, label: str, colour: tuple[int, int, int]) -> None:
        self._write(label, self._legend, 22, colour, 0.55)
        self._legend += 120

    def _write(self, text: str, left: int, base: int, colour: tuple[int, int, int], size: float = 0.42) -> None:
        cv2.putText(self.picture, text, (left, base), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers between the two."""
    least = (high - low) / most
    power = 10 ** np.floor(np.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [round(number * step, 6) for number in range(int(np.ceil(low / step)), int(high // step) + 1)]
