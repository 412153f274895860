"""Keeps a busy command from seeming hung: when it has printed nothing for a while, this shows what it is doing."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from datetime import timedelta
from typing import Any, TextIO

from vehicle.activity import under_way

_LONGEST_SILENCE = 1.25  # loading a large library holds the interpreter for a while, which adds to it
_CHECKS = 10  # in that time


@contextmanager
def signs_of_life(longest_silence: float = _LONGEST_SILENCE) -> Iterator[None]:
    """They go to standard error: as a line that wipes itself on a terminal, and as plain lines in a log."""
    signs, ended = _Signs(sys.stderr, longest_silence), threading.Event()

    def keep_watch() -> None:
        with suppress(OSError):  # nobody is reading any more
            while not ended.wait(longest_silence / _CHECKS):
                signs.show_if_due()

    threading.Thread(target=keep_watch, name="signs of life", daemon=True).start()
    with redirect_stdout(_Watched(sys.stdout, signs.make_way)), redirect_stderr(_Watched(sys.stderr, signs.make_way)):
        try:
            yield
        finally:
            ended.set()
            signs.make_way("")


class _Signs:
    def __init__(self, stream: TextIO, longest_silence: float) -> None:
        self._stream, self._longest_silence = stream, longest_silence
        self._started = self._last_output = time.monotonic()
        self._lock = threading.RLock()  # a signal handler may print
        self._note = ""
        self._unfinished_width = 0

    def make_way(self, text: str) -> None:
        with self._lock:
            self._replace_note("")
            self._last_output, self._unfinished_width = time.monotonic(), len(text.rpartition("\n")[2])

    def show_if_due(self) -> None:
        with self._lock:
            now, [activity] = time.monotonic(), under_way[-1:] or [None]
            if activity is None:
                self._replace_note("")
            if activity is None or (now - self._last_output < self._longest_silence and not self._note):
                return
            if isinstance(activity, str):
                self._last_output = now
                self._show(f"{activity} [{timedelta(seconds=int(now - self._started))}]")
                return
        activity()  # a bar has its own lock, and takes that one first

    def _show(self, note: str) -> None:
        if self._stream.isatty():
            self._replace_note(note)
        else:
            print(note, file=self._stream, flush=True)

    def _replace_note(self, note: str) -> None:
        """It covers any bar, and leaves the cursor at the start of the line."""
        if note != self._note:
            width = max(len(self._note), self._unfinished_width - 1)
            print(f"\r{note:{width}}\r", end="", file=self._stream, flush=True)
            self._note, self._unfinished_width = note, 0


class _Watched:
    """A stream that tells of each write before it is made."""

    def __init__(self, stream: TextIO, before_writing: Callable[[str], None]) -> None:
        self._stream, self._before_writing = stream, before_writing

    def write(self, text: str) -> int:
        if text and isinstance(text, str):  # click tries a stream out with bytes
            self._before_writing(text)
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
