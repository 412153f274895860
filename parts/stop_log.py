"""Keeps the last seconds of the drive, and saves them with the reason whenever the car stops."""

import itertools
import json
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from parts.pictures import shrunk
from parts.recordings.writer import Moment, TubWriter
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.safety import Stop
from vehicle.world import WorldInfo

KEPT_SECONDS = 10.0
_KEPT_WIDTH = 160
_FORMAT_VERSION = 1


class StopLog:
    """Each stop becomes a tub in `folder`, with the reason in its `stop.json`."""

    def __init__(self, folder: Path, world: WorldInfo, tell: Callable[[str], None]) -> None:
        self._folder = folder
        self._world = world
        self._tell = tell
        self._moments: deque[Moment] = deque(maxlen=round(1.5 * KEPT_SECONDS * world.rate_hz))
        self._saver = ThreadPoolExecutor(1, "stop log")

    def run(self, image: np.ndarray | None, capture_time: float, *mode_and_commands: Any) -> None:
        if image is not None:
            self._moments.append(Moment(shrunk(image, _KEPT_WIDTH), capture_time, *mode_and_commands))
            while self._moments[0].capture_time < capture_time - KEPT_SECONDS:
                self._moments.popleft()

    def save(self, stop: Stop) -> None:
        """Returns at once: the disk is another thread's business."""
        self._saver.submit(self._write, stop, datetime.now().astimezone(), self._moments.copy())

    def shutdown(self) -> None:
        self._saver.shutdown()

    def _write(self, stop: Stop, when: datetime, moments: deque[Moment]) -> None:
        # A Pi's date can repeat after a power cut, so the name alone is not unique.
        stem = when.strftime("%Y-%m-%d_%H-%M-%S")
        names = itertools.chain([stem], (f"{stem}_{number}" for number in itertools.count(2)))
        facts = {"version": _FORMAT_VERSION, **stop._asdict(), "date": when.isoformat(timespec="seconds")}
        try:
            folder = next(self._folder / name for name in names if not (self._folder / name).exists())
            with TubWriter(folder, self._world) as tub:
                write_file(folder / "stop.json", json.dumps(facts, indent=2) + "\n")
                tub.write(list(moments))
        except (OSError, KiangError) as error:
            self._tell(f"The stop could not be saved in {self._folder}: {error}")
