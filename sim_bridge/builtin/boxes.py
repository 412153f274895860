"""Other cars, as boxes on the floor: who touches whom, what rays and pilots see of them, and how they bump.

`boxes` is [groups, boxes]. Either each car has a group of its own, or all share one, in which each has its own box.
"""

import math
from typing import Any

import numpy as np

from sim_bridge.builtin.compiled import helper, kernel, record
from sim_bridge.builtin.paints import paint_of
from vehicle.world import RAY_ANGLES

BOX = record("x y cos sin half_length half_width along offset speed cruise red green blue", "owner absent")
"""`owner` is the car that a box stands for, or `NOBODY` for traffic, which would like to drive at `cruise`."""
NOBODY = -1
HALF_LENGTH, HALF_WIDTH = 0.75, 0.45
"""Of a car's body, in wheelbases."""
_SIGHT = 8.0  # metres along the lane
_ALONGSIDE = 3.0  # a car is reported until it is this many of its half lengths behind
_BOUNCE = 0.2


def paint(boxes: np.ndarray, numbers: np.ndarray) -> None:
    boxes["red"], boxes["green"], boxes["blue"] = np.moveaxis(paint_of(numbers) / 255, -1, 0)


@kernel
def touch(bodies: np.ndarray, cars: np.ndarray, boxes: np.ndarray, touching: np.ndarray) -> None:
    for i in range(len(bodies)):
        touching[i] = False
        for box in boxes[i % len(boxes)]:
            if _is_other(box, i) and _overlap(bodies[i], cars[i].wheelbase, box)[0] > 0:
                touching[i] = True


@kernel
def bump(bodies: np.ndarray, cars: np.ndarray, group: np.ndarray, touching: np.ndarray) -> None:
    """Push overlapping cars apart, and stop them closing. All weigh the same, but traffic does not give way."""
    touching[:] = False
    for i in range(len(bodies)):
        for box in group[i + 1 :]:
            depth, x, y = _overlap(bodies[i], cars[i].wheelbase, box)
            if depth <= 0 or box.absent or group[i].absent:
                continue
            touching[i] = True
            if box.owner == NOBODY:
                closing = box.speed * (box.cos * x + box.sin * y) - _speed_towards(bodies[i], x, y)
                _shove(bodies[i], x, y, depth, (1 + _BOUNCE) * max(closing, 0.0))
            else:
                touching[box.owner] = True
                closing = _speed_towards(bodies[box.owner], x, y) - _speed_towards(bodies[i], x, y)
                _shove(bodies[i], x, y, depth / 2, (1 + _BOUNCE) * max(closing, 0.0) / 2)
                _shove(bodies[box.owner], -x, -y, depth / 2, (1 + _BOUNCE) * max(closing, 0.0) / 2)


@kernel
def block_rays(bodies: np.ndarray, boxes: np.ndarray, rays: np.ndarray) -> None:
    """Shorten the rays that meet a box."""
    for i in range(len(bodies)):
        body = bodies[i]
        for k in range(len(RAY_ANGLES)):
            east, north = math.cos(body.heading + RAY_ANGLES[k]), math.sin(body.heading + RAY_ANGLES[k])
            for box in boxes[i % len(boxes)]:
                dx, dy = box.x - body.x, box.y - body.y
                enters, leaves = _slab(dx * box.cos + dy * box.sin, east * box.cos + north * box.sin, box.half_length)
                near, far = _slab(dy * box.cos - dx * box.sin, north * box.cos - east * box.sin, box.half_width)
                enters, leaves = max(enters, near, 0.0), min(leaves, far)
                if _is_other(box, i) and enters < leaves:
                    rays[i, k] = min(rays[i, k], enters)


@kernel
def find_nearest(places: np.ndarray, sheets: np.ndarray, boxes: np.ndarray, nearest: np.ndarray) -> None:
    """Fill in the rows of `nearest` for which there is a car in sight, as `Observation.traffic` has them."""
    for i in range(len(places)):
        sheet, found = sheets[places[i].slot], 0
        for box in boxes[i % len(boxes)]:
            gap = box.along - places[i].along + _ALONGSIDE * box.half_length
            gap = (gap % sheet.length if sheet.closed else gap) - _ALONGSIDE * box.half_length
            if not (_is_other(box, i) and -_ALONGSIDE * box.half_length <= gap <= _SIGHT):
                continue
            row = found
            while row and nearest[i, row - 1, 0] > gap:  # an insertion sort that drops the furthest
                for column in range(nearest.shape[2] * (row < nearest.shape[1])):
                    nearest[i, row, column] = nearest[i, row - 1, column]
                row -= 1
            if row < nearest.shape[1]:
                nearest[i, row, 0], nearest[i, row, 1], nearest[i, row, 2] = gap, box.offset, box.speed
            found = min(found + 1, nearest.shape[1])


@helper
def _is_other(box: Any, car: int) -> bool:
    return box.owner != car and not box.absent


@helper
def _slab(middle: float, direction: float, half_size: float) -> tuple[float, float]:
    """How far a ray has gone when it enters and leaves the strip within `half_size` of `middle`."""
    per_metre = 1 / math.copysign(max(abs(direction), 1e-9), direction)
    return middle * per_metre - half_size * abs(per_metre), middle * per_metre + half_size * abs(per_metre)


@helper
def _overlap(body: Any, wheelbase: float, box: Any) -> tuple[float, float, float]:
    """How deep a car is in a box (0 or less if they are apart), and its shortest way out, by separating axes."""
    dx, dy = body.x - box.x, body.y - box.y
    if dx * dx + dy * dy > (wheelbase + box.half_length + box.half_width) ** 2:
        return 0.0, 0.0, 0.0
    cos, sin = math.cos(body.heading), math.sin(body.heading)
    least, out_x, out_y = 1e9, 0.0, 0.0
    for x, y in ((cos, sin), (-sin, cos), (box.cos, box.sin), (-box.sin, box.cos)):
        ours = wheelbase * (HALF_LENGTH * abs(x * cos + y * sin) + HALF_WIDTH * abs(y * cos - x * sin))
        theirs = box.half_length * abs(x * box.cos + y * box.sin) + box.half_width * abs(y * box.cos - x * box.sin)
        apart = dx * x + dy * y
        if ours + theirs - abs(apart) < least:
            side = math.copysign(1.0, apart)
            least, out_x, out_y = ours + theirs - abs(apart), side * x, side * y
    return least, out_x, out_y


@helper
def _speed_towards(body: Any, x: float, y: float) -> float:
    cos, sin = math.cos(body.heading), math.sin(body.heading)
    return body.speed * (x * cos + y * sin) + body.side_speed * (y * cos - x * sin)


@helper
def _shove(body: Any, x: float, y: float, metres: float, speed: float) -> None:
    cos, sin = math.cos(body.heading), math.sin(body.heading)
    body.x += metres * x
    body.y += metres * y
    body.speed += speed * (x * cos + y * sin)
    body.side_speed += speed * (y * cos - x * sin)
