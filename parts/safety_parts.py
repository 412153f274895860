"""The safety rules as parts: one between the pilot and the wheels, and one that watches from its own thread."""

import signal
import sys
import threading
import traceback

from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.safety import Decision, Mode, Safety, Sticks

_SETTLING_FRAMES = 60
_CHECK_PERIOD = 0.02
HANG_SECONDS = 5.0
"""The wheels stop long before. This is only how long a stuck loop gets before the program gives up on it."""


class Supervisor:
    """The pilot's command in. Out come the decision, the mode, and the steering and throttle of the person."""

    def __init__(self, safety: Safety) -> None:
        self._safety = safety

    def run(self, steering: float | None, throttle: float | None) -> tuple[Decision, Mode, float, float]:
        decision = self._safety.decide(None if steering is None or throttle is None else Sticks(steering, throttle))
        return decision, decision.mode, *decision.user

    def halt(self) -> None:
        error = sys.exception()
        if isinstance(error, Exception):
            self._safety.close(str(error) if isinstance(error, KiangError) else repr(error), fault=True)
        else:
            self._safety.close(str(error or "") or "the drive ended", fault=False)


class Watchdog:
    """Notices a lost operator without waiting for a frame, and ends a loop that is stuck."""

    def __init__(self, safety: Safety) -> None:
        self._safety = safety
        self._ended = threading.Event()
        self._loop_thread: int | None = None
        self._stuck_at: str | None = None
        self._checks_since_tick = 0  # counted, not timed: a suspended program is not a stuck one

    def update(self) -> None:
        while not self._ended.wait(_CHECK_PERIOD):
            self._safety.check()
            self._checks_since_tick += 1
            if self._checks_since_tick == round(HANG_SECONDS / _CHECK_PERIOD):
                self._interrupt_loop()

    def run_threaded(self) -> None:
        self._loop_thread = threading.get_ident()
        self._checks_since_tick = 0

    def halt(self) -> None:
        self._ended.set()

    def shutdown(self) -> None:
        if self._stuck_at:
            raise KiangError(f"the loop was stuck for {HANG_SECONDS:g} s in {self._stuck_at}")

    def _interrupt_loop(self) -> None:
        main = threading.main_thread().ident
        if main is not None and self._loop_thread == main:
            place = traceback.extract_stack(sys._current_frames()[main])[-1]
            self._stuck_at = f"{place.name}(), {place.filename} line {place.lineno}"
            signal.pthread_kill(main, signal.SIGINT)


class TimedArming:
    """Arms the car once, with no key press, as soon as a frame has made it through the loop.

    A camera often starts dark, so a pilot that sees nothing is given a moment first.
    """

    def __init__(self, safety: Safety, pilot: Pilot | None = None) -> None:
        self._safety, self._pilot = safety, pilot
        self._done, self._frames = False, 0

    def run(self) -> None:
        self._frames += 1
        if not self._done and self._pilot and self._pilot.trouble and self._frames < _SETTLING_FRAMES:
            return
        if not self._done and not self._safety.arm(None):
            raise KiangError("--arm could not arm the car, for the reason given above")
        self._done = True
