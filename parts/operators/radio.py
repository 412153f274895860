"""Driving from an RC transmitter, through one of Donkeycar's receiver parts.

Those parts repeat their last reading for ever, so each is wrapped here to report only pulses that have just come.
A transmitter has no buttons to spare, so gestures arm and stop the car.
"""

import math
import time
from types import SimpleNamespace
from typing import NamedTuple

from parts.donkey_sensors import could_not_start, import_donkey_part
from parts.operators.controls import Controls
from parts.operators.device import POLL_SECONDS, DeviceOperator, past_dead_zone
from vehicle.driving_config import RadioConfig
from vehicle.errors import KiangError
from vehicle.safety import Mode, Operator, Sticks

HELP = "Transmitter: full right with full brake for 1 s, then let go, arms. Full left with no throttle for 1 s stops."
HOLD_SECONDS = 1.0
_FULL = 0.7  # transmitters often have their end points turned down
_PLAUSIBLE = 1.3
_BACKLOG_BYTES = 60


class Reading(NamedTuple):
    steering: float
    throttle: float
    switch: bool = False


class _GpioReceiver:
    def __init__(self, config: RadioConfig) -> None:
        unused = dict.fromkeys(
            ["PIGPIO_STEERING_MID", "PIGPIO_MAX_FORWARD", "PIGPIO_STOPPED_PWM", "PIGPIO_MAX_REVERSE"]
        )
        settings = SimpleNamespace(
            STEERING_RC_GPIO=config.steering_gpio,
            THROTTLE_RC_GPIO=config.throttle_gpio,
            DATA_WIPER_RC_GPIO=config.switch_gpio,
            PIGPIO_INVERT=False,
            PIGPIO_JITTER=0.3,
            AUTO_RECORD_ON_THROTTLE=False,
            **unused,
        )
        self._part = import_donkey_part("controller").RCReceiver(settings)
        self._pulses = [None, None]

    def read(self) -> Reading | None:
        time.sleep(POLL_SECONDS)
        pulses = [channel.high_tick for channel in self._part.channels[:2]]
        if any(new == old for new, old in zip(pulses, self._pulses, strict=True)):
            return None
        self._pulses = pulses
        steering, throttle, mode, _ = self._part.run()
        return Reading(steering, throttle, mode == Mode.PILOT)

    def close(self) -> None:
        for callback in self._part.cbs:  # its own shutdown() raises
            callback.cancel()


class _HatReceiver:
    def __init__(self, config: RadioConfig) -> None:
        settings = SimpleNamespace(
            MM1_SERIAL_PORT=config.serial_port,
            MM1_STEERING_MID=1500,
            MM1_STOPPED_PWM=1500,
            MM1_MAX_FORWARD=2000,
            MM1_MAX_REVERSE=1000,
            MM1_SHOW_STEERING_VALUE=False,
            JOYSTICK_DEADZONE=0,
            AUTO_RECORD_ON_THROTTLE=False,
        )
        self._part = import_donkey_part("robohat").RoboHATController(settings)
        if not hasattr(self._part, "serial"):
            raise KiangError(f"the Robo HAT's port {config.serial_port} cannot be opened; check radio.serial_port")
        self._part.serial.timeout = 0.1

    def read(self) -> Reading | None:
        port = self._part.serial
        if port.in_waiting > _BACKLOG_BYTES:
            port.reset_input_buffer()
            port.readline()  # the rest of a line that was cut
        self._part.throttle = None
        try:
            self._part.read_serial()
        except UnicodeDecodeError:  # noise on the wire
            return None
        return None if self._part.throttle is None else Reading(self._part.angle, self._part.throttle)

    def close(self) -> None:
        self._part.shutdown()


class Radio(DeviceOperator):
    def __init__(self, controls: Controls, config: RadioConfig) -> None:
        super().__init__(controls, Operator("transmitter", may_rest_off_centre=True))
        self._config = config
        self._switch: bool | None = None
        self._gesture: tuple[str | None, float] = (None, 0.0)
        self._arm_until = -math.inf
        try:
            self._receiver = _HatReceiver(config) if config.receiver == "MM1" else _GpioReceiver(config)
        except KiangError:
            raise
        except Exception as error:
            raise could_not_start(f"the {config.receiver} receiver", error) from error

    def poll(self) -> None:
        reading, config = self._receiver.read(), self._config
        if reading is None or self._input_is_old or max(abs(reading.steering), abs(reading.throttle)) > _PLAUSIBLE:
            return
        sticks = Sticks(
            past_dead_zone(-reading.steering if config.invert_steering else reading.steering, config.dead_zone),
            past_dead_zone(-reading.throttle if config.invert_throttle else reading.throttle, config.dead_zone),
        )
        self._safety.report(self._operator, sticks)
        if self._switch is not None and reading.switch != self._switch:
            self._safety.set_mode(Mode.PILOT if reading.switch else Mode.MANUAL)
        self._switch = reading.switch
        self._follow_gesture(sticks)

    def release(self) -> None:
        self._receiver.close()

    def _follow_gesture(self, sticks: Sticks) -> None:
        now, gesture = time.monotonic(), None
        if sticks.steering > _FULL and sticks.throttle < -_FULL and not self._safety.armed:
            gesture = "arm"
        elif sticks.steering < -_FULL and not sticks.throttle:
            gesture = "stop"
        if gesture != self._gesture[0]:
            self._gesture = (gesture, now)
        held = gesture if now - self._gesture[1] >= HOLD_SECONDS else None
        if held == "stop":
            self._safety.stop("emergency stop from the transmitter")
        elif held == "arm":
            self._arm_until = now + HOLD_SECONDS
        elif now < self._arm_until and not sticks.deflection:
            self._arm_until = -math.inf
            self._safety.arm(self._operator)
