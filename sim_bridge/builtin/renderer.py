"""The first-person camera. Each pixel's ray is followed to the floor and looked up in the track's map.

Pixels go in chunks through three passes, so that the first and last, which hold most of the arithmetic, run as SIMD.
Lines are averaged over each pixel's footprint, so a small picture looks like a large one scaled down.
"""

import math
from typing import Any

import numpy as np

from sim_bridge.builtin.atlas import TILE, TILE_BITS, Atlas
from sim_bridge.builtin.compiled import helper, kernel
from vehicle.view import View

_CHUNK = 512
_GRAIN_SIDE = 64
_NOISE_STARTS = 1 << 14
_f32 = np.float32
_ZERO, _HALF, _ONE, _TWO = _f32(0), _f32(0.5), _f32(1), _f32(2)

# Rows of the per-pixel lens table.
_AHEAD, _LEFT, _UP, _ANGLE, _RADIUS_SQUARED = range(5)
# Rows of the scratch table that the passes hand on.
_X, _Y, _RANGE, _FLOOR, _OFFSET, _HALF_WIDTH, _DISTANCE, _FACING, _GRAIN, _ROAD, _EDGE, _CENTRE, _LIGHT = range(13)


class Renderer:
    def __init__(self, view: View) -> None:
        assert view.camera is not None
        self._shape = (view.height, view.width)
        right, down = view.image_points()
        rays = view.camera.rays(right, down)
        rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
        angle = np.linalg.norm(np.gradient(rays, axis=0), axis=-1)
        self._lens = np.array([*np.moveaxis(rays, -1, 0), angle, right**2 + down**2], np.float32).reshape(5, -1)
        rng = np.random.default_rng(0)
        self._grain = rng.uniform(-1, 1, _GRAIN_SIDE**2).astype(np.float32)
        self._noise = rng.standard_normal(_NOISE_STARTS + _CHUNK, np.float32)
        self._scratch = np.zeros((_LIGHT + 1, _CHUNK), np.float32)

    def draw(
        self,
        atlas: Atlas,
        slots: np.ndarray,
        bodies: np.ndarray,
        mounts: np.ndarray,
        looks: np.ndarray,
        ages: np.ndarray,
        with_road: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every car's frame, `ages` steps into its episode, and if asked how much of each pixel is lane (0 to 255)."""
        count, pixels = len(bodies), self._lens.shape[1]
        frames = np.empty((count, 3 * pixels), np.uint8)
        roads = np.empty((count if with_road else 0, pixels), np.uint8)
        track = (atlas.sheets, atlas.points, atlas.tiles, atlas.cells)
        tables = (self._lens, self._grain, self._noise, self._scratch)
        _draw(*track, np.ascontiguousarray(slots), bodies, mounts, looks, ages, *tables, frames, roads)
        return frames.reshape(count, *self._shape, 3), roads.reshape(-1, *self._shape)


@kernel
def _draw(
    sheets: np.ndarray,
    points: np.ndarray,
    tiles: np.ndarray,
    cells: np.ndarray,
    slots: np.ndarray,
    bodies: np.ndarray,
    mounts: np.ndarray,
    looks: np.ndarray,
    ages: np.ndarray,
    lens: np.ndarray,
    grain: np.ndarray,
    noise: np.ndarray,
    scratch: np.ndarray,
    frames: np.ndarray,
    roads: np.ndarray,
) -> None:
    for i in range(len(bodies)):
        slot, body, mount, look = slots[i], bodies[i], mounts[i], looks[i]
        cos, sin = math.cos(body.heading), math.sin(body.heading)
        x, y = body.x + mount.forward * cos, body.y + mount.forward * sin
        for start in range(0, lens.shape[1], _CHUNK):
            stop = min(start + _CHUNK, lens.shape[1])
            ahead, left, up = lens[_AHEAD, start:stop], lens[_LEFT, start:stop], lens[_UP, start:stop]
            angle = lens[_ANGLE, start:stop]
            _cast(ahead, left, up, angle, mount, look, cos, sin, scratch)
            _look_up(stop - start, x, y, sheets[slot], points[slot], tiles[slot], cells[slot], look, grain, scratch)
            _mark(angle, lens[_RADIUS_SQUARED, start:stop], x, y, mount, look, scratch)
            first_noise = (int(look.pattern) + 7919 * ages[i] + 13 * start) & (_NOISE_STARTS - 1)
            _paint(stop - start, look, noise[first_noise:], scratch, frames[i, 3 * start : 3 * stop])
            if len(roads):
                road = roads[i, start:stop]
                for p in range(stop - start):
                    road[p] = np.uint8(_f32(255) * scratch[_ROAD, p] * scratch[_FLOOR, p] + _HALF)


@helper
def _unit(value: Any) -> Any:
    return min(max(value, _ZERO), _ONE)


@helper
def _stripe(distance: Any, width: Any, sharpness: Any) -> Any:
    """The share of a pixel, 1 / `sharpness` across, that a stripe covers when its middle is `distance` away."""
    return _unit((_HALF * width - distance) * sharpness + _HALF) - _unit(
        (-_HALF * width - distance) * sharpness + _HALF
    )


@helper
def _wave(phase: Any) -> Any:
    """Nearly a sine of period 1."""
    centred = _TWO * (phase - np.floor(phase)) - _ONE
    return _f32(4) * centred * (_ONE - abs(centred))


@helper
def _cast(
    ahead: np.ndarray,
    left: np.ndarray,
    up: np.ndarray,
    angle: np.ndarray,
    mount: Any,
    look: Any,
    cos: float,
    sin: float,
    scratch: np.ndarray,
) -> None:
    """Where each ray meets the floor, relative to the camera, or the wall if it gets that far."""
    r = mount.rotation
    xa, xl, xu = _f32(r[0, 0] * mount.zoom), _f32(r[0, 1]), _f32(r[0, 2])
    ya, yl, yu = _f32(r[1, 0] * mount.zoom), _f32(r[1, 1]), _f32(r[1, 2])
    za, zl, zu = _f32(r[2, 0] * mount.zoom), _f32(r[2, 1]), _f32(r[2, 2])
    height, c, s = _f32(mount.height), _f32(cos), _f32(sin)
    skyline = height / max(look.room, _f32(20) * height)
    xs, ys, ranges, floor = scratch[_X], scratch[_Y], scratch[_RANGE], scratch[_FLOOR]
    for p in range(len(ahead)):
        forward = xa * ahead[p] + xl * left[p] + xu * up[p]
        side = ya * ahead[p] + yl * left[p] + yu * up[p]
        drop = -(za * ahead[p] + zl * left[p] + zu * up[p])
        reach = height / max(drop, skyline)
        xs[p], ys[p], ranges[p] = reach * (forward * c - side * s), reach * (forward * s + side * c), reach
        floor[p] = _unit((drop - skyline) / angle[p] + _HALF)


@helper
def _look_up(
    count: int,
    x: float,
    y: float,
    sheet: Any,
    points: np.ndarray,
    tiles: np.ndarray,
    cells: np.ndarray,
    look: Any,
    grain: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """The memory reads: each floor point's place on the track, and its speck of texture."""
    unsigned = np.uint64  # spares Numba's test for a negative index
    per_cell, columns, rows = 1 / sheet.cell, sheet.columns, sheet.rows
    first_column, first_row = (x - sheet.left) * per_cell, (y - sheet.bottom) * per_cell
    specks, shift = look.grain_per_metre, 1e6 + look.pattern
    for p in range(count):
        dx, dy = scratch[_X, p], scratch[_Y, p]
        if scratch[_FLOOR, p] < _HALF:
            per_metre = look.clutter_per_radian / scratch[_RANGE, p]
            u, v = dx * per_metre, dy * per_metre
        else:
            u, v = (x + dx) * specks, (y + dy) * specks
        speck = (int(u + shift) & (_GRAIN_SIDE - 1)) * _GRAIN_SIDE + (int(v + shift) & (_GRAIN_SIDE - 1))
        scratch[_GRAIN, p] = grain[unsigned(speck)]

        column, row = int(first_column + dx * per_cell), int(first_row + dy * per_cell)
        nearest = 0
        if unsigned(column >> TILE_BITS) < unsigned(columns) and unsigned(row >> TILE_BITS) < unsigned(rows):
            tile = tiles[unsigned((row >> TILE_BITS) * columns + (column >> TILE_BITS))]
            nearest = cells[unsigned((tile * TILE + (row & (TILE - 1))) * TILE + (column & (TILE - 1)))]
        if nearest == 0:
            scratch[_OFFSET, p], scratch[_HALF_WIDTH, p] = 1e4, 0.0
            scratch[_DISTANCE, p], scratch[_FACING, p] = 0.0, 0.0
            continue
        point = points[unsigned(nearest - 1)]
        from_x, from_y = x + dx - point.x, y + dy - point.y
        along = from_x * point.cos + from_y * point.sin
        scratch[_OFFSET, p] = from_y * point.cos - from_x * point.sin - 0.5 * point.curvature * along * along
        scratch[_HALF_WIDTH, p], scratch[_DISTANCE, p] = point.half_width, point.distance + along
        scratch[_FACING, p] = dy * point.cos - dx * point.sin


@helper
def _mark(
    angle: np.ndarray, radius_squared: np.ndarray, x: float, y: float, mount: Any, look: Any, scratch: np.ndarray
) -> None:
    """How much of each pixel is lane, edge line and centre line, and how brightly it is lit."""
    per_height = _f32(1 / mount.height)
    edge_width, centre_width, per_dash, dash = (
        look.edge_width,
        look.centre_width,
        _ONE / look.dash_period,
        look.dash_share,
    )
    waves, uneven, exposure, vignette = look.light_per_metre, look.uneven_light, look.exposure, look.vignette
    rough, specks = look.grain, look.grain_per_metre
    phase_x, phase_y = _f32((x * waves + look.pattern) % 10), _f32((y * waves + look.pattern) % 10)
    for p in range(len(angle)):
        reach, side = scratch[_RANGE, p], abs(scratch[_OFFSET, p])
        # A pixel's footprint is long in the direction of view and narrow across it.
        narrow, stretch, facing = angle[p] * reach, reach * per_height, abs(scratch[_FACING, p]) / reach
        long = narrow * stretch
        across = _ONE / (narrow * np.sqrt(_ONE + facing * facing * stretch * stretch))
        scratch[_ROAD, p] = _unit((scratch[_HALF_WIDTH, p] - side) * across + _HALF)
        scratch[_EDGE, p] = _stripe(side - scratch[_HALF_WIDTH, p] + _HALF * edge_width, edge_width, across)
        phase = scratch[_DISTANCE, p] * per_dash
        painted = _unit((_HALF * dash - abs(phase - np.floor(phase) - _HALF)) / (long * per_dash) + _HALF)
        painted += (min(dash, _ONE) - painted) * _unit(max(long * per_dash, _f32(100) * (dash - _ONE)))
        scratch[_CENTRE, p] = painted * _stripe(side, centre_width, across)

        u, v = phase_x + scratch[_X, p] * waves, phase_y + scratch[_Y, p] * waves
        patches = _wave(u + _f32(0.3) * v) * _wave(v - _f32(0.4) * u)
        texture = rough * scratch[_GRAIN, p] / (_ONE + long * specks)
        lit = _ONE + scratch[_FLOOR, p] * (uneven * patches + texture)
        scratch[_LIGHT, p] = lit * exposure * (_ONE - vignette * radius_squared[p])


@helper
def _paint(count: int, look: Any, noise: np.ndarray, scratch: np.ndarray, frame: np.ndarray) -> None:
    noisy = look.noise
    for channel in range(3):
        floor, road, edge, centre = look.floor[channel], look.road[channel], look.edge[channel], look.centre[channel]
        wall, clutter = look.wall[channel], look.clutter[channel]
        shades = scratch[channel]  # the first pass's rows are free by now
        for p in range(count):
            ground = floor + (road - floor) * scratch[_ROAD, p]
            ground += (edge - road) * scratch[_EDGE, p] + (centre - road) * scratch[_CENTRE, p]
            backdrop = wall + (clutter - wall) * _unit(_TWO * scratch[_GRAIN, p])
            shade = (backdrop + (ground - backdrop) * scratch[_FLOOR, p]) * scratch[_LIGHT, p] + noisy * noise[p]
            shades[p] = _f32(255) * _unit(shade) + _HALF
    red, green, blue = scratch[0], scratch[1], scratch[2]
    for p in range(count):
        frame[3 * p], frame[3 * p + 1], frame[3 * p + 2] = np.int32(red[p]), np.int32(green[p]), np.int32(blue[p])
