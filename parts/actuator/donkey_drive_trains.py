"""Donkeycar's other drive trains: H-bridges, pulses from GPIO pins, the VESC and the Robo HAT MM1.

Its PWMThrottle sends full forward and full reverse when constructed, so pulses go straight to its pins instead.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from parts.actuator.pca9685 import FULLY_OFF, FULLY_ON, Chip
from parts.actuator.wheels import Wheels
from vehicle.errors import KiangError, missing_extra

if TYPE_CHECKING:
    from vehicle.config import CarConfig


def import_donkeycar() -> Any:
    logging.disable(logging.WARNING)  # it warns of every GPIO library that is absent, needed or not
    try:
        import donkeycar.parts.actuator
        import donkeycar.parts.pins
        import donkeycar.parts.robohat
    except ModuleNotFoundError as error:
        raise missing_extra("this drive train", "donkeycar") from error
    return donkeycar.parts


class _Pins:
    """Donkeycar's pins by setting name. Those on a PCA9685 use our driver, because Donkeycar's hides failed writes."""

    def __init__(self, config: CarConfig) -> None:
        self._train = config.drive_train
        self._donkey = import_donkeycar()
        self.chips: dict[str, Chip] = {}

    def pulses(self, name: str) -> Callable[[int], None] | None:
        if name not in self._train.donkey:
            return None
        pin = self._open(name, pwm=True)
        pin.start(0)
        return lambda count: pin.duty_cycle(count / 4095)

    def bridge(self, forward: str, backward: str, duty: str | None = None) -> Callable[[float], None]:
        """The `run` of an H-bridge, in two-pin or three-pin mode."""
        directions = [self._open(name, pwm=duty is None) for name in (forward, backward)]
        if duty is None:
            bridge = self._donkey.actuator.L298N_HBridge_2pin(*directions)
        else:
            bridge = self._donkey.actuator.L298N_HBridge_3pin(*directions, self._open(duty, pwm=True))
        return bridge.run

    def _open(self, name: str, pwm: bool) -> Any:
        pins, pin_id = self._donkey.pins, str(self._train.donkey[name])
        provider, board, number = pin_id.split(".")
        if provider == "PCA9685":
            return (pins.PwmPinPCA9685 if pwm else pins.OutputPinPCA9685)(int(number), self._board(board))
        if (pins.GPIO if provider == "RPI_GPIO" else pins.pigpio) is None:
            library = "rpi-lgpio" if provider == "RPI_GPIO" else "pigpio"
            raise KiangError(f"the pin {pin_id} needs a GPIO library: run pip install {library}")
        return (pins.pwm_pin_by_id if pwm else pins.output_pin_by_id)(pin_id, self._train.frequency)

    def _board(self, bus_and_address: str) -> SimpleNamespace:
        if bus_and_address not in self.chips:
            bus, address = bus_and_address.split(":")
            self.chips[bus_and_address] = Chip(int(bus), int(address, 16), self._train.frequency)
        chip = self.chips[bus_and_address]
        return SimpleNamespace(
            set_high=lambda channel: chip.set_count(channel, FULLY_ON),
            set_low=lambda channel: chip.set_count(channel, FULLY_OFF),
            set_duty_cycle=lambda channel, duty: chip.set_count(channel, int(FULLY_ON * duty)),
        )


def open_donkey_wheels(config: CarConfig) -> Wheels:
    pins = _Pins(config)
    motors = _motors(config.drive_train.kind, config.drive_train.donkey, pins)
    esc, servo = pins.pulses("PWM_THROTTLE_PIN"), pins.pulses("PWM_STEERING_PIN")
    return Wheels(config, servo, esc, motors, list(pins.chips.values()))


def _motors(kind: str, settings: dict[str, Any], pins: _Pins) -> Callable[[float, float], None] | None:
    donkey = import_donkeycar()
    match kind:
        case "SERVO_HBRIDGE_2PIN":
            return _steered(pins.bridge("FWD_DUTY_PIN", "BWD_DUTY_PIN"))
        case "SERVO_HBRIDGE_3PIN":
            return _steered(pins.bridge("FWD_PIN", "BWD_PIN", "DUTY_PIN"))
        case "DC_STEER_THROTTLE":
            return _steered(pins.bridge("FWD_DUTY_PIN", "BWD_DUTY_PIN"), pins.bridge("LEFT_DUTY_PIN", "RIGHT_DUTY_PIN"))
        case "DC_TWO_WHEEL" | "DC_TWO_WHEEL_L298N":
            names = ("FWD_DUTY", "BWD_DUTY") if kind == "DC_TWO_WHEEL" else ("FWD", "BWD", "EN_DUTY")
            sides = [pins.bridge(*(f"{side}_{name}_PIN" for name in names)) for side in ("LEFT", "RIGHT")]
            mixer = donkey.actuator.TwoWheelSteeringThrottle()

            def differential(steering: float, throttle: float) -> None:
                for motor, share in zip(sides, mixer.run(throttle, steering), strict=True):
                    motor(share)

            return differential
        case "VESC":
            order = ("SERIAL_PORT", "MAX_SPEED_PERCENT", "HAS_SENSOR", "START_HEARTBEAT", "BAUDRATE", "TIMEOUT")
            arguments = [settings[f"VESC_{name}"] for name in (*order, "STEERING_SCALE", "STEERING_OFFSET")]
            return donkey.actuator.VESC(*arguments).run
        case "MM1":
            return _robohat(donkey.robohat.RoboHATDriver(SimpleNamespace(**settings)))
    return None


def _steered(
    motor: Callable[[float], None], steering_motor: Callable[[float], None] | None = None
) -> Callable[[float, float], None]:
    def run(steering: float, throttle: float) -> None:
        motor(throttle)
        if steering_motor:
            steering_motor(steering)

    return run


def _robohat(driver: Any) -> Callable[[float, float], None]:
    """The driver swallows a failed write, and skips a pulse that rounds to 999, so its write is made here instead."""
    pulses: list[tuple[int, int]] = []
    write, driver.write_pwm = driver.write_pwm, lambda *pair: pulses.append(pair)
    driver.is_valid_pwm_value = lambda _: True

    def run(steering: float, throttle: float) -> None:
        driver.run(steering, throttle)
        write(*(max(microseconds, 1000) for microseconds in pulses.pop()))

    return run
