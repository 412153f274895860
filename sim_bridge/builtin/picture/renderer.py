"""Draws every car's frame, a band of rows at a time, so that the passes work within the processor's cache."""

import math
import zlib
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from sim_bridge.builtin.atlas import Atlas
from sim_bridge.builtin.compiled import kernel
from sim_bridge.builtin.picture import cars, floor, rays, room, sensor, uprights
from sim_bridge.builtin.picture import pixels as px
from sim_bridge.builtin.picture.pixels import f32
from vehicle.view import View

_BAND_PIXELS = 512
_NOISE_STARTS = 1 << 14
_PATTERN_PERIOD = 2048.0  # the floor's pattern starts again after this many metres, to stay within float32


class Renderer:
    def __init__(self, view: View) -> None:
        right, down = view.image_points()
        self._right, self._down = right[0].astype(np.float32), down[:, 0].astype(np.float32)
        self._noise = np.random.default_rng(0).standard_normal(_NOISE_STARTS + 2 * px.STRIDE, np.float32)
        self._scratch, self._columns = np.zeros(px.SCRATCH_SIZE, f32), np.zeros(uprights.COLUMNS_SIZE, f32)
        self._addresses = np.zeros(2 * px.STRIDE, np.int32)

    def draw(
        self,
        atlas: Atlas,
        slots: np.ndarray,
        bodies: np.ndarray,
        mounts: np.ndarray,
        looks: np.ndarray,
        ages: np.ndarray,
        boxes: np.ndarray,
        with_road: bool = False,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Every car's frame, `ages` steps into its episode, and if asked how much of each pixel is lane (0 to 255)."""
        count, shape = len(bodies), (len(self._down), len(self._right))
        frames = np.empty((count, 3 * math.prod(shape)), np.uint8)
        roads = np.zeros((count if with_road else 0, math.prod(shape)), np.uint8)
        track = (atlas.sheets, atlas.points, atlas.tiles, atlas.cells)
        tables = (self._right, self._down, self._noise, self._scratch, self._columns, self._addresses)
        _draw(*track, np.ascontiguousarray(slots), bodies, mounts, looks, ages, boxes, *tables, frames, roads)
        frames = frames.reshape(count, *shape, 3)
        for car in looks["jpeg_quality"].nonzero()[0].tolist():
            quality = [cv2.IMWRITE_JPEG_QUALITY, int(looks["jpeg_quality"][car])]
            frames[car] = cv2.imdecode(cv2.imencode(".jpg", frames[car], quality)[1], cv2.IMREAD_COLOR)
        return frames, roads.reshape(-1, *shape)


def _compile(source_digest: int) -> Callable[..., int]:
    """Numba's cache watches only the kernel's own file, and the values that it closes over: hence the digest."""

    @kernel
    def draw(
        sheets: np.ndarray,
        points: np.ndarray,
        tiles: np.ndarray,
        cells: np.ndarray,
        slots: np.ndarray,
        bodies: np.ndarray,
        mounts: np.ndarray,
        looks: np.ndarray,
        ages: np.ndarray,
        boxes: np.ndarray,
        right: np.ndarray,
        down: np.ndarray,
        noise: np.ndarray,
        s: np.ndarray,
        columns: np.ndarray,
        addresses: np.ndarray,
        frames: np.ndarray,
        roads: np.ndarray,
    ) -> int:
        width, band_rows, pixel = len(right), max(_BAND_PIXELS // len(right), 1), down[1] - down[0]
        for p in range(band_rows * width):
            s[px.RIGHT + p] = right[p % width]
        for i in range(len(bodies)):
            sheet, body, mount, look = sheets[slots[i]], bodies[i], mounts[i], looks[i]
            own_points, height = points[sheet.first_point :], mount.height
            own_tiles, own_cells = tiles[sheet.first_tile :], cells[sheet.first_cell :]
            cos, sin = math.cos(body.heading), math.sin(body.heading)
            x, y = body.x + mount.forward * cos, body.y + mount.forward * sin
            u, v = f32((x + look.pattern) % _PATTERN_PERIOD), f32((y + look.pattern) % _PATTERN_PERIOD)
            walls = (
                f32(max(x - sheet.west + look.margin, 0.05)),
                f32(max(sheet.east - x + look.margin, 0.05)),
                f32(max(y - sheet.south + look.margin, 0.05)),
                f32(max(sheet.north - y + look.margin, 0.05)),
            )
            standing = look.barrier_height + look.props_beside + look.props_on_lane > 0
            uprights.begin(columns, width)
            for end in range(len(down), 0, -band_rows):
                top = max(end - band_rows, 0)
                first, count = top * width, (end - top) * width
                for row in range(end - top):
                    one_row = s[px.DOWN + row * width :]
                    for c in range(width):
                        one_row[c] = down[top + row]
                rays.cast(s, count, mount, look, f32(cos), f32(sin), pixel, walls)
                sees_floor, sees_wall = rays.in_view(s, count)
                if sees_floor:
                    rays.address(s, addresses, count, x, y, sheet)
                    rays.look_up(s, addresses, count, x, y, own_points, own_tiles, own_cells)
                    floor.weather(s, count, u, v, height, look)
                    if look.boards_across > 0:
                        floor.lay_boards(s, count, u, v, height, look)
                    floor.mark(s, count, height, look)
                if sees_wall or look.gloss > 0:
                    room.furnish(s, count, u, v, height, look)
                for row in range((end - top) * (standing or boxes.shape[1] > 0) - 1, -1, -1):
                    one_row = s[row * width :]
                    if sees_floor and look.barrier_height > 0:
                        uprights.meet_barriers(one_row, columns, width, height, look)
                    if sees_floor and look.props_beside + look.props_on_lane > 0:
                        uprights.meet_props(one_row, columns, width, u, v, height, look)
                    uprights.cover(one_row, columns, width, height)
                    if boxes.shape[1]:
                        cars.show(one_row, columns, width, (x, y, height), boxes[i % len(boxes)], i)
                if down[end - 1] > look.bumper_top:
                    sensor.show_bumper(s, count, look)
                specks = noise[(int(look.pattern) + 7919 * ages[i] + 13 * first) & (_NOISE_STARTS - 1) :]
                sensor.expose(s, count, look, specks, frames[i, 3 * first :])
                if len(roads) and sees_floor:
                    road = roads[i, first:]
                    for p in range(count):
                        road[p] = np.int32(f32(255) * s[px.ROAD + p] + px.HALF)
        return source_digest

    return draw


_FOLDER = Path(__file__).parent
_SOURCES = [*sorted(_FOLDER.glob("*.py")), *(_FOLDER.parent / name for name in ("atlas.py", "compiled.py"))]
_draw = _compile(zlib.crc32(b"".join(path.read_bytes() for path in _SOURCES)))
