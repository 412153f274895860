"""Adds records to a tub v2 so that it opens, in Donkeycar too, whenever the program or the power dies.

Each batch reaches the disk in the order that it is referred to: images, catalog lines, then the two manifests,
which are replaced whole.
"""

import json
import os
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from parts.recordings import tub_format as tub
from parts.recordings.tub_format import Contents, Manifest, Record
from vehicle.files import sync_folder, write_file

# Syncs that wait together share one commit of the file system's journal, which an SD card needs to keep up.
_PARALLEL_SYNCS = 8
# Donkeycar cannot open an empty catalog file, and stops reading at a blank line.
_EMPTY_CATALOG = b"\n"


class ImageFile:
    """A record's value that is stored beside the catalog."""

    def __init__(self, content: bytes, suffix: str = ".jpg") -> None:
        self.content, self.suffix = content, suffix


class TubStore:
    def __init__(self, folder: Path) -> None:
        """Continue a tub whose manifest is whole, first mending what a crash left at its end."""
        self.folder = folder
        self._manifest = Manifest.read(folder)
        assert self._manifest.contents is not None
        self._contents = self._manifest.contents
        self._start_index = 0
        self._line_lengths: list[int] = []
        (folder / tub.IMAGES).mkdir(exist_ok=True)
        self._mend_last_catalog()

    @classmethod
    def create(cls, folder: Path, channel_types: Mapping[str, str], metadata: Mapping[str, Any]) -> "TubStore":
        """Start a tub in a folder that exists and is empty."""
        contents = Contents(paths=[_catalog_name(0)], current_index=0)
        manifest = Manifest(dict(channel_types), dict(metadata), {"created_at": time.time()}, contents)
        write_file(folder / tub.MANIFEST, manifest.text().encode())
        return cls(folder)

    @property
    def next_index(self) -> int:
        return self._contents.current_index

    def start_session(self) -> str:
        """The id for one drive's records. It is saved with the first of them."""
        sessions = self._manifest.history.get("sessions") or {"all_full_ids": [], "last_id": -1}
        number = sessions["last_id"] + 1
        name = f"{time.strftime('%y-%m-%d')}_{number}"
        ids = [*sessions["all_full_ids"], name]
        self._manifest.history["sessions"] = {"all_full_ids": ids, "last_id": number, "last_full_id": name}
        return name

    def append(self, records: Sequence[Record]) -> None:
        """Number the records and write them. They are on the disk when this returns."""
        images, lines = {}, []
        for index, record in enumerate(records, self.next_index):
            fields = {**record, tub.INDEX: index}
            for channel, value in record.items():
                if isinstance(value, ImageFile):
                    fields[channel] = f"{index}_{_in_file_name(channel)}_{value.suffix}"
                    images[self.folder / tub.IMAGES / fields[channel]] = value.content
            lines.append(json.dumps(fields, sort_keys=True).encode() + b"\n")
        with ThreadPoolExecutor(_PARALLEL_SYNCS) as pool:
            list(pool.map(_write_synced, images, images.values()))
        sync_folder(self.folder / tub.IMAGES)
        while lines:
            if len(self._line_lengths) >= self._contents.max_len:
                self._contents.paths.append(_catalog_name(len(self._contents.paths)))
                self._start_index, self._line_lengths = self.next_index, []
            room = self._contents.max_len - len(self._line_lengths)
            self._add_lines(lines[:room])
            del lines[:room]
        self._save_manifest()

    def delete(self, indexes: Iterable[int]) -> None:
        """Mark records as deleted, as Donkeycar does. Their lines and images stay."""
        self._contents.deleted_indexes = sorted({*self._contents.deleted_indexes, *indexes})
        self._save_manifest()

    @property
    def _catalog(self) -> Path:
        return self.folder / Path(self._contents.paths[-1]).name

    def _add_lines(self, lines: list[bytes]) -> None:
        if self._line_lengths:
            _write_synced(self._catalog, b"".join(lines), "ab")
        else:
            write_file(self._catalog, b"".join(lines))
        self._line_lengths += map(len, lines)
        self._contents.current_index += len(lines)
        self._save_catalog_manifest()

    def _mend_last_catalog(self) -> None:
        """Leave exactly one line for each record, since Donkeycar finds deleted records by counting lines."""
        self._start_index = (len(self._contents.paths) - 1) * self._contents.max_len
        found = self._catalog.read_bytes() if self._catalog.exists() else b""
        by_index = {}
        for line in found.splitlines():
            if (record := tub.parse_line(line)) and isinstance(record.get(tub.INDEX), int):
                by_index[record[tub.INDEX]] = json.dumps(record, sort_keys=True).encode() + b"\n"
        while self.next_index in by_index:  # written, though the manifest never heard of it
            self._contents.current_index += 1
        lines = [by_index.get(index, b"lost\n") for index in range(self._start_index, self.next_index)]
        self._line_lengths = list(map(len, lines))
        if (mended := b"".join(lines) or _EMPTY_CATALOG) != found:
            write_file(self._catalog, mended)
        self._save_catalog_manifest()
        self._save_manifest()

    def _save_catalog_manifest(self) -> None:
        path = self._catalog.with_suffix(".catalog_manifest")
        about = {"created_at": time.time(), "line_lengths": self._line_lengths, "path": path.name}
        write_file(path, json.dumps(about | {"start_index": self._start_index}).encode() + b"\n")

    def _save_manifest(self) -> None:
        write_file(self.folder / tub.MANIFEST, self._manifest.text().encode())


def _catalog_name(number: int) -> str:
    return f"catalog_{number}.catalog"


def _in_file_name(channel: str) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in channel)


def _write_synced(path: Path, content: bytes, mode: str = "wb") -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
