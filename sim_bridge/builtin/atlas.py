"""Tracks packed for the kernels: each one's centre line, and a map from the floor to its nearest point.

The map is a coarse grid of tiles, and only tiles near the lane have cells, so memory follows a track's length.
"""

import numpy as np

from sim_bridge.builtin.compiled import kernel, record
from sim_bridge.tracks.track import Track

POINT = record("x y cos sin curvature half_width distance heading")
SHEET = record("spacing length west south east north left bottom cell", "points closed columns rows")
TILE_BITS = 4
TILE_SIDE = 1 << TILE_BITS
_CELLS_PER_WIDTH = 6
_MAX_TILES_ACROSS = 4096
_RUN_OFF = 3.0  # metres of floor around an open track
_SHOULDER = 0.25  # how far beyond the lane's edge the map reaches, in lane widths


class Atlas:
    """Numbered slots, each holding one track. Tile 0 of every slot is empty floor."""

    def __init__(self, slots: int) -> None:
        self.tracks: list[Track | None] = [None] * slots
        self.sheets = np.zeros(slots, SHEET)
        self.points = np.zeros((slots, 0), POINT)
        self.tiles = np.zeros((slots, 0), np.int32)
        self.cells = np.zeros((slots, 0), np.int32)
        """One more than the index of the nearest point, or 0 far from the lane."""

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
        self.sheets[slot] = (track.spacing, track.length, *bounds, left, bottom, cell, count, track.closed, across, up)
        tiles = np.zeros(across * up, np.int32)
        cells = np.zeros(0, np.int32)
        for _ in range(2):  # the first pass only counts the tiles
            cells = np.zeros((tiles.max() + 1) * TILE_SIDE * TILE_SIDE, np.int32)
            _map_floor(points, self.sheets[slot : slot + 1], margin, tiles, cells)

        self.tracks[slot] = track
        self.points = self._stored(self.points, slot, points)
        self.tiles = self._stored(self.tiles, slot, tiles)
        self.cells = self._stored(self.cells, slot, cells)

    def _stored(self, table: np.ndarray, slot: int, row: np.ndarray) -> np.ndarray:
        if len(row) > table.shape[1]:
            wider = np.zeros((len(table), len(row) * (1 if len(table) == 1 else 2)), table.dtype)
            used = np.flatnonzero(self.sheets["points"])
            wider[used, : table.shape[1]] = table[used]
            table = wider
        table[slot, : len(row)] = row
        return table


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
