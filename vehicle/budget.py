"""How long a long job may go on, how far it has got, and whether the user has asked it to stop."""

import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import FrameType
from typing import Any, Self

from tqdm import tqdm

from vehicle.activity import doing


@contextmanager
def progress_bar(label: str, total: float, layout: str = "{n_fmt}/{total_fmt} ") -> Iterator[tqdm]:
    """On standard error: live in a terminal, and a line now and then in a log. A short job shows none."""
    live = sys.stderr.isatty()
    bar = tqdm(
        desc=label,
        total=total,
        file=sys.stderr if live else _Log(),
        position=None if live else 0,
        bar_format="{desc}: {percentage:3.0f}%|{bar:12}| " + layout + "[{elapsed}<{remaining}]{postfix}",
        mininterval=0.25 if live else 5,
        miniters=0,
        delay=1,
    )

    def show() -> None:
        bar.delay = 0  # or it would not know that it has a line to end
        bar.refresh()

    with bar, doing(show):
        yield bar


class _Log:
    """Gives each state of a bar a line of its own."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)


class Budget:
    """Ends at `steps` or `minutes`, whichever is first. Inside `with`, the first Ctrl-C or SIGTERM ends it cleanly."""

    def __init__(self, label: str, steps: int | None, minutes: float | None) -> None:
        self.steps_done, self.interrupted = 0, False
        self._label, self.steps, self._minutes = label, steps, minutes
        self._earlier_seconds, self._started = 0.0, time.monotonic()
        self._handlers: dict[signal.Signals, Any] = {}
        self._showing = ExitStack()

    @property
    def seconds(self) -> float:
        return self._earlier_seconds + time.monotonic() - self._started

    @property
    def progress(self) -> float:
        by_steps = self.steps_done / self.steps if self.steps else 0.0
        by_time = self.seconds / 60 / self._minutes if self._minutes else 0.0
        return min(max(by_steps, by_time), 1.0)

    @property
    def over(self) -> bool:
        return self.interrupted or self.progress >= 1

    def resume(self, steps_done: int, seconds: float) -> None:
        self.steps_done, self._earlier_seconds = steps_done, seconds

    def spend(self, steps: int, status: str) -> None:
        self.steps_done += steps
        self._bar.set_postfix_str(status, refresh=False)
        self._bar.update(int(1000 * self.progress) - self._bar.n)

    def __enter__(self) -> Self:
        self._started = time.monotonic()
        self._bar = self._showing.enter_context(progress_bar(self._label, 1000, layout=""))
        if threading.current_thread() is threading.main_thread():
            self._handlers = {number: signal.signal(number, self._stop) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        self._showing.close()
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _stop(self, number: int, frame: FrameType | None) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True


def run_folder(out: Path) -> Path:
    """Where the logs, pictures and checkpoint of the run that makes `out` are kept."""
    return out.with_name(out.name + ".run")


def unfinished(out: Path) -> Path:
    """Where an interrupted run leaves its result, rather than replace an earlier one at `out`."""
    return run_folder(out) / f"unfinished{out.suffix}"
