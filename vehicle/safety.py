"""The rules that decide who is driving, and whether the car may move at all.

Operators call in from their own threads, so a stop never waits for a frame. Their times are on this computer's
monotonic clock, not the world's: a person does not slow down with a simulator.
"""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, Protocol

from vehicle.errors import KiangError

INPUT_LIFETIME = 0.3
"""Seconds for which an operator's input counts. Anything older is dropped, even if it has only just arrived."""
SIMULATED_STOP = 1.0
"""Seconds after which a stop clears by itself in a simulator."""
_CENTRED = 0.05
_TAKEOVER = 0.25
_STEERING_TAKEOVER = 0.6  # a thumb that pushes one stick forward also pushes it a little sideways


class Mode(StrEnum):
    """Who drives. The values are Donkeycar's."""

    MANUAL = "user"
    PILOT_STEERS = "local_angle"
    PILOT = "local"

    @property
    def label(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True, eq=False)
class Operator:
    """One source of commands. Two phones are two operators, and so is one phone that has reconnected."""

    name: str
    patience: float = INPUT_LIFETIME
    """Seconds of silence after which it is lost."""
    may_rest_off_centre: bool = False
    """Such a device is ignored until it has been seen centred: a wrongly mapped trigger reads as full throttle."""


class Sticks(NamedTuple):
    steering: float = 0.0
    throttle: float = 0.0

    @property
    def deflection(self) -> float:
        return max(abs(self.steering), abs(self.throttle))


class Stop(NamedTuple):
    reason: str
    time: float
    fault: bool
    """True if the car failed, rather than a person stopping it or going away."""

    @property
    def emergency(self) -> bool:
        """Whether someone pressed stop."""
        return self.reason.startswith("emergency stop")


class Decision(NamedTuple):
    """What the wheels are asked to do, and what the person at the sticks wanted."""

    steering: float
    throttle: float
    mode: Mode
    user: Sticks


class Wheels(Protocol):
    """A drive train that enforces arming and the cap itself, and may disarm on its own."""

    throttle_cap: float
    steering_trim: float

    @property
    def armed(self) -> bool: ...

    @property
    def stop_reason(self) -> str | None: ...

    @property
    def trouble(self) -> str | None: ...

    def arm(self) -> bool: ...

    def disarm(self) -> None: ...

    def send(self, steering: float, throttle: float, issued_at: float, reverse: bool) -> tuple[float, float]: ...


class Safety:
    """On a physical car it starts disarmed and every stop latches. In a simulator it starts armed and stops clear."""

    def __init__(
        self,
        *,
        physical: bool,
        has_pilot: bool,
        throttle_cap: float,
        tell: Callable[[str], None],
        wheels: Wheels | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.physical = physical
        self.has_pilot = has_pilot
        self.armed = not physical
        self.owner: Operator | None = None
        """The operator who armed the car, and whose loss stops it."""
        self.stopped: Stop | None = None
        """The stop that is in force."""
        self.mode = Mode.PILOT if has_pilot else Mode.MANUAL
        self.on_stop: list[Callable[[Stop], None]] = []
        """Called once the wheels have been told to stop. They must not block."""
        self.lock = threading.RLock()
        """Hold it to do something while the car stays disarmed."""
        self._tell = tell
        self._wheels = wheels
        self._clock = clock
        self._armed_at = -math.inf
        self._closed = False
        self._inputs: dict[Operator, tuple[float, Sticks]] = {}
        self.set_throttle_cap(throttle_cap)

    def is_late(self, sent: float) -> bool:
        return self._clock() - sent > INPUT_LIFETIME

    def report(self, operator: Operator, sticks: Sticks, sent: float | None = None) -> None:
        """Where an operator's sticks were at the time `sent`. This is also its heartbeat."""
        with self.lock:
            self.check()  # or a heartbeat that comes too late would hide the silence before it
            sent = self._clock() if sent is None else min(sent, self._clock())
            if self.is_late(sent) or sent < self._heard(operator) or not all(map(math.isfinite, sticks)):
                return
            if operator.may_rest_off_centre and self.is_late(self._heard(operator)) and sticks.deflection > _CENTRED:
                return
            self._inputs[operator] = (sent, Sticks(*(_clipped(value, 1.0) for value in sticks)))
            if self.armed and self._takes_over(sticks):
                self.mode = Mode.MANUAL
                self._tell(f"Manual: the {operator.name} took over")

    def leave(self, operator: Operator, reason: str) -> None:
        with self.lock:
            self._inputs.pop(operator, None)
            if operator is self.owner:
                self.stop(reason)

    def arm(self, operator: Operator | None) -> bool:
        """Arm the car for `operator`, or for a timed run that nobody has to watch."""
        with self.lock:
            if self.armed or self._closed:
                return self.armed
            fresh = self._fresh()
            pushed = [holder.name for holder, sticks in fresh.items() if sticks.deflection > _CENTRED]
            if operator and operator.may_rest_off_centre and operator not in fresh:
                pushed.append(operator.name)
            if pushed:
                self._tell(f"Not armed: let go of the sticks on the {pushed[0]} first")
            elif self._wheels and not self._wheels.arm():
                self._wheels.disarm()  # its answer may only be late
                self._tell(f"Not armed: {self._wheels.trouble or 'the drive train did not answer'}")
            else:
                self.armed, self.owner, self.stopped, self._armed_at = True, operator, None, self._clock()
                self._tell(f"Armed by the {operator.name if operator else 'command line'}: {self.mode.label}")
            return self.armed

    def stop(self, reason: str, fault: bool = False) -> None:
        with self.lock:
            if self._wheels:
                self._wheels.disarm()
            if self.armed:
                self.armed, self.owner, self.stopped = False, None, Stop(reason, self._clock(), fault)
                self._tell(f"Stopped: {reason}")
                for listener in self.on_stop:
                    listener(self.stopped)

    def close(self, reason: str, fault: bool) -> None:
        """Stop for good: operators that have not been shut down yet cannot arm the car again."""
        with self.lock:
            self._closed = True
            if self.physical:
                self.check()
                self.stop(reason, fault)

    def set_mode(self, mode: Mode) -> None:
        with self.lock:
            if mode is not Mode.MANUAL and not self.has_pilot:
                self._tell("There is no pilot to drive: start with --pilot")
            elif mode is not self.mode:
                self.mode = mode
                self._tell(f"Mode: {mode.label}")

    def set_throttle_cap(self, cap: float) -> None:
        with self.lock:
            self.throttle_cap = min(cap, 1.0) if cap > 0 else 0.0
            if self._wheels:
                self._wheels.throttle_cap = self.throttle_cap

    def check(self) -> None:
        """Apply whatever the passing of time has changed."""
        with self.lock:
            now = self._clock()
            if self.armed and self._wheels and not self._wheels.armed:
                self.stop(self._wheels.stop_reason or "the drive train stopped answering", fault=True)
            elif self.owner and now - max(self._heard(self.owner), self._armed_at) > self.owner.patience:
                self.stop(f"the {self.owner.name} went silent")
            elif self.stopped and not self.physical and now - self.stopped.time >= SIMULATED_STOP:
                self.armed, self.stopped = True, None

    def decide(self, pilot: Sticks | None) -> Decision:
        """The command for this frame, given the pilot's."""
        if pilot is not None and not all(map(math.isfinite, pilot)):
            raise KiangError(f"the pilot gave steering {pilot[0]} and throttle {pilot[1]}, which is not a command")
        with self.lock:
            self.check()
            fresh = self._fresh()
            sticks = self._leading(fresh)
            user = Sticks(sticks.steering, sticks.throttle * self.throttle_cap)  # the stick's whole travel is useful
            if not self.armed:
                return Decision(0.0, 0.0, self.mode, user)
            pilot = pilot or Sticks()
            steering = user.steering if self.mode is Mode.MANUAL else pilot.steering
            throttle = pilot.throttle if self.mode is Mode.PILOT else user.throttle
            if self.owner and self.owner not in fresh:  # a keyboard between two keys: not lost yet, but not holding on
                throttle = 0.0
            return Decision(_clipped(steering, 1.0), _clipped(throttle, self.throttle_cap), self.mode, user)

    def _heard(self, operator: Operator) -> float:
        return self._inputs[operator][0] if operator in self._inputs else -math.inf

    def _fresh(self) -> dict[Operator, Sticks]:
        return {operator: sticks for operator, (sent, sticks) in self._inputs.items() if not self.is_late(sent)}

    def _leading(self, fresh: dict[Operator, Sticks]) -> Sticks:
        """Of several people at the sticks, whoever brakes wins, and then whoever armed the car."""
        in_use = [operator for operator, sticks in fresh.items() if sticks.deflection]
        in_use.sort(key=lambda operator: (fresh[operator].throttle > -_TAKEOVER, operator is not self.owner))
        return fresh[in_use[0]] if in_use else Sticks()

    def _takes_over(self, sticks: Sticks) -> bool:
        if self.mode is Mode.PILOT_STEERS:
            return abs(sticks.steering) > _STEERING_TAKEOVER
        return self.mode is Mode.PILOT and sticks.deflection > _TAKEOVER


def _clipped(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))
