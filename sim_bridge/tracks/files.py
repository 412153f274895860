"""Reads published tracks: DeepRacer arrays, F1TENTH centre lines, Udacity waypoints and Donkey paths."""

import difflib
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from parts.recordings.table import parse_number, read_rows, stands_for_number
from vehicle.errors import KiangError
from vehicle.settings import nearest_file

MAX_POINTS = 200_000
MAX_FILE_BYTES = 32_000_000
MAX_EXTENT = 10_000.0
MIN_WIDTH, MAX_WIDTH = 0.2, 50.0
HOBBY_WIDTH, UNITY_WIDTH, ROAD_WIDTH = 1.2, 2.2, 8.0
"""Lane widths for files that state none."""
_SAME_POINT = 1e-3
_BORDER_SEARCH = 10  # rows to either side
_NUMPY_MAGIC = b"\x93NUMPY"
_COLUMN_WORDS = {
    "x": {"x", "east", "easting"},
    "y": {"y", "north", "northing"},
    "z": {"z"},
    "right": {"right"},
    "left": {"left"},
    "half width": {"half", "halfwidth"},
    "width": {"width", "widths", "w"},
    "curvature": {"kappa"},
}


@dataclass(frozen=True)
class TrackFile:
    points: np.ndarray
    """The centre line in metres [n, 2], in driving order. A loop does not repeat its first point."""
    widths: np.ndarray
    """The lane's full width at each point."""
    closed: bool


class _Refusal(Exception):
    """What is wrong with the file, to be put after its name."""


def read_track_file(path: Path) -> TrackFile:
    if not path.is_file():
        raise KiangError(f"there is no track file at {path}{nearest_file(path)}")
    with path.open("rb") as file:
        is_array = file.read(len(_NUMPY_MAGIC)) == _NUMPY_MAGIC
    try:
        table, names = (_read_array(path), []) if is_array else _read_text(path)
        return _track(_by_names(table, names) or _by_shape(table))
    except _Refusal as refusal:
        raise KiangError(f"{path}: {refusal}") from None


@dataclass(frozen=True)
class _Lane:
    """A line as the file gives it, with the room on each side."""

    points: np.ndarray
    left: np.ndarray
    right: np.ndarray


def _read_array(path: Path) -> np.ndarray:
    try:
        table = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # numpy's header parser raises many kinds
        raise _Refusal(f"it is damaged, or holds Python objects rather than numbers ({error})") from None
    if table.ndim != 2 or table.dtype.kind not in "fiu" or not 2 <= table.shape[1] <= 16:
        raise _Refusal(f"it holds {table.dtype} of shape {table.shape}, where a track has a row of numbers per point")
    _check_count(len(table))
    table = np.array(table, np.float64)
    if len(bad := np.flatnonzero(~np.isfinite(table).all(axis=1))):
        raise _Refusal(f"row {bad[0]} is not all finite numbers")
    return table


def _read_text(path: Path) -> tuple[np.ndarray, list[str]]:
    """The numbers, and the words of the last header above them."""
    rows: list[list[float | None]] = []
    header: list[str] = []
    wanted: list[int] = []
    for line, cells in read_rows(path, MAX_FILE_BYTES):
        values = [parse_number(cell) for cell in cells]
        is_comment = cells[0].lstrip().startswith("#") and not stands_for_number(cells[0])
        if not rows:
            if {"x", "y"} <= set(names := [_column_name(cell) for cell in cells]):
                header = names[names[0] == "" and cells[0].strip() == "#" :]
                _check_spelling(cells, names)
            if is_comment or sum(map(stands_for_number, cells)) < (1 if header else 2):
                continue  # a title, or the header
            wanted = [i for i, name in enumerate(header) if name or values[i : i + 1] != [None]]
            wanted = wanted or list(range(len(cells)))
        elif is_comment or (header and values.count(None) == len(values) and [*map(_column_name, cells)] == header):
            continue
        columns = len(header or wanted)
        if len(cells) > columns or len(cells) <= wanted[-1]:
            hint = "; if commas are decimal marks, separate the columns with semicolons" * (len(cells) > columns)
            found = " ".join(cells)[:40]
            raise _Refusal(f"line {line} has {len(cells)} values where {columns} were expected: {found!r}{hint}")
        if bad := [i for i in wanted if values[i] is None]:
            raise _Refusal(f"line {line}: {cells[bad[0]].strip()[:40]!r} is not a number")
        rows.append([values[i] for i in wanted])
        if len(rows) > MAX_POINTS:
            break
    _check_count(len(rows))
    return np.array(rows, np.float64), [header[i] for i in wanted] if header else []


def _column_name(cell: str) -> str:
    """Which of our columns a heading such as `w_tr_left_m` or `X (m)` means, if any."""
    words = set(re.findall(r"[a-z]+", cell.lower()))
    if words & {"mm", "cm", "km", "ft", "px"} and words & {"x", "y", "width"} and len(words) <= 3:
        raise _Refusal(f"the column {cell.strip()[:40]!r} is not in metres; convert it")
    return next((name for name, meanings in _COLUMN_WORDS.items() if words & meanings), "")


def _check_spelling(cells: list[str], names: list[str]) -> None:
    """A misspelt width would be passed over, and the lane given a default one."""
    if not {"width", "half width", "left", "right"} & set(names):
        for cell in cells:
            if difflib.get_close_matches("width", re.findall(r"[a-z]+", cell.lower()), cutoff=0.8):
                raise _Refusal(f"the column {cell.strip()[:40]!r} is unknown; did you mean width?")


def _check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise _Refusal(f"it has more than {MAX_POINTS:,} points; thin them out")
    if points < 2:
        raise _Refusal("a track needs at least two different points, as rows of x and y in metres")


def _by_names(table: np.ndarray, names: list[str]) -> _Lane | None:
    if not names or names.count("x") == 3:  # DeepRacer's centre, inner and outer
        return None
    column = {name: table[:, names.index(name)] for name in names}
    points = np.column_stack([column["x"], column["y"]])
    if "left" in column and "right" in column:
        return _Lane(points, column["left"], column["right"])
    if "width" in column:
        return _Lane(points, column["width"] / 2, column["width"] / 2)
    if "half width" in column:
        return _Lane(points, column["half width"], column["half width"])
    if "left" in column or "right" in column:
        raise _Refusal("it gives the width on one side only; give both sides, or one `width` column")
    if "curvature" in column:
        raise _race_line()
    return _by_shape(np.column_stack([points, column["z"]]) if "z" in column else points)


def _by_shape(table: np.ndarray) -> _Lane:
    columns = table.shape[1]
    if columns == 3 and np.abs(table[:, 2]).max() > 1 and np.ptp(table[:, 2]) > np.ptp(table[:, 1]):
        return _even_lane(table[:, [0, 2]], UNITY_WIDTH)  # y is height; seen from above, x and z are right-handed
    points = table[:, :2]
    if columns in (2, 3):  # the third is Donkeycar's throttle, or a height
        steps = _distances(points[1:], points[:-1])
        is_road = (steps.sum() > 300 and np.median(steps) > 2) or np.ptp(points, axis=0).max() > 500
        return _even_lane(points, ROAD_WIDTH if is_road else HOBBY_WIDTH)
    if columns == 4:
        return _Lane(points, table[:, 3], table[:, 2])
    if columns == 6:
        return _between_borders(points, table[:, 2:4], table[:, 4:])
    if columns == 7 and np.all(np.diff(table[:, 0]) > 0):
        raise _race_line()
    raise _Refusal(f"it has {columns} columns; add a header that names x and y")


def _between_borders(centre: np.ndarray, inner: np.ndarray, outer: np.ndarray) -> _Lane:
    """DeepRacer's layout. A row's two border points need not face each other, so their distance is not the width."""
    if np.any(_distances(centre, (inner + outer) / 2) > _distances(inner, outer) / 2):
        raise _Refusal("its six columns are not DeepRacer's: the centre does not lie between the two borders")
    inner_is_left = np.sum((inner - outer) * _left_normals(centre, closed=False)) > 0
    rows = np.arange(len(centre))
    nearby = [(rows + shift) % (len(rows) - 1) for shift in range(-_BORDER_SEARCH, _BORDER_SEARCH)]
    left, right = (
        np.min([_distances_to_segments(centre, border[i], border[i + 1]) for i in nearby], axis=0)
        for border in ((inner, outer) if inner_is_left else (outer, inner))
    )
    # The stated centre is kept unless it is clearly off centre: a border's chords cut a little off each bend.
    half = (left + right) / 2
    is_centred = np.median(np.abs(left - right)) < 0.1 * np.median(half)
    return _Lane(centre, half, half) if is_centred else _Lane(centre, left, right)


def _race_line() -> _Refusal:
    return _Refusal("it is a race line, which cuts the corners and does not say where the lane is; use the centre line")


def _even_lane(points: np.ndarray, width: float) -> _Lane:
    half = np.full(len(points), width / 2)
    return _Lane(points, half, half)


def _track(lane: _Lane) -> TrackFile:
    widths = lane.left + lane.right
    if (extent := np.ptp(lane.points, axis=0).max()) > MAX_EXTENT:
        raise _Refusal(f"it is {extent:.6g} m across, and the limit is {MAX_EXTENT:.0f} m; are its units metres?")
    if len(bad := np.flatnonzero((widths < MIN_WIDTH - 1e-9) | (widths > MAX_WIDTH + 1e-9))):
        allowed = f"{MIN_WIDTH} to {MAX_WIDTH:.0f} m"
        raise _Refusal(f"the lane is {widths[bad[0]]:.3g} m wide at point {bad[0] + 1}, and it must be {allowed}")

    kept = _distinct(lane.points)
    _check_count(len(kept))
    count, closed = _one_lap(lane.points[kept], float(np.median(widths)))
    kept = kept[:count]
    points = lane.points[kept]
    off_centre = (lane.left - lane.right)[kept, None] / 2
    return TrackFile(points + off_centre * _left_normals(points, closed), widths[kept], closed)


def _distinct(points: np.ndarray) -> np.ndarray:
    """The indexes of the points that are not where the one before was."""
    rows = points.tolist()
    kept = [0]
    for i, (x, y) in enumerate(rows):
        if abs(x - rows[kept[-1]][0]) + abs(y - rows[kept[-1]][1]) > _SAME_POINT:
            kept.append(i)
    return np.array(kept)


def _one_lap(points: np.ndarray, width: float) -> tuple[int, bool]:
    """How many of the points come before the path runs over its own start, and whether they make a loop."""
    steps = _distances(points[1:], points[:-1])
    along = np.concatenate([[0], np.cumsum(steps)])
    from_start = _distances(points, points[0])
    if len(points) < 3:
        return len(points), False

    # A lap ends where the path crosses the start line in the lane, going the same way, and stays on its old course.
    ahead = points[max(int(np.argmax(from_start > width / 2)), 1)] - points[0]
    ahead /= np.hypot(*ahead)
    past, beside = (points - points[0]) @ ahead, (points - points[0]) @ (-ahead[1], ahead[0])
    has_left = np.maximum.accumulate(from_start) > width
    for i in np.flatnonzero((past[:-1] < -_SAME_POINT) & (past[1:] >= -_SAME_POINT) & has_left[:-1])[:100]:
        share = min(past[i] / (past[i] - past[i + 1]), 1)
        if abs(beside[i] + share * (beside[i + 1] - beside[i])) < width and _retraces(points, i + 1, width):
            # A last point just short of the start, and to one side of it, would leave a kink.
            return int(i + 1 - (i >= 3 and -past[i] < abs(beside[i]) < width / 2)), True

    if from_start[-1] <= _SAME_POINT:
        return len(points) - 1, len(points) > 3
    gap = from_start[-1]
    return len(points), bool(gap <= max(1.5 * steps.max(), 0.03 * along[-1], width) and gap < 0.4 * along[-1])


def _retraces(points: np.ndarray, start: int, width: float) -> bool:
    """Whether the points from `start` on all follow the earlier ones, unlike the far side of a figure of eight."""
    samples = points[start :: max((len(points) - start) // 20, 1)]
    return all(_distances_to_segments(point, points[:start], points[1 : start + 1]).min() <= width for point in samples)


def _distances_to_segments(points: np.ndarray, begins: np.ndarray, ends: np.ndarray) -> np.ndarray:
    spans = ends - begins
    share = ((points - begins) * spans).sum(axis=1) / np.maximum((spans**2).sum(axis=1), 1e-18)
    return _distances(begins + share.clip(0, 1)[:, None] * spans, points)


def _left_normals(points: np.ndarray, closed: bool) -> np.ndarray:
    tangents = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0) if closed else np.gradient(points, axis=0)
    return tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1e-12)[:, None]


def _distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    distances: np.ndarray = np.hypot(*(points - others).T)
    return distances
