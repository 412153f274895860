"""Donkeycar's tub v2 on disk: names, the five-line manifest, and catalog lines."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, Field, ValidationError

from parts import channels
from vehicle.camera import Camera, SensorCrop
from vehicle.errors import KiangError
from vehicle.settings import Settings

MANIFEST, IMAGES = "manifest.json", "images"
INDEX, SESSION, TIMESTAMP = "_index", "_session_id", "_timestamp_ms"
CAPTURE_TIME, FIRST, SPEED = "cam/time", "cam/first", "enc/speed"
LAP_TIME, DEPARTURES = "lap/time", "lap/departures"
STICK_STEERING, STICK_THROTTLE = "stick/angle", "stick/throttle"
"""The person's command. `user/angle` and `user/throttle`, which Donkeycar trains on, are those of whoever drove."""
ORIGIN_KEY, ORIGIN_VERSION = "kiang", 1

MOMENT_TYPES = {
    channels.IMAGE: "image_array",
    CAPTURE_TIME: "float",
    channels.MODE: "str",
    STICK_STEERING: "float",
    STICK_THROTTLE: "float",
    channels.PILOT_STEERING: "float",
    channels.PILOT_THROTTLE: "float",
    channels.STEERING: "float",
    channels.THROTTLE: "float",
    FIRST: "boolean",
    SPEED: "float",
    LAP_TIME: "float",
    DEPARTURES: "float",
}
"""In the order of `Moment`."""
CHANNEL_TYPES = MOMENT_TYPES | {channels.USER_STEERING: "float", channels.USER_THROTTLE: "float"}
"""The channels of the tubs that we record."""

Record = dict[str, Any]


class Origin(Settings):
    """What a tub of ours says about the world that it was recorded in."""

    version: int = ORIGIN_VERSION
    rate_hz: float = Field(gt=0)
    camera: Camera | None
    sensor_crop: SensorCrop
    physical: bool | None = None
    """Whether the car was a real one. Early tubs do not say."""


class Contents(BaseModel):
    """The manifest's last line."""

    paths: list[str]
    current_index: int = Field(ge=0)
    max_len: int = Field(default=1000, gt=0)
    deleted_indexes: list[int] = []

    @property
    def is_consistent(self) -> bool:
        """Whether the next index belongs in, or just after, the last catalog."""
        return bool(self.paths) and 0 <= len(self.paths) * self.max_len - self.current_index <= self.max_len


@dataclass
class Manifest:
    channel_types: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    history: dict[str, Any] = field(default_factory=dict)
    contents: Contents | None = None
    """None if it was lost: Donkeycar rewrites that line in place for every record."""

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Whatever can still be read."""
        path = folder / MANIFEST
        lines = [line for line in path.read_bytes().splitlines() if line.strip()] if path.is_file() else []
        names, types, metadata, history, contents = [*map(parse_json, lines[:5]), *[None] * 5][:5]
        manifest = cls()
        if isinstance(names, list) and isinstance(types, list):
            manifest.channel_types = dict(zip(map(str, names), map(str, types), strict=False))
        manifest.metadata = metadata if isinstance(metadata, dict) else {}
        manifest.history = history if isinstance(history, dict) else {}
        try:
            manifest.contents = Contents.model_validate(contents)
        except ValidationError:
            manifest.contents = None
        return manifest

    def text(self) -> str:
        assert self.contents is not None
        names, types = list(self.channel_types), list(self.channel_types.values())
        documents = (names, types, self.metadata, self.history, self.contents.model_dump())
        return "".join(json.dumps(document) + "\n" for document in documents)

    def origin(self, folder: Path) -> Origin | None:
        """None for a tub that another program recorded."""
        stated = self.metadata.get(ORIGIN_KEY)
        if not isinstance(stated, dict):
            return None
        if stated.get("version") != ORIGIN_VERSION:
            raise KiangError(f"{folder} was recorded by a newer Kiang (format {stated.get('version')}); update Kiang")
        return Origin.parse(stated, str(folder / MANIFEST))


def parse_json(text: bytes) -> Any:
    """None if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None


def parse_line(line: bytes) -> Record | None:
    """The record on a catalog line. After a power cut a whole one may follow zeros or the stump of another."""
    record = parse_json(line)
    if record is None:
        record = parse_json(line[line.rfind(b'{"') :].rstrip(b"\0\r\n"))
    return record if isinstance(record, dict) else None


def is_tub_v2(folder: Path) -> bool:
    return any(folder.glob("catalog_*.catalog")) or Manifest.read(folder).contents is not None
