"""Reads the Udacity simulator's driving_log.csv."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

from parts.recordings.images import IMAGE_SUFFIXES, file_name
from parts.recordings.recording import MANUAL, Entry, Listing
from parts.recordings.table import parse_number, read_rows
from parts.recordings.tubs import refuse_too_many
from vehicle.camera import Camera
from vehicle.errors import KiangError

LOG_NAME = "driving_log.csv"
CAMERA = Camera(height=1.2, pitch_deg=9.5, roll_deg=0, forward=1.0, fov_deg=98.2, distortion=0)
MPH = 0.44704
MAX_LOG_BYTES = 500_000_000
_NOMINAL_HZ = 15.0
_COLUMNS = ("steer", "throttle", "brake", "speed")
_RANGES = ((-1, 1), (-1, 1), (0, 1), (0, 250))
_EXPECTED = "steering and throttle (-1 to 1), brake (0 to 1) and mph should be"
_MOST_TITLE_LINES = 1000
_WHEN_ABSENT = (math.nan, math.nan, 0.0, math.nan)
# How the simulator writes a number: no padding with zeros, and one digit before the mark if there is an exponent.
_AS_SIMULATOR_WRITES = re.compile(r"\s*-?((0|[1-9]\d*)(\.\d*[1-9])?|\d(\.\d*[1-9])?E[-+]?\d+)\s*", re.IGNORECASE)
_STUMP_OF_A_ROW = re.compile(r"[/\\\0]|center_")
_TIME_IN_NAME = re.compile(r"(\d{4})_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d\d)_(\d{3})")

_Values = tuple[float, ...]


def list_udacity_log(log: Path) -> Listing:
    listing = Listing("Udacity log", log.parent, [], nominal_hz=_NOMINAL_HZ, camera=CAMERA)
    header: list[str] = []
    first_image, last_mph, guessed = "", 0.0, 0
    for line, cells in read_rows(log, MAX_LOG_BYTES):
        if not first_image and line > _MOST_TITLE_LINES:
            break
        refuse_too_many(len(listing.entries) + listing.unreadable + 1, log)
        # Folder names can hold commas, so the paths are known by their endings.
        places = [i for i, cell in enumerate(cells) if cell.rstrip().lower().endswith(IMAGE_SUFFIXES)]
        if not places:
            names = [cell.strip().lower() for cell in cells]
            if all(any(name.startswith(word) for name in names) for word in ("cent", "steer")):
                header = names
            elif first_image and _STUMP_OF_A_ROW.search(cells[0]):
                listing.unreadable += 1
            continue
        images = [cells[place].strip() for place in places]
        images, readings = _by_header(header, cells) or (images, list(_readings(cells[places[-1] + 1 :])))
        first_image = first_image or images[0]
        if not readings or file_name(images[0]).startswith(("left_", "right_")):
            listing.unreadable += 1
            if not (readings or listing.notes):
                listing.notes.append(f"line {line} has {' '.join(cells[places[-1] + 1 :])[:60]!r} where {_EXPECTED}")
            continue
        guessed += len(readings) > 1
        steering, throttle, brake, last_mph = min(readings, key=lambda row: (row[3] % 1 == 0, abs(row[3] - last_mph)))
        centre, *sides = map(file_name, images)
        command = (steering, throttle - brake)
        side_images = (sides[0], sides[1]) if len(sides) == 2 and any(sides) else None
        entry = Entry(len(listing.entries) + listing.unreadable, centre, _stamp(centre), command, MANUAL)
        listing.entries.append(entry._replace(applied=command, speed=last_mph * MPH, side_images=side_images))

    if not first_image:
        raise KiangError(f"{log} is not a Udacity driving log: no row names an image")
    listing.image_folder = _image_folder(log.parent, first_image)
    if guessed:
        listing.notes.append(f"decimal commas make {guessed} rows ambiguous; each was read to keep the speed steady")
    return listing


def _by_header(header: list[str], cells: list[str]) -> tuple[list[str], list[_Values]] | None:
    """The image paths and the values of a row whose columns the header names. Only steering must be among them."""
    if len(header) != len(cells):
        return None

    def column(word: str) -> str | None:
        return next((cell.strip() for name, cell in zip(header, cells, strict=True) if word in name), None)

    values = _checked([column(word) for word in _COLUMNS])
    return [column(word) or "" for word in ("cent", "left", "right")], [values] if values else []


def _readings(cells: list[str]) -> Iterator[_Values]:
    """Each way to read the cells as four values. Where the comma is also the decimal mark, a value is two cells."""
    if not len(_COLUMNS) <= len(cells) <= 2 * len(_COLUMNS):
        return
    for split in itertools.combinations(range(len(_COLUMNS)), len(cells) - len(_COLUMNS)):
        rest = iter(cells)
        texts = [".".join(itertools.islice(rest, 1 + (column in split))) for column in range(len(_COLUMNS))]
        if (not split or all(map(_AS_SIMULATOR_WRITES.fullmatch, texts))) and (values := _checked(texts)):
            yield values


def _checked(texts: Sequence[str | None]) -> _Values | None:
    """The values, if they are all in range. None among `texts` is a column that the log lacks."""
    values = list(_WHEN_ABSENT)
    for column, text in enumerate(texts):
        if text is not None:
            value, (low, high) = parse_number(text), _RANGES[column]
            if value is None or not low <= value <= high:
                return None
            values[column] = value
    return tuple(values)


def _stamp(name: str) -> float:
    match = _TIME_IN_NAME.search(name)
    if not match:
        return math.nan
    year, month, day, hour, minute, second, milliseconds = map(int, match.groups())
    try:
        return datetime(year, month, day, hour, minute, second, 1000 * milliseconds, UTC).timestamp()
    except ValueError:
        return math.nan


def _image_folder(beside: Path, example: str) -> Path:
    """IMG, or else the folder that the log names, or else the log's own."""
    named = file_name(example.removesuffix(file_name(example))[:-1]).lower()
    folders = {path.name.lower(): path for path in beside.iterdir() if path.is_dir()}
    return folders.get("img") or folders.get(named) or beside
