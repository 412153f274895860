"""Slower cars, each of which holds its place across the lane and keeps its distance from the next."""

import numpy as np

from sim_bridge.builtin.boxes import BOX, HALF_LENGTH, HALF_WIDTH, NOBODY, paint
from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.compiled import kernel
from sim_bridge.builtin.paints import PAINT_COUNT
from vehicle.car import Car

_PACES = (0.15, 0.3)  # shares of the nominal car's top speed
_FOLLOWING = 2.0  # metres from one to the next, where the track has room for that


def new_traffic(chance: Chance, count: int, car: Car, first: float, last: float, half_width: np.ndarray) -> np.ndarray:
    """`count` boxes for each episode, in order, from `first` to `last` metres along lanes of this half width.

    Between them they cover the lane's whole width, so that no fixed line passes them all.
    """
    boxes = np.zeros((len(chance), count), BOX)
    boxes["owner"] = NOBODY
    boxes["half_length"], boxes["half_width"] = HALF_LENGTH * car.wheelbase, HALF_WIDTH * car.wheelbase
    places = (np.arange(count) + 0.3 * chance.uniform("traffic places", count)) / max(count, 1)
    boxes["along"] = first + (last - first) * places
    across = np.linspace(-1, 1, count)[chance.uniform("traffic lines", count).argsort(axis=1)]
    boxes["offset"] = across * np.maximum(half_width - HALF_WIDTH * car.wheelbase, 0)[:, None]
    boxes["cruise"] = boxes["speed"] = car.top_speed * np.interp(chance.uniform("traffic paces", count), (0, 1), _PACES)
    paint(boxes, (PAINT_COUNT * chance.uniform("traffic paints", count)).astype(int))
    return boxes


@kernel
def drive_traffic(
    boxes: np.ndarray, slots: np.ndarray, sheets: np.ndarray, points: np.ndarray, seconds: np.ndarray
) -> None:
    """Move each group's traffic on by its `seconds`, which may be 0, and work out where that is on the floor."""
    for group in range(len(boxes)):
        row, sheet, dt = boxes[group], sheets[slots[group]], seconds[group]
        following = min(_FOLLOWING, 0.7 * sheet.length / len(row))
        for k in range(len(row) - 1, -1, -1):
            box = row[k]
            if dt > 0:
                ahead = row[k + 1].along if k + 1 < len(row) else row[0].along + (sheet.length if sheet.closed else 1e9)
                box.speed = min(box.cruise, max(ahead - following - box.along, 0.0) / dt)
                box.along += box.speed * dt
            along = box.along % sheet.length if sheet.closed else box.along
            index = min(int(along / sheet.spacing + 0.5), sheet.points - 1)
            point, beyond = points[sheet.first_point + index], along - index * sheet.spacing
            box.x = point.x + beyond * point.cos - box.offset * point.sin
            box.y = point.y + beyond * point.sin + box.offset * point.cos
            box.cos, box.sin = point.cos, point.sin
