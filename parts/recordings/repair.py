"""Copies what is usable in a tub to a new one that Donkeycar can train on."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from parts import channels
from parts.recordings import tub_format as tub
from parts.recordings import tubs
from parts.recordings.images import file_name
from parts.recordings.recording import Recording
from parts.recordings.staging import new_folder
from parts.recordings.store import ImageFile, TubStore
from parts.recordings.tub_format import Manifest, Record
from vehicle.errors import KiangError
from vehicle.progress import tracked

_BATCH = 250
_TYPE_NAMES = {bool: "boolean", int: "float", float: "float", list: "list"}


def repair_tub(recording: Recording, out: Path) -> None:
    """Write the usable records, with all their channels and their images' own bytes, as a tub v2 at `out`."""
    if recording.kind not in (tubs.V1, tubs.V2):
        raise KiangError(f"{recording.path} is not a tub, and needs no repair: Kiang skips its damaged records")
    if out.exists():
        raise KiangError(f"{out} already exists, and repair overwrites nothing; name a new folder with --out")
    if recording.path.resolve() in out.resolve().parents:
        raise KiangError(f"{out} is inside the tub, which repair leaves as it is; name another folder with --out")
    manifest = Manifest.read(recording.path)
    records = _usable_records(recording, manifest)
    channel_types = manifest.channel_types or _guess_types(records)
    image_channels = {channels.IMAGE, *(name for name, kind in channel_types.items() if kind.endswith("_array"))}
    copies = _copies(recording, records, image_channels)
    with new_folder(out) as temporary:
        store = TubStore.create(temporary, channel_types, manifest.metadata)
        while batch := list(itertools.islice(copies, _BATCH)):
            store.append(batch)


def _usable_records(recording: Recording, manifest: Manifest) -> list[Record]:
    folder = recording.path
    found = tubs.records_v1(folder) if recording.kind == tubs.V1 else tubs.records_v2(folder, manifest)
    by_index = {index: record for index, record in found if record}
    return [by_index[index] for index in recording.indexes.tolist()]


def _guess_types(records: list[Record]) -> dict[str, str]:
    """For a tub whose manifest does not say."""
    examples = {name: value for record in records for name, value in record.items() if value is not None}
    return {
        name: "image_array" if str(value).endswith((".jpg", ".png")) else _TYPE_NAMES.get(type(value), "str")
        for name, value in examples.items()
        if not name.startswith("_")
    }


def _copies(recording: Recording, records: list[Record], image_channels: set[str]) -> Iterator[Record]:
    for record, seconds, first in zip(tracked("Copying", records), recording.time, recording.first, strict=True):
        copy = {name: value for name, value in record.items() if value is not None}
        for channel in image_channels & set(copy):
            path = recording.image_folder / file_name(str(copy.pop(channel)))
            if path.is_file():
                copy[channel] = ImageFile(path.read_bytes(), path.suffix)
        copy.setdefault(tub.TIMESTAMP, round(1000 * float(seconds)))
        if first:  # renumbering closes the gaps that may have marked a pause
            copy[tub.FIRST] = True
        yield copy
