"""How long a long job may go on, how far it has got, and whether the user has asked it to stop."""

import signal
import threading
import time
from contextlib import ExitStack
from types import FrameType
from typing import Any, Self

from vehicle.progress import progress_bar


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
