"""Tracks packed for the kernels: each one's centre line, and a map from the floor to its nearest point.

The map is a coarse grid of tiles, and only tiles near the lane have cells, so memory follows a track's length.
"""

import numpy as np
from numpy.typing import DTypeLike

from sim_bridge.builtin.compiled import kernel, record
from sim_bridge.tracks.track import Track

POINT = record("x y cos sin curvature half_width distance heading")
SHEET = record(
    "spacing length west south east north left bottom cell",
    "points closed columns rows first_point first_tile first_cell",
)
TILE_BITS = 4
TILE_SIDE = 1 << TILE_BITS
_CELLS_PER_WIDTH = 6
_MAX_TILES_ACROSS = 4096
_RUN_OFF = 3.0  # metres of floor around an open track
_SHOULDER = 0.25  # how far beyond the lane's edge the map reaches, in lane widths


class Atlas:
    """Numbered slots, each holding one track. Its tile 0 is empty floor.

    Tracks lie end to end in three tables, so a long one costs the rest nothing. Its sheet says where it starts.
    """

    def __init__(self, slots: int) -> None:
        self.tracks: list[Track | None] = [None] * slots
        self.sheets = np.zeros(slots, SHEET)
        self._points, self._tiles, self._cells = (_Table(slots, kind) for kind in (POINT, np.int32, np.int32))

    @property
    def points(self) -> np.ndarray:
        return self._points.rows

    @property
    def tiles(self) -> np.ndarray:
        return self._tiles.rows

    @property
    def cells(self) -> np.ndarray:
        """One more than the index of the nearest point, or 0 far from the lane."""
        return self._cells.rows

    def point(self, slots: np.ndarray | int, index: np.ndarray | int) -> np.ndarray:
        return self.points[self.sheets["first_point"][slots] + index]

    def track(self, slot: int) -> Track:
        track = self.tracks[slot]
        assert track is not None
        return track

    def put(self, slot: int, track: Track, first_distance: float = 0.0) -> None:
        count = len(track.points)
        distance = first_distance + track.spacing * np.arange(count)
        columns = [*track.points.T, np.cos(track.heading), np.sin(track.heading), track.curvature, track.half_width]
        points = np.column_stack([*columns, distance, track.heading]).view(POINT)[:, 0]

        width = 2 * float(np.median(track.half_width))
        extent = np.ptp(track.points, axis=0)
        cell = max(width / _CELLS_PER_WIDTH, extent.max() / (_MAX_TILES_ACROSS * TILE_SIDE))
        margin = _SHOULDER * width + cell
        border = track.half_width.max() + margin + 2 * cell
        left, bottom = track.points.min(axis=0) - border
        across, up = np.ceil((extent + 2 * border) / (cell * TILE_SIDE)).astype(int)
        bounds = (*track.points.min(axis=0) - width / 2, *track.points.max(axis=0) + width / 2)
        if not track.closed:
            bounds = (*np.subtract(bounds[:2], _RUN_OFF), *np.add(bounds[2:], _RUN_OFF))
        sheet = (track.spacing, track.length, *bounds, left, bottom, cell, count, track.closed, across, up)
        self.sheets[slot] = (*sheet, 0, 0, 0)
        tiles = np.zeros(across * up, np.int32)
        cells = np.zeros(0, np.int32)
        for _ in range(2):  # the first pass only counts the tiles
            cells = np.zeros((tiles.max() + 1) * TILE_SIDE * TILE_SIDE, np.int32)
            _map_floor(points, self.sheets[slot : slot + 1], margin, tiles, cells)

        self.tracks[slot] = track
        firsts = self._points.put(slot, points), self._tiles.put(slot, tiles), self._cells.put(slot, cells)
        self.sheets[slot] = (*sheet, *firsts)


class _Table:
    """Each slot's rows, one run after another."""

    def __init__(self, slots: int, kind: DTypeLike) -> None:
        self.rows = np.zeros(0, kind)
        self._runs, self._used = [range(0)] * slots, 0

    def put(self, slot: int, rows: np.ndarray) -> int:
        """Returns where they start. A slot that outgrows its run gets room to spare, so it soon stops moving."""
        if len(rows) > len(run := self._runs[slot]):
            run = self._runs[slot] = range(self._used, self._used + max(len(rows), 2 * len(run)))
            if run.stop > len(self.rows):
                longer = np.zeros(max(run.stop, 2 * len(self.rows)), self.rows.dtype)
                longer[: self._used] = self.rows[: self._used]
                self.rows = longer
            self._used = run.stop
        self.rows[run.start : run.start + len(rows)] = rows
        return run.start


@kernel
def _map_floor(points: np.ndarray, sheets: np.ndarray, margin: float, tiles: np.ndarray, cells: np.ndarray) -> None:
    """Number the tiles near the lane and, where `cells` has room for them, fill in each cell's nearest point."""
    sheet = sheets[0]
    numbered = 0
    for i in range(len(points)):
        x, y = (points[i].x - sheet.left) / sheet.cell, (points[i].y - sheet.bottom) / sheet.cell
        reach = (points[i].half_width + margin) / sheet.cell
        for row in range(int(y - reach), int(y + reach) + 1):
            for column in range(int(x - reach), int(x + reach) + 1):
                tile = (row >> TILE_BITS) * sheet.columns + (column >> TILE_BITS)
                if tiles[tile] == 0:
                    numbered += 1
                    tiles[tile] = numbered
                cell = (tiles[tile] * TILE_SIDE + (row & (TILE_SIDE - 1))) * TILE_SIDE + (column & (TILE_SIDE - 1))
                if cell >= len(cells):
                    continue
                floor_x, floor_y = sheet.left + (column + 0.5) * sheet.cell, sheet.bottom + (row + 0.5) * sheet.cell
                best = (reach * sheet.cell) ** 2
                if cells[cell]:
                    rival = points[cells[cell] - 1]
                    best = (rival.x - floor_x) ** 2 + (rival.y - floor_y) ** 2
                if (points[i].x - floor_x) ** 2 + (points[i].y - floor_y) ** 2 < best:
                    cells[cell] = i + 1
