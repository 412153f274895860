"""Other cars, each drawn as a few boxes: two axles with their tyres, a body and a cabin."""

from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper
from sim_bridge.builtin.picture import pixels as px
from sim_bridge.builtin.picture import uprights
from sim_bridge.builtin.picture.pixels import HALF, ONE, ZERO, blend, f32, get, lit, mix, put, step, unit

# Middle ahead of the car's, half length, bottom and top, in the car's half lengths; share of its width; of its paint.
_PARTS = np.array(
    [
        (0.66, 0.24, 0.0, 0.45, 1.0, 0.08),
        (-0.66, 0.24, 0.0, 0.45, 1.0, 0.08),
        (0.0, 1.0, 0.18, 0.6, 0.66, 1.0),
        (-0.15, 0.45, 0.6, 0.95, 0.5, 0.6),
    ],
    f32,
)
_TALLEST = f32(0.95)


@helper
def show(s: np.ndarray, columns: np.ndarray, width: int, camera: Any, boxes: np.ndarray, car: int) -> None:
    """For one row, which starts at `s[0]`. `camera` is x, y and height."""
    x, y, height = camera
    highest = lowest = s[px.SLOPE]
    for c in range(width):
        highest, lowest = min(highest, s[px.SLOPE + c]), max(lowest, s[px.SLOPE + c])
        columns[uprights.DEPTH + c] = mix(
            columns[uprights.DISTANCE + c], s[px.WALL + c], uprights.is_clear(s, columns, c, height)
        )
    for box in boxes:
        size, dx, dy = f32(box.half_length), f32(box.x - x), f32(box.y - y)
        distance, above = np.sqrt(dx * dx + dy * dy), height - _TALLEST * size
        near, far, blur = max(distance - size - size, f32(1e-3)), distance + size + size, s[px.ANGLE + width // 2]
        in_row = highest - blur < height / near and lowest + blur > min(above / near, above / far)
        if in_row and box.owner != car and not box.absent:
            for part in range(len(_PARTS)):
                _show_part(s, columns, width, (dx, dy, height), box, part)


@helper
def _show_part(s: np.ndarray, columns: np.ndarray, width: int, seen_at: Any, box: Any, number: int) -> None:
    (dx, dy, height), part = seen_at, _PARTS[number]
    cos, sin, size = f32(box.cos), f32(box.sin), f32(box.half_length)
    ahead, aside = dx * cos + dy * sin + part[0] * size, dy * cos - dx * sin
    below, half_height = height - HALF * (part[2] + part[3]) * size, HALF * (part[3] - part[2]) * size
    half_length, half_width = part[1] * size, part[4] * f32(box.half_width)
    colour = lit((f32(box.red), f32(box.green), f32(box.blue)), part[5], f32(0.03))
    for c in range(width):
        east, north = s[px.EAST + c], s[px.NORTH + c]
        end_in, end_out = _slab(ahead, east * cos + north * sin, half_length)
        side_in, side_out = _slab(aside, north * cos - east * sin, half_width)
        top_in, top_out = _slab(below, s[px.SLOPE + c], half_height)
        enters, leaves = max(max(end_in, side_in), top_in), min(min(end_out, side_out), top_out)
        share = unit((leaves - enters) / (s[px.ANGLE + c] * abs(enters) + f32(1e-6)) + HALF)
        share *= step(min(enters, columns[uprights.DEPTH + c] - enters))
        shade = mix(mix(f32(0.55), f32(0.75), step(end_in - side_in)), ONE, step(top_in - max(end_in, side_in)))
        put(s, px.RED + c, blend(get(s, px.RED + c), lit(colour, shade, ZERO), share))
        s[px.ROAD + c] *= ONE - share
        columns[uprights.DEPTH + c] = enters if share > HALF else columns[uprights.DEPTH + c]


@helper
def _slab(middle: Any, direction: Any, half_size: Any) -> tuple[Any, Any]:
    per_metre = ONE / (direction if abs(direction) > f32(1e-6) else f32(1e-6))
    return middle * per_metre - half_size * abs(per_metre), middle * per_metre + half_size * abs(per_metre)
