"""Reads Donkeycar tubs, version 2 and the legacy version 1."""

import math
import re
import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from parts import channels
from parts.recordings import tub_format as tub
from parts.recordings.images import file_name
from parts.recordings.recording import MANUAL, MAX_RECORDS, Entry, Listing
from parts.recordings.tub_format import Manifest, Record
from vehicle.errors import KiangError
from vehicle.progress import tracked

V1, V2 = "tub v1", "tub v2"
EXCLUSIONS = "exclude.json"
_LARGEST_INDEX = 2**40
_LARGEST_VALUE = 1e15


def list_tub_v2(folder: Path, with_deleted: bool = False) -> Listing:
    manifest = Manifest.read(folder)
    found: dict[int, Entry | None] = {}
    overwritten = torn_lines = 0
    for index, record in records_v2(folder, manifest):
        if record is None:
            torn_lines += 1
            continue
        overwritten += index in found  # Donkeycar reuses an index after a crash, and the image is the later one's
        found[index] = _entry(index, record)
        torn_lines = 0

    contents = manifest.contents
    last = next(reversed(found), -1)
    promised = contents.current_index if contents else last + 1
    marked = contents.deleted_indexes if contents and not with_deleted else []
    deleted = {index for index in marked if 0 <= index < promised or index in found}
    entries = [entry for index in sorted(found) if index not in deleted and (entry := found[index])]
    total = (
        promised + sum(index >= promised for index in found) + overwritten + (torn_lines > 0 and last + 1 >= promised)
    )
    listing = Listing(V2, folder / tub.IMAGES, entries, len(deleted), total - len(deleted) - len(entries))

    listing.sensor_crop = "centre"
    if origin := manifest.origin(folder):
        listing.nominal_hz, listing.camera, listing.sensor_crop = origin.rate_hz, origin.camera, origin.sensor_crop
    if contents is None:
        listing.notes.append(f"{tub.MANIFEST} is missing or cut short, so which records were deleted is unknown")
    elif strays := sorted(set(_numbered(folder, _CATALOG).values()) - set(contents.paths)):
        listing.notes.append(f"left out because {tub.MANIFEST} does not list them: {', '.join(strays)}")
    return listing


def records_v2(folder: Path, manifest: Manifest) -> Iterator[tuple[int, Record | None]]:
    """Each catalog line's index and record, which is None if it cannot be read."""
    names = manifest.contents.paths if manifest.contents else _numbered(folder, _CATALOG).values()
    index, lines_read = -1, 0
    for name in tracked("Reading catalogs", dict.fromkeys(names)):
        path = folder / file_name(name)
        for line in path.read_bytes().splitlines() if path.is_file() else []:
            if line.strip():
                refuse_too_many(lines_read := lines_read + 1, folder)
                record = tub.parse_line(line)
                stated = record.get(tub.INDEX) if record else None
                index = stated if isinstance(stated, int) and 0 <= stated < _LARGEST_INDEX else index + 1
                yield index, record


def is_tub_v1(folder: Path) -> bool:
    return any(folder.glob("record_[0-9]*.json"))


def exclusions_v1(folder: Path) -> set[int] | None:
    """The deleted records' numbers, or None if their file cannot be read."""
    path = folder / EXCLUSIONS
    listed = tub.parse_json(path.read_bytes()) if path.is_file() else []
    return {int(number) for number in listed if str(number).isdecimal()} if isinstance(listed, list) else None


def list_tub_v1(folder: Path, with_deleted: bool = False) -> Listing:
    listing = Listing(V1, folder, [], sensor_crop="centre")
    if (deleted := exclusions_v1(folder)) is None:
        listing.notes.append(f"{EXCLUSIONS} cannot be read, so which records were deleted is unknown")
    for index, record in records_v1(folder):
        if deleted and index in deleted and not with_deleted:
            listing.deleted += 1
        elif record and (entry := _entry(index, record)):
            listing.entries.append(entry)
        else:
            listing.unreadable += 1
    return listing


def records_v1(folder: Path) -> Iterator[tuple[int, Record | None]]:
    names = _numbered(folder, _RECORD_FILE)
    refuse_too_many(len(names), folder)
    for index, name in tracked("Reading records", names.items()):
        try:
            record = tub.parse_json((folder / name).read_bytes())
        except OSError:
            record = None
        yield index, record if isinstance(record, dict) else None


def refuse_too_many(records: int, path: Path) -> None:
    if records > MAX_RECORDS:
        raise KiangError(f"{path} has more than {MAX_RECORDS:,} records; split it into several recordings")


_CATALOG = re.compile(r"catalog_(\d{1,12})\.catalog")
_RECORD_FILE = re.compile(r"record_(\d{1,12})\.json")


def _numbered(folder: Path, pattern: re.Pattern[str]) -> dict[int, str]:
    """The file names that match, by rising number."""
    matches = (pattern.fullmatch(path.name) for path in folder.iterdir())
    return dict(sorted((int(match[1]), match[0]) for match in matches if match))


def _entry(index: int, record: Record) -> Entry | None:
    """None if the record has no image, or something else where a command should be."""
    image = record.get(channels.IMAGE)
    steering = record.get(tub.STICK_STEERING, record.get(channels.USER_STEERING, record.get("user/steering")))
    throttle = record.get(tub.STICK_THROTTLE, record.get(channels.USER_THROTTLE))
    command = (_number(steering), _number(throttle))
    garbled = (steering is not None and math.isnan(command[0])) or (throttle is not None and math.isnan(command[1]))
    if garbled or not isinstance(image, str):
        return None
    return Entry(
        index,
        file_name(image),
        _stamp(record),
        command,
        mode=sys.intern(str(record.get(channels.MODE) or ("" if steering is None else MANUAL))[:20]),
        applied=(_number(record.get(channels.STEERING)), _number(record.get(channels.THROTTLE))),
        speed=_number(record.get(tub.SPEED)),
        session=sys.intern(str(record.get(tub.SESSION))),
        first=record.get(tub.FIRST) is True,
        lap=(_number(record.get(tub.LAP_TIME)), _number(record.get(tub.DEPARTURES))),
    )


def _stamp(record: Record) -> float:
    # A tub converted from version 1 keeps its driving time in `milliseconds`, or, if older still, in `timestamp`.
    if not math.isnan(milliseconds := _number(record.get("milliseconds"))):
        return milliseconds / 1000
    if isinstance(text := record.get("timestamp"), str):
        try:
            return datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp()
        except ValueError:
            pass
    return _number(record.get(tub.TIMESTAMP)) / 1000


def _number(value: Any) -> float:
    """NaN for anything but a sane number."""
    if value is None:
        return math.nan
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
    return number if abs(number) < _LARGEST_VALUE else math.nan
