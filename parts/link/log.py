"""The moments that the car has collected, numbered, and kept until well after the laptop has them."""

import itertools
import threading
import zipfile
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Self

import numpy as np

from controllers.learning.messages import Message, State
from vehicle.files import replacing

CAPACITY = 9000
"""Five minutes at 30 frames a second."""
_SPARE_SHARE = 0.25
_VERSION = 1


class MomentLog:
    """The latest delivered moments stay even when it is full: a laptop that is killed resumes from before them."""

    def __init__(self, run: str, start: int, capacity: int = CAPACITY) -> None:
        self.run = run
        self._start = self._delivered = start
        self._moments: deque[State] = deque()
        self._capacity, self._lock = capacity, threading.Lock()

    @property
    def undelivered(self) -> int:
        return self._start + len(self._moments) - self._delivered

    def continues(self, run: str, received: int) -> bool:
        """Whether this holds what comes next for a laptop that has `received` moments of that run."""
        return run == self.run and self._start <= received <= self._start + len(self._moments)

    def add(self, moment: State) -> bool:
        """False if it is full of moments that the laptop has yet to get."""
        with self._lock:
            if self.undelivered >= self._capacity:
                return False
            self._moments.append(moment)
            if len(self._moments) > self._capacity * (1 + _SPARE_SHARE):
                self._moments.popleft()
                self._start += 1
        return True

    def after(self, received: int, most: int) -> State:
        """The next moments, stacked, for a laptop that has `received` of them."""
        with self._lock:
            self._delivered = received
            moments = list(itertools.islice(self._moments, received - self._start, received - self._start + most))
        return _stacked(moments)

    def save(self, path: Path) -> None:
        with self._lock:
            header, moments = {"version": _VERSION, "run": self.run, "start": self._start}, list(self._moments)
        with replacing(path) as temporary, temporary.open("wb") as file:
            Message(header, _stacked(moments)).write(file)

    @classmethod
    def load(cls, path: Path) -> Self | None:
        with suppress(OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError), path.open("rb") as file:
            header, columns = Message.read(file)
            if header["version"] == _VERSION:
                log = cls(header["run"], header["start"])
                log._moments.extend(unstacked(columns))
                return log
        return None


def _stacked(moments: list[State]) -> State:
    return {name: np.array([moment[name] for moment in moments]) for name in (moments[0] if moments else ())}


def unstacked(columns: State) -> list[State]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
