"""The rules that the actuator process enforces, whatever the loop asks of it."""

import math
from collections.abc import Sequence

from parts.actuator.protocol import MAX_COMMAND_AGE, Request, Status
from parts.actuator.reversing import Reversing
from parts.actuator.wheels import SMALLEST_THROTTLE, Wheels

FIRST_COMMAND_SECONDS = 1.0
"""How long a freshly armed car, still at neutral, waits for its first command."""
WRITE_PATIENCE = 0.1
"""Writes that fail for longer than this disarm the car."""
_ESC_NEUTRAL_BAND = 0.1


def _clip(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))


class Guard:
    """Starts disarmed, with wheels that are at neutral."""

    def __init__(self, wheels: Wheels, now: float, calibrating: bool = False) -> None:
        esc = wheels.config.throttle
        self._wheels = wheels
        self._calibrating = calibrating
        self._cap, self._trim = 0.0, wheels.config.steering.trim  # until the loop sends its limits
        self._reversing = Reversing(
            has_brake=esc.reversing == "double-tap"
            and (wheels.esc is not None or wheels.config.drive_train.kind == "MM1"),
            neutral_band=SMALLEST_THROTTLE if esc.forward_start and esc.reverse_start else _ESC_NEUTRAL_BAND,
        )
        self._throttle_from = now
        if wheels.esc and not wheels.esc_armed:
            self._throttle_from += esc.arming_seconds
        self._command: Request | None = None
        self._failing_since: float | None = None
        self._needs_write = False
        self.deadline = math.inf
        """When the car disarms, unless a newer command comes."""
        self.status = Status()

    def step(self, requests: Sequence[Request], now: float) -> None:
        """Take in everything that has arrived, then write once: of a burst, only the newest command counts."""
        for request in requests:
            self._take(request, now)
        if now >= self.deadline:
            self.disarm(f"no fresh command for {MAX_COMMAND_AGE * 1e3:.0f} ms: the camera or the loop has stalled")
        if self._needs_write:
            self._attempt_write(now)

    def check_board(self, now: float) -> None:
        try:
            if self._wheels.recover():
                self._attempt_write(now)
        except Exception as error:
            self._failed(error, now)

    def disarm(self, reason: str | None = None) -> None:
        self.status = self.status._replace(armed=False, stop_reason=self.status.stop_reason or reason)
        self._command, self.deadline, self._needs_write = None, math.inf, True

    def _take(self, request: Request, now: float) -> None:
        self.status = self.status._replace(number=request.number)
        fresh = now - request.issued_at < MAX_COMMAND_AGE
        if request.kind == "disarm":
            self.disarm()
        elif request.kind == "arm":
            if fresh and not self.status.armed and not self._has_failed(now):
                self.status = self.status._replace(armed=True, stop_reason=None)
                self.deadline = now + FIRST_COMMAND_SECONDS
        elif not all(map(math.isfinite, (request.issued_at, *request.values))):
            if self.status.armed:
                self.disarm("a command was not a finite number")
        elif request.kind == "limits":
            self._cap, self._trim = max(0.0, min(request.values[0], 1.0)), request.values[1]
            self._needs_write = True
        elif self.status.armed and fresh and (request.kind == "command" or self._calibrating):
            request = request._replace(issued_at=min(request.issued_at, now))
            if self._command is None or request.issued_at >= self._command.issued_at:
                self._command, self._needs_write = request, True
                self.deadline = request.issued_at + MAX_COMMAND_AGE

    def _attempt_write(self, now: float) -> None:
        try:
            steering, throttle = self._write(now)
        except Exception as error:  # each GPIO or serial library fails in its own way
            self._failed(error, now)
        else:
            self._needs_write, self._failing_since = False, None
            self.status = self.status._replace(steering=steering, throttle=throttle, trouble=None)

    def _write(self, now: float) -> tuple[float, float]:
        if self._command and self._command.kind == "counts":
            self._wheels.write_counts(*map(int, self._command.values))
            return 0.0, 0.0
        steering, throttle, reverse = self._command.values if self._command else (0.0, 0.0, False)
        esc = self._wheels.config.throttle
        if now < self._throttle_from or (self._wheels.esc and (esc.forward if throttle > 0 else esc.reverse) is None):
            throttle = 0.0
        steering = _clip(steering, 1.0)
        throttle = self._reversing.filter(_clip(throttle, self._cap), self._cap, bool(reverse), now)
        self._wheels.write(_clip(steering + self._trim, 1.0), throttle)
        return steering, throttle

    def _failed(self, error: Exception, now: float) -> None:
        trouble = f"the drive train does not answer ({error}); check its wires, and cut the power if the wheels turn"
        self.status, self._needs_write = self.status._replace(trouble=trouble), True
        if self._failing_since is None:
            self._failing_since = now
        if self.status.armed and self._has_failed(now):
            self.disarm(trouble)

    def _has_failed(self, now: float) -> bool:
        return self._failing_since is not None and now - self._failing_since >= WRITE_PATIENCE
