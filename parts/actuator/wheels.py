"""A drive train of any kind, and the pulses that a command stands for."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from parts.actuator.pca9685 import FULLY_OFF, Chip
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from vehicle.config import CarConfig
    from vehicle.hardware_config import SteeringConfig, ThrottleConfig

SMALLEST_THROTTLE = 0.02
"""Below this, a stick's noise must not jump the dead band."""


def _between(start: float, end: float, share: float) -> int:
    return math.floor(start + (end - start) * share + 1e-9)  # rounded down, as Donkeycar does


def steering_count(servo: SteeringConfig, steering: float) -> int:
    centre = servo.centre or (servo.left + servo.right) / 2
    return _between(centre, servo.right if steering > 0 else servo.left, abs(steering))


def throttle_count(esc: ThrottleConfig, throttle: float) -> int:
    if esc.neutral is None:
        return FULLY_OFF  # a guessed neutral could be a crawl
    start, end = (esc.forward_start, esc.forward) if throttle > 0 else (esc.reverse_start, esc.reverse)
    if end is None or (start and abs(throttle) < SMALLEST_THROTTLE):
        return esc.neutral
    return _between(start or esc.neutral, end, abs(throttle))


@dataclass
class Wheels:
    """The outputs that this car has. Constructing it moves nothing."""

    config: CarConfig
    servo: Callable[[int], None] | None = None
    esc: Callable[[int], None] | None = None
    motors: Callable[[float, float], None] | None = None
    """Takes steering and throttle as commands, for whatever is not driven by counts."""
    chips: list[Chip] = field(default_factory=list)
    esc_armed: bool = False
    """True if the ESC was already getting neutral, from an earlier drive."""

    def write(self, steering: float, throttle: float) -> None:
        if self.motors:
            self.motors(steering, throttle)
        self.write_counts(
            steering_count(self.config.steering, steering), throttle_count(self.config.throttle, throttle)
        )

    def write_counts(self, steering: int, throttle: int) -> None:
        if self.esc:
            self.esc(_waveform(throttle, self.config.throttle.inverted))
        if self.servo:
            self.servo(_waveform(steering, self.config.steering.inverted))

    def recover(self) -> bool:
        """True if a board had lost its set-up, and needs writing again."""
        return sum(chip.recover() for chip in self.chips) > 0

    def settle(self) -> None:
        """Call before exiting: software PWM that dies in the middle of a pulse leaves its pin, and the motor, on."""
        if self.config.drive_train.kind != "pca9685":
            time.sleep(2 / self.config.drive_train.frequency)


def _waveform(count: int, inverted: bool) -> int:
    return 4095 - count if inverted and count != FULLY_OFF else count


def open_at_neutral(config: CarConfig, patience: float) -> Wheels:
    """Keeps trying for `patience` seconds, because an earlier pulse may still be running."""
    give_up = time.monotonic() + patience
    while True:
        try:
            wheels = _open(config)
            wheels.write(config.steering.trim, 0.0)
            return wheels
        except (OSError, KiangError):
            if time.monotonic() > give_up:
                raise
        time.sleep(0.01)


def _open(config: CarConfig) -> Wheels:
    train, esc = config.drive_train, config.throttle
    if train.kind != "pca9685":
        from parts.actuator.donkey_drive_trains import open_donkey_wheels

        return open_donkey_wheels(config)
    chip = Chip(train.bus, train.address, train.frequency)
    return Wheels(
        config,
        servo=partial(chip.set_count, config.steering.channel),
        esc=partial(chip.set_count, esc.channel),
        chips=[chip],
        esc_armed=chip.count(esc.channel) == _waveform(throttle_count(esc, 0), esc.inverted),
    )
