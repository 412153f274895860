"""Marks a tub's records as deleted, or takes the mark off, as Donkeycar does. Lines and images always stay."""

import json
from collections.abc import Iterable
from pathlib import Path

from parts.recordings.tub_format import MANIFEST, Manifest, is_tub_v2
from parts.recordings.tubs import EXCLUSIONS, exclusions_v1, is_tub_v1
from parts.recordings.writer import locked_tub
from vehicle.errors import KiangError
from vehicle.files import write_file


def deleted_records(folder: Path) -> set[int]:
    contents = Manifest.read(folder).contents
    return set(contents.deleted_indexes) if contents else exclusions_v1(folder) or set()


def mark_records(folder: Path, numbers: Iterable[int], deleted: bool) -> int:
    """Returns how many records changed."""
    if not (is_tub_v2(folder) or is_tub_v1(folder)):
        raise KiangError(f"{folder} is not a Donkeycar tub, and only a tub has a list of deleted records")
    with locked_tub(folder):
        before = deleted_records(folder)
        after = before.union(numbers) if deleted else before.difference(numbers)
        path, content = _stating(folder, sorted(after))
        write_file(path, content)
    return len(before ^ after)


def _stating(folder: Path, deleted: list[int]) -> tuple[Path, bytes]:
    """The file that lists the deleted records, and its new content."""
    if Manifest.read(folder).contents:
        lines = [line for line in (folder / MANIFEST).read_bytes().splitlines() if line.strip()]
        lines[4] = json.dumps(json.loads(lines[4]) | {"deleted_indexes": deleted}).encode()
        return folder / MANIFEST, b"\n".join(lines) + b"\n"
    if is_tub_v2(folder) or exclusions_v1(folder) is None:
        raise KiangError(f"{folder} has a damaged list of deleted records; `kiang tub repair` makes a clean copy")
    return folder / EXCLUSIONS, json.dumps(deleted).encode()
