"""The vehicle loop: Donkeycar-style parts that exchange named, timestamped channels.

There is no timer. The first part is the camera, whose `run` blocks until a frame arrives, and the rest follow at once.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from vehicle.errors import KiangError, WorldEnded
from vehicle.settings import nearest

TIME_SUFFIX = ":time"
"""The input `steering:time` is the timestamp of the channel `steering`."""
_TIMED_TICKS = 2000


class Stamped(NamedTuple):
    """What a part returns to date its outputs itself, as a camera does with the capture time."""

    value: Any
    time: float


class Timing(NamedTuple):
    part: str
    median_ms: float
    p99_ms: float


@dataclass
class _Slot:
    name: str
    part: Any
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    threaded: bool
    run_condition: str | None
    dated_by: tuple[str, ...]
    """Timestamps of the inputs that earlier parts write. A later part's output is feedback, and dates nothing."""
    thread: threading.Thread | None = None
    thread_error: BaseException | None = None
    durations: deque[float] = field(default_factory=lambda: deque(maxlen=_TIMED_TICKS))


class Vehicle:
    """Runs parts in the order added. An output is as old as the oldest input that it was made from."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.channels: dict[str, Any] = {}
        self.ticks = 0
        self.on = True
        """Set it to False, from any thread, to end the loop after this tick."""
        self._clock = clock
        self._slots: list[_Slot] = []

    def add(
        self,
        part: Any,
        inputs: Sequence[str] = (),
        outputs: Sequence[str] = (),
        threaded: bool = False,
        run_condition: str | None = None,
    ) -> None:
        """Add a part with `run(*inputs)`, or with `update()` and `run_threaded(*inputs)` if it is threaded."""
        name = type(part).__name__
        if isinstance(inputs, str) or isinstance(outputs, str):
            raise KiangError(f"the inputs and outputs of {name} must be lists of channel names, not one string")
        for method in ("update", "run_threaded") if threaded else ("run",):
            if not callable(getattr(part, method, None)):
                raise KiangError(f"{name} cannot be a {'threaded ' * threaded}part: it has no {method}() method")
        written = self._produced()
        dated_by = tuple(channel + TIME_SUFFIX for channel in inputs if channel in written)
        self._slots.append(_Slot(name, part, tuple(inputs), tuple(outputs), threaded, run_condition, dated_by))

    def start(self, seconds: float | None = None, max_loop_count: int | None = None) -> None:
        """Run until stopped, or for `seconds` on the clock. However it ends, every part is shut down.

        First each part that has a `halt()` is halted, so that the wheels stop before anything slow is closed.
        """
        with ExitStack() as closing:
            for method in ("shutdown", "halt"):
                for slot in reversed(self._slots):
                    if hasattr(slot.part, method):
                        closing.callback(getattr(slot.part, method))
            self._check_wiring()
            self._start_threads()
            deadline = math.inf if seconds is None else self._clock() + seconds - 1e-9
            try:
                while self.on and self.ticks != max_loop_count and self._clock() < deadline:
                    self._tick()
            except WorldEnded:
                pass

    def timings(self) -> list[Timing]:
        """How long each part's recent runs took. The camera's time includes its wait for the frame."""
        recent = [(slot.name, slot.durations.copy()) for slot in self._slots if slot.durations]
        return [Timing(name, *(1e3 * np.percentile(durations, [50, 99])).tolist()) for name, durations in recent]

    def _produced(self) -> set[str]:
        return {channel for slot in self._slots for channel in slot.outputs}

    def _check_wiring(self) -> None:
        produced = self._produced() | set(self.channels)
        for slot in self._slots:
            for channel in (*slot.inputs, *filter(None, [slot.run_condition])):
                if channel.removesuffix(TIME_SUFFIX) not in produced:
                    raise KiangError(f"{slot.name} reads {channel}, which no part writes; {nearest(channel, produced)}")

    def _start_threads(self) -> None:
        def update(slot: _Slot) -> None:
            try:
                slot.part.update()
            except BaseException as error:
                slot.thread_error = error

        for slot in self._slots:
            if slot.threaded:
                slot.thread = threading.Thread(target=update, args=(slot,), name=slot.name, daemon=True)
                slot.thread.start()

    def _tick(self) -> None:
        channels = self.channels
        for slot in self._slots:
            if slot.thread is not None and not slot.thread.is_alive():
                cause = f": {slot.thread_error!r}" if slot.thread_error else ""
                raise KiangError(f"the thread of {slot.name} has died{cause}") from slot.thread_error
            if slot.run_condition is not None and not channels.get(slot.run_condition):
                continue
            started = time.perf_counter()
            run = slot.part.run_threaded if slot.threaded else slot.part.run
            result = run(*[channels.get(channel) for channel in slot.inputs])
            if result is not None and slot.outputs:
                self._store(slot, result)
            slot.durations.append(time.perf_counter() - started)
        self.ticks += 1

    def _store(self, slot: _Slot, result: Any) -> None:
        if isinstance(result, Stamped):
            result, stamp = result
        else:
            stamps = [self.channels[name] for name in slot.dated_by if name in self.channels]
            stamp = min(stamps) if stamps else self._clock()
        values = (result,) if len(slot.outputs) == 1 else result
        if not hasattr(values, "__len__") or len(values) < len(slot.outputs):
            raise KiangError(f"{slot.name} must return one value for each of {', '.join(slot.outputs)}")
        for channel, value in zip(slot.outputs, values, strict=False):
            self.channels[channel] = value
            self.channels[channel + TIME_SUFFIX] = stamp
