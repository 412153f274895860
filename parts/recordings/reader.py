"""Opens a recording of any kind."""

import logging
import re
from pathlib import Path

from parts.recordings import tubs
from parts.recordings.images import IMAGE_SUFFIXES
from parts.recordings.recording import Entry, Listing, Recording
from parts.recordings.tub_format import MANIFEST, is_tub_v2
from parts.recordings.udacity import LOG_NAME, list_udacity_log
from vehicle.errors import KiangError
from vehicle.files import at_home
from vehicle.settings import nearest_file

_ARCHIVES = (".zip", ".gz", ".tgz", ".tar", ".xz", ".bz2", ".7z")
_KINDS = "a Donkeycar tub, a Udacity recording or a folder of images"

log = logging.getLogger(__name__)


def open_recording(path: Path | str) -> Recording:
    """A recording to use: it has frames, and anything skipped or guessed has been reported."""
    recording = read_recording(path)
    if len(recording) == 0:
        hint = f"; the images should be in {recording.image_folder}" if recording.damaged_images else ""
        hint = "".join(f"; {note}" for note in recording.notes) or hint
        raise KiangError(
            f"{path} has no usable frames ({recording.deleted} deleted, {recording.damaged} damaged){hint}"
        )
    if recording.damaged:
        log.warning("%s: skipped %d damaged records, leaving %d", path, recording.damaged, len(recording))
    for note in recording.notes:
        log.warning("%s: %s", path, note)
    return recording


def read_recording(path: Path | str, with_deleted: bool = False) -> Recording:
    """A recording to inspect, which may have no frames. `with_deleted` treats deleted records like the rest."""
    path = at_home(path)
    if path.name in (MANIFEST, "meta.json") and path.is_file():
        path = path.parent
    return Recording(path, _list_file(path) if path.is_file() else _list_folder(path, with_deleted))


def holds_a_recording(folder: Path) -> bool:
    """Judged by the names in it alone."""
    names = [path.name for path in folder.iterdir()]
    has_images = any(name.lower().endswith(IMAGE_SUFFIXES) for name in names)
    return has_images or is_tub_v2(folder) or _driving_log(names) is not None


def _list_file(path: Path) -> Listing:
    if path.suffix.lower() in _ARCHIVES:
        raise KiangError(f"{path} is an archive; unpack it and name the folder")
    if path.suffix.lower() in IMAGE_SUFFIXES:
        raise KiangError(f"{path} is one image; name its folder")
    return list_udacity_log(path)


def _list_folder(folder: Path, with_deleted: bool) -> Listing:
    if not folder.is_dir():
        raise KiangError(f"{folder} does not exist" + (nearest_file(folder) or f"; name {_KINDS}"))
    if is_tub_v2(folder):
        return tubs.list_tub_v2(folder, with_deleted)
    if tubs.is_tub_v1(folder):
        return tubs.list_tub_v1(folder, with_deleted)
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if driving_log := _driving_log(names):
        return list_udacity_log(folder / driving_log)
    if images := [name for name in names if name.lower().endswith(IMAGE_SUFFIXES)]:
        tubs.refuse_too_many(len(images), folder)
        return Listing("image folder", folder, [Entry(*pair) for pair in enumerate(sorted(images, key=_natural))])
    inside = sorted((name for name in names if (folder / name).is_dir()), key=_natural)
    hint = f"; try one of its folders: {', '.join(inside[:8])}" if inside else ""
    raise KiangError(f"{folder} is not {_KINDS}{hint}")


def _driving_log(names: list[str]) -> str | None:
    """The log by its usual name, or the only table beside an IMG folder."""
    by_lower_case = {name.lower(): name for name in names}
    tables = [name for name in names if name.lower().endswith(".csv")]
    return by_lower_case.get(LOG_NAME) or (tables[0] if len(tables) == 1 and "img" in by_lower_case else None)


def _natural(name: str) -> tuple[list[str | int], str]:
    """A sorting key that puts 2.jpg before 10.jpg."""
    pieces = re.split(r"([0-9]+)", name.lower())
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], name
