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
        self._forward_at = -math.inf
        """When the car last had forward throttle, unless it has braked since."""
        self._can_brake = False
        """The ESC has surely seen forward, and no neutral after a brake."""
        self._braking = False
        """A pull that began as a brake is still held."""
        self._tap_at: float | None = None
        """When the ESC was first shown the brake on its way into reverse."""

    def filter(self, throttle: float, cap: float, reverse_asked: bool, now: float) -> float:
        """The throttle to send, given one within the cap. Every throttle must come through here, neutral too."""
        if throttle >= 0:
            self._release(throttle, now)
            return throttle
        if not self._braking:
            if now - self._forward_at > COAST_SECONDS:
                return self._reverse(throttle, now) if reverse_asked else 0.0
            if throttle > -self._band:
                return 0.0
            self._braking = True
            self._can_brake |= reverse_asked  # after a mere crawl it may reverse instead, which a person would accept
        self._can_brake &= self._has_brake and cap >= self._band
        return min(throttle, -self._band) if self._can_brake else 0.0

    def _release(self, throttle: float, now: float) -> None:
        if self._braking:
            self._braking = self._can_brake = False
            self._forward_at = self._tap_at = -math.inf
        if throttle > 0:
            self._forward_at, self._tap_at = now, None
            self._can_brake |= throttle >= self._band
        elif self._tap_at is not None and now - self._tap_at < 2 * TAP_SECONDS:
            self._tap_at = None

    def _reverse(self, throttle: float, now: float) -> float:
        self._can_brake = False
        if not self._has_brake:
            return throttle
        if self._tap_at is None:
            if throttle > -self._band:
                return 0.0
            self._tap_at = now
        return 0.0 if TAP_SECONDS <= now - self._tap_at < 2 * TAP_SECONDS else throttle
