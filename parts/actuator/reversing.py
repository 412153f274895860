"""Keeps a brake from turning into reverse, and finds reverse when it is asked for.

A hobby ESC brakes on the first negative pulse after forward. Once it has seen neutral again, the same pulse reverses.
"""

import math

COAST_SECONDS = 1.5
"""After this long without forward throttle, the car is taken to be at rest."""
TAP_SECONDS = 0.1
"""How long the ESC is shown the brake, and then neutral, on its way into reverse."""


class Reversing:
    def __init__(self, has_brake: bool, neutral_band: float) -> None:
        """`neutral_band` is the throttle within which the ESC may or may not see neutral."""
        self._has_brake = has_brake
        self._band = neutral_band
        self._can_brake = False
        """The ESC has surely seen forward since it last braked."""
        self._braking = False
        """A pull that began as a brake is still held."""
        self._forward_at = -math.inf
        self._tap_at: float | None = None
        """When the ESC was first shown the brake on its way into reverse."""

    def filter(self, throttle: float, reverse_asked: bool, now: float) -> float:
        """The throttle to send. Every throttle that is sent must come through here, neutral too."""
        if throttle >= 0:
            self._release(throttle, now)
            return throttle
        rolling = now - self._forward_at < COAST_SECONDS
        if not self._has_brake:
            self._braking |= rolling and self._can_brake
            return throttle if reverse_asked and not self._braking else 0.0
        if self._braking:
            return min(throttle, -self._band)
        if self._can_brake and (rolling or not reverse_asked):
            self._braking = throttle <= -self._band
            return throttle if self._braking else 0.0
        return self._reverse(throttle, now) if reverse_asked else 0.0

    def _release(self, throttle: float, now: float) -> None:
        if self._braking:
            self._braking, self._can_brake, self._tap_at = False, False, -math.inf
        if throttle > 0:
            self._forward_at, self._tap_at = now, None
            self._can_brake |= throttle >= self._band
        elif self._tap_at is not None and now - self._tap_at < 2 * TAP_SECONDS:
            self._tap_at = None

    def _reverse(self, throttle: float, now: float) -> float:
        self._can_brake = False
        if self._tap_at is None:
            if throttle > -self._band:
                return 0.0
            self._tap_at = now
        return 0.0 if TAP_SECONDS <= now - self._tap_at < 2 * TAP_SECONDS else throttle
