"""Where each pixel's ray lands: on the room's wall, or on the floor at some place on the track."""

from typing import Any

import numpy as np

from sim_bridge.builtin.atlas import TILE_BITS, TILE_SIDE
from sim_bridge.builtin.compiled import helper
from sim_bridge.builtin.picture import pixels as px
from sim_bridge.builtin.picture.pixels import HALF, ONE, ZERO, f32, i32, unit


@helper
def cast(s: np.ndarray, count: int, mount: Any, look: Any, cos: Any, sin: Any, pixel: Any, room: Any) -> None:
    """`room` is how far its walls are to the west, east, south and north."""
    r, west, east, south, north = mount.rotation, ONE / room[0], ONE / room[1], ONE / room[2], ONE / room[3]
    xa, xl, xu, ya, yl, yu, za, zl, zu = r[0, 0], r[0, 1], r[0, 2], r[1, 0], r[1, 1], r[1, 2], r[2, 0], r[2, 1], r[2, 2]
    focal, barrel, height, furthest, size = (
        mount.focal_length,
        mount.distortion,
        mount.height,
        ONE / look.room,
        pixel * look.blur,
    )
    for signed in range(count):
        p = np.uint32(signed)  # here LLVM cannot tell by itself that no index is negative
        right, down = s[px.RIGHT + p], s[px.DOWN + p]
        ahead = focal * (ONE - barrel * (right * right + down * down))  # as in Camera.rays
        forward, side = xa * ahead - xl * right - xu * down, ya * ahead - yl * right - yu * down
        per_metre = ONE / np.sqrt(forward * forward + side * side + f32(1e-6))
        x, y = (forward * cos - side * sin) * per_metre, (forward * sin + side * cos) * per_metre
        slope = (zl * right + zu * down - za * ahead) * per_metre
        nearness = max(max(max(x * east, -x * west), max(y * north, -y * south)), furthest)
        s[px.EAST + p], s[px.NORTH + p], s[px.SLOPE + p], s[px.ANGLE + p] = x, y, slope, size * per_metre
        s[px.WALL + p], s[px.REACH + p] = ONE / nearness, ONE / max(slope / height, nearness)
        s[px.FLOOR + p] = unit((slope - height * nearness) / (size * per_metre) + HALF)


@helper
def in_view(s: np.ndarray, count: int) -> tuple[bool, bool]:
    """Whether any pixel sees floor, and whether any sees wall."""
    floor = wall = False
    for p in range(count):
        floor |= s[px.FLOOR + p] > ZERO
        wall |= s[px.FLOOR + p] < ONE
    return floor, wall


@helper
def address(s: np.ndarray, whole: np.ndarray, count: int, x: float, y: float, sheet: Any) -> None:
    """The map's tile and cell under each floor point. `whole` is a table of integers laid out like `s`."""
    per_cell, columns = f32(1 / sheet.cell), i32(sheet.columns)
    first_column, first_row = f32((x - sheet.left) / sheet.cell), f32((y - sheet.bottom) / sheet.cell)
    last_column, last_row = f32(sheet.columns * TILE_SIDE - 1), f32(sheet.rows * TILE_SIDE - 1)
    for p in range(count):
        reach = s[px.REACH + p] * per_cell  # the map's outermost cells are empty, so clamping finds no track
        column = i32(min(max(first_column + s[px.EAST + p] * reach, ZERO), last_column))
        row = i32(min(max(first_row + s[px.NORTH + p] * reach, ZERO), last_row))
        whole[p] = i32(row >> TILE_BITS) * columns + i32(column >> TILE_BITS)
        whole[px.STRIDE + p] = ((row & (TILE_SIDE - 1)) << TILE_BITS) | (column & (TILE_SIDE - 1))


@helper
def look_up(
    s: np.ndarray, whole: np.ndarray, count: int, x: float, y: float, points: Any, tiles: Any, cells: Any
) -> None:
    """Each floor point's place on the track. This pass alone reads scattered memory, one pixel at a time."""
    unsigned = np.uint64  # spares Numba's test for a negative index
    last = -1
    cos = sin = across = ahead = bend = distance = ZERO
    half_width = ZERO
    for p in range(count):
        nearest = cells[unsigned((tiles[unsigned(whole[p])] << 2 * TILE_BITS) + whole[px.STRIDE + p])]
        if nearest != last:  # neighbouring pixels mostly share a point
            last = nearest
            if nearest == 0:
                cos, sin, across, ahead, bend, half_width = ZERO, ZERO, px.OFF_THE_MAP, ZERO, ZERO, ZERO
            else:
                point = points[unsigned(nearest - 1)]
                cos, sin, bend, half_width = (
                    f32(point.cos),
                    f32(point.sin),
                    f32(point.curvature / 2),
                    f32(point.half_width),
                )
                across = f32((y - point.y) * point.cos - (x - point.x) * point.sin)
                ahead = f32((x - point.x) * point.cos + (y - point.y) * point.sin)
                distance = f32(point.distance)
        east, north, reach = s[px.EAST + p], s[px.NORTH + p], s[px.REACH + p]
        facing, along = north * cos - east * sin, ahead + reach * (east * cos + north * sin)
        s[px.OFFSET + p], s[px.HALF_WIDTH + p] = across + reach * facing - bend * along * along, half_width
        s[px.ALONG + p], s[px.FACING + p] = distance + along, facing
