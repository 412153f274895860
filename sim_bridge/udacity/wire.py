"""The Socket.IO events of Udacity's simulators. Each mode has its own value types, and stalls on any other."""

import json
import math
import re
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import numpy as np

from parts.recordings.udacity import MPH
from sim_bridge.outside import Garbage, number
from vehicle.errors import KiangError

PORT = 4567
MANUAL = '42["manual",{}]'
"""Asks for a frame, and leaves the controls alone."""
RESET = '42["reset",{}]'

_DECIMAL = re.compile(r"(-?\d[\d.,\s']{0,20})([.,])(\d+)|-?\d{1,20}")
_BARE_DECIMAL_COMMA = re.compile(r'":\s*-?\d+,\d')
_MOST_WAYPOINTS = 1000


class Mode(StrEnum):
    CAMERA = "camera"
    PID = "PID"
    MPC = "MPC"


@dataclass(frozen=True)
class Telemetry:
    """In metres, seconds and radians, with left positive."""

    mode: Mode
    speed: float
    """Never negative."""
    commas: bool = False
    image: Any = None
    offset: float | None = None
    pose: tuple[float, float, float] | None = None
    waypoints: np.ndarray | None = None


def read_telemetry(text: str) -> Telemetry | None:
    """None while somebody drives with the simulator's own keys."""
    try:
        event = json.loads(text[2:])
    except (ValueError, RecursionError):
        if '"ptsx"' in text and _BARE_DECIMAL_COMMA.search(text):
            raise KiangError(
                "the simulator's locale writes decimal commas, which garble MPC mode's waypoints; switch its "
                "computer to US English number formats, or on Linux start it with LC_ALL=en_US.UTF-8"
            ) from None
        raise Garbage("something that is not JSON", text) from None
    match event:
        case ["telemetry", None | {} as fields] if not fields:
            return None
        case ["telemetry", dict(fields)]:
            return _telemetry(fields)
    raise Garbage("something that is not telemetry", text)


def _telemetry(fields: dict[str, Any]) -> Telemetry:
    speed, commas = _decimal(fields, "speed")
    if "ptsx" in fields:
        pose = number(fields, "x"), number(fields, "y"), number(fields, "psi")
        return Telemetry(Mode.MPC, speed * MPH, pose=pose, waypoints=_waypoints(fields))
    if "cte" in fields:
        return Telemetry(Mode.PID, speed * MPH, commas, fields.get("image"), -_decimal(fields, "cte")[0])
    return Telemetry(Mode.CAMERA, speed * MPH, commas, fields.get("image"))


def steer(asked: Telemetry, steering: float, throttle: float, lane: np.ndarray, plan: np.ndarray) -> str:
    """The answer to `asked`. MPC mode draws `lane` and `plan`, which are points in the car's frame."""

    def written(value: float) -> str:
        if asked.mode is Mode.CAMERA:
            return f'"{value:.6f}"'.replace(".", "," if asked.commas else ".")
        # The simulator parses with its locale, and a comma would break the JSON. An exponent needs neither.
        return f"{round(value * 1e6)}E-6" if asked.commas else f"{value:.6f}"

    fields = {"steering_angle": written(steering), "throttle": written(throttle)}
    if asked.mode is Mode.MPC:
        for name, points in (("next", lane), ("mpc", plan)):
            for axis, values in zip("xy", points.T.tolist(), strict=True):
                fields[f"{name}_{axis}"] = f"[{','.join(map(written, values))}]"
    return '42["steer",{' + ",".join(f'"{name}":{value}' for name, value in fields.items()) + "}]"


def _decimal(fields: dict[str, Any], key: str) -> tuple[float, bool]:
    """A number, and whether it has a decimal comma. That is its last separator: earlier ones group thousands."""
    if not isinstance(text := fields.get(key), str):
        return number(fields, key), False
    if not (found := _DECIMAL.fullmatch(text)):
        raise Garbage(f"no usable {key}", text)
    if not found[2]:
        return float(text), False
    return float(re.sub(r"[^-\d]", "", found[1]) + "." + found[3]), found[2] == ","


def _waypoints(fields: dict[str, Any]) -> np.ndarray:
    xs, ys = fields["ptsx"], fields.get("ptsy")
    if isinstance(xs, list) and isinstance(ys, list) and len(xs) == len(ys) <= _MOST_WAYPOINTS:
        points = [(number({"ptsx": x}, "ptsx"), number({"ptsy": y}, "ptsy")) for x, y in zip(xs, ys, strict=True)]
        steps = list(map(math.dist, points, points[1:]))
        if steps and min(steps) > 1e-3 and sum(steps) < 1e5:
            return np.array(points)
    raise Garbage("waypoints that make no path", xs)
