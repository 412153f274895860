"""Writes moments of a drive to a tub of our own."""

import errno
import math
import shutil
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from filelock import AcquireReturnProxy, FileLock, Timeout

from parts import channels
from parts.pictures import jpeg
from parts.recordings import tub_format as tub
from parts.recordings.recording import MANUAL
from parts.recordings.staging import new_folder
from parts.recordings.store import ImageFile, TubStore
from parts.recordings.tub_format import Manifest, Origin, Record
from vehicle.errors import KiangError
from vehicle.safety import Mode
from vehicle.world import WorldInfo

RESERVE_BYTES = 20_000_000
"""Free space that recording leaves for the system and for saving a calibration."""
_JPEG_QUALITY = 90


class Moment(NamedTuple):
    """One frame and what went with it. A value that is None or not finite is left out of the tub."""

    image: np.ndarray
    capture_time: float
    mode: str | None = MANUAL
    user_steering: float | None = None
    user_throttle: float | None = None
    pilot_steering: float | None = None
    pilot_throttle: float | None = None
    steering: float | None = None
    throttle: float | None = None
    first: bool = False
    """The car has just been placed."""
    speed: float | None = None
    lap_time: float | None = None
    """Of a lap that has ended since the previous moment."""
    departures: int | None = None
    """Crashes since the previous moment, in a world that reports them."""


class TubWriter:
    """Starts a tub, or adds a drive to one of ours. Each call returns when its work is on the disk."""

    def __init__(self, folder: Path, world: WorldInfo) -> None:
        self.folder = folder
        origin = Origin(
            rate_hz=world.rate_hz, camera=world.camera, sensor_crop=world.sensor_crop, physical=world.physical
        )
        metadata = {tub.ORIGIN_KEY: origin.model_dump()}
        if not folder.exists():
            with new_folder(folder) as temporary:
                TubStore.create(temporary, tub.CHANNEL_TYPES, metadata)
        if not _is_empty(folder):
            _check_ours(folder, origin)
        self._lock = locked_tub(folder).lock
        try:
            self._store = (
                TubStore.create(folder, tub.CHANNEL_TYPES, metadata) if _is_empty(folder) else TubStore(folder)
            )
        except BaseException:
            self.close()
            raise
        self._session = self._store.start_session()
        self._clock_offset: float | None = None

    @property
    def next_index(self) -> int:
        return self._store.next_index

    def write(self, moments: Sequence[Moment]) -> None:
        """Raises OSError if the disk is full or fails. The tub is still whole then, but this writer is finished."""
        if shutil.disk_usage(self.folder).free < RESERVE_BYTES:
            raise OSError(errno.ENOSPC, "the disk is full", str(self.folder))
        self._store.append([self._record(moment) for moment in moments])

    def delete(self, indexes: Iterable[int]) -> None:
        self._store.delete(indexes)

    def close(self) -> None:
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _record(self, moment: Moment) -> Record:
        record: Record = {tub.STICK_STEERING: 0.0, tub.STICK_THROTTLE: 0.0}  # hands off is zero
        values: Sequence[Any] = moment
        for (channel, kind), value in zip(tub.MOMENT_TYPES.items(), values, strict=True):
            if kind == "float" and value is not None and math.isfinite(value):
                record[channel] = round(float(value), 6)
        # Donkeycar trains on these two, and fails without them. A pilot's throttle is taken as capped, like a person's.
        mode = str(moment.mode or MANUAL)
        steering = record.get(tub.STICK_STEERING if mode == MANUAL else channels.PILOT_STEERING, 0.0)
        throttle = record.get(channels.THROTTLE if mode == Mode.PILOT else tub.STICK_THROTTLE, 0.0)
        record |= {channels.USER_STEERING: steering, channels.USER_THROTTLE: throttle}
        # The stamp follows the world's clock, so it is right in a fast simulator and when a Pi sets its date.
        if self._clock_offset is None:
            self._clock_offset = time.time() - moment.capture_time
        return record | {
            channels.IMAGE: ImageFile(jpeg(moment.image, _JPEG_QUALITY)),
            channels.MODE: mode,
            tub.FIRST: bool(moment.first),
            tub.SESSION: self._session,
            tub.TIMESTAMP: round(1000 * (self._clock_offset + moment.capture_time)),
        }


def locked_tub(folder: Path) -> AcquireReturnProxy:
    """One writer at a time may change a tub."""
    try:
        return FileLock(folder / ".lock", blocking=False, thread_local=False).acquire()
    except Timeout:
        raise KiangError(f"another drive is recording into {folder}; stop it, or name another folder") from None


def _is_empty(folder: Path) -> bool:
    """Hidden files do not count: systems leave them everywhere."""
    return folder.is_dir() and all(path.name.startswith(".") for path in folder.iterdir())


def _check_ours(folder: Path, origin: Origin) -> None:
    manifest = Manifest.read(folder)
    stored = manifest.origin(folder)
    if stored is None or manifest.channel_types != tub.CHANNEL_TYPES:
        problem = "exists and is not a tub that Kiang recorded"
    elif manifest.contents is None or not manifest.contents.is_consistent:
        problem = "has a damaged manifest (`kiang tub repair` makes a clean copy)"
    elif (stored.camera, stored.sensor_crop) != (origin.camera, origin.sensor_crop):
        problem = "was recorded with another camera or sensor crop"
    elif stored.physical not in (None, origin.physical):
        problem = f"was recorded {'on a physical car' if stored.physical else 'in a simulator'}"
    else:
        return
    raise KiangError(f"{folder} {problem}, so it was left alone; record into a new folder")
