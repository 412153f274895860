"""A recorded drive, whatever format it came in."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from parts.recordings.images import ImageChecker, read_image
from parts.recordings.timeline import make_timeline
from vehicle.camera import Camera, SensorCrop
from vehicle.progress import tracked
from vehicle.view import View

MAX_RECORDS = 2_000_000
MANUAL = "user"
_UNKNOWN = (math.nan, math.nan)


class Entry(NamedTuple):
    """One record as a format's reader finds it, before its image has been checked."""

    number: int
    image: str
    stamp: float = math.nan
    """Seconds on any clock."""
    command: tuple[float, float] = _UNKNOWN
    mode: str = ""
    applied: tuple[float, float] = _UNKNOWN
    speed: float = math.nan
    session: str = ""
    first: bool = False
    side_images: tuple[str, str] | None = None
    lap: tuple[float, float] = _UNKNOWN
    """A lap time and a count of departures."""


@dataclass
class Listing:
    """What a format's reader finds."""

    kind: str
    image_folder: Path
    entries: list[Entry]
    """Those neither deleted nor unreadable, with rising numbers."""
    deleted: int = 0
    unreadable: int = 0
    nominal_hz: float = 20.0
    camera: Camera | None = None
    sensor_crop: SensorCrop = "full"
    notes: list[str] = field(default_factory=list)


class Recording:
    """The usable frames of a recording, in order. Each array has a row per frame; images stay on disk."""

    def __init__(self, path: Path, listing: Listing) -> None:
        entries = _with_whole_images(listing)
        self.path = path
        self.kind = listing.kind
        self.image_folder = listing.image_folder
        self.camera = listing.camera
        """The nominal camera, if it is known."""
        self.sensor_crop = listing.sensor_crop
        self.deleted = listing.deleted
        self.damaged_images = len(listing.entries) - len(entries)
        self.damaged = listing.unreadable + self.damaged_images
        self.notes = listing.notes
        """What the reader had to guess or leave out."""

        self.names = [entry.image for entry in entries]
        self.indexes = np.array([entry.number for entry in entries], np.int64)
        """Each frame's record number in the files."""
        self.commands = _pairs([entry.command for entry in entries])
        """The person's steering and throttle, NaN where unknown."""
        self.applied = _pairs([entry.applied for entry in entries])
        """The command that reached the wheels, NaN where unknown."""
        self.modes = np.array([entry.mode for entry in entries], str)
        """`user`, `local_angle` or `local`; empty where unknown."""
        self.speed = np.array([entry.speed for entry in entries], np.float32)
        """In m/s, NaN where unknown."""
        self.lap_times, self.departures = _pairs([entry.lap for entry in entries]).T
        """What a simulator saw end since the previous frame: a lap, and how many crashes. NaN if no lap or unknown."""
        self._side_images = [entry.side_images for entry in entries]

        starts = [entry.first or entry.session != entries[max(i - 1, 0)].session for i, entry in enumerate(entries)]
        stamps = np.array([entry.stamp for entry in entries], float)
        timeline = make_timeline(stamps, self.indexes, np.array(starts, bool), listing.nominal_hz)
        self.time = timeline.time
        """Seconds since the first frame, strictly increasing."""
        self.first = timeline.first
        """True at the start and after each pause."""
        self.rate_hz = timeline.rate_hz

    def __len__(self) -> int:
        return len(self.names)

    @property
    def driving_time(self) -> np.ndarray:
        """Like `time`, with each pause cut to one frame period."""
        steps = np.where(self.first, 1 / self.rate_hz, np.diff(self.time, prepend=0))
        steps[:1] = 0
        return np.cumsum(steps)

    @property
    def by_hand(self) -> np.ndarray:
        """True where a person was steering, so that `commands` says how to drive."""
        return (self.modes == MANUAL) & np.isfinite(self.commands[:, 0])

    def frame(self, i: int) -> np.ndarray:
        """RGB bytes [height, width, 3]."""
        return read_image(self.image_folder / self.names[i])

    def frames(self) -> Iterator[np.ndarray]:
        return map(self.frame, range(len(self)))

    def through_its_camera(self, view: View) -> View:
        """The same band and size as `view`, of this recording's picture."""
        rows, columns, _ = self.frame(0).shape
        aspect = float(np.clip(columns / rows, 0.5, 4))
        return view.model_copy(update={"camera": self.camera, "aspect": aspect, "sensor_crop": self.sensor_crop})

    def side_frame(self, i: int, side: Literal["left", "right"]) -> np.ndarray | None:
        """The picture from one of Udacity's side cameras, if it was kept."""
        names = self._side_images[i]
        path = names and self.image_folder / names[side == "right"]
        return read_image(path) if path and ImageChecker().is_whole(str(path)) else None


def _with_whole_images(listing: Listing) -> list[Entry]:
    checker, folder = ImageChecker(), f"{listing.image_folder}{os.sep}"
    entries = tracked("Checking images", listing.entries)
    whole = [entry for entry in entries if checker.is_whole(folder + entry.image)]
    if checker.too_large:
        listing.notes.append(checker.too_large)
    return whole


def _pairs(pairs: Sequence[tuple[float, float]]) -> np.ndarray:
    return np.array(pairs, np.float32).reshape(-1, 2)
