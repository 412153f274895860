"""Signals that would kill the program unwind it instead, so that whatever it started is ended."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

INTERRUPTED_STATUS = 130
"""A command's exit status after it has saved what it had and stopped early."""
KILLING_SIGNALS = ("SIGTERM", "SIGHUP", "SIGQUIT")
_GRACE_SECONDS = 3.0


@contextmanager
def ended_by_signals(names: Sequence[str] = ("SIGINT", *KILLING_SIGNALS)) -> Iterator[list[Callable[[], None]]]:
    """Each of these signals acts as Ctrl-C. Another soon after is ignored, so that the unwinding can finish.

    Python drops an exception raised inside a destructor, so what must happen regardless goes in the yielded list.
    """
    first = math.inf
    listeners: list[Callable[[], None]] = []

    def end(number: int, _: object) -> None:
        nonlocal first
        now = time.monotonic()
        if not first <= now < first + _GRACE_SECONDS:
            first = min(first, now)
            for listener in listeners:
                listener()
            raise KeyboardInterrupt("Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name)

    may_handle = threading.current_thread() is threading.main_thread()
    numbers = {name: getattr(signal, name) for name in names if may_handle and hasattr(signal, name)}
    if "SIGHUP" in numbers and signal.getsignal(numbers["SIGHUP"]) == signal.SIG_IGN:  # started with nohup
        del numbers["SIGHUP"]
    earlier = {number: signal.signal(number, end) for number in numbers.values()}
    try:
        yield listeners
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
