"""The PCA9685 board, through Adafruit's driver."""

import os
from contextlib import suppress
from typing import Any

from vehicle.errors import KiangError, missing_extra

FULLY_OFF, FULLY_ON = 0, 4096
NO_ANSWER = "no PCA9685 answers at"
_ADDRESSES = [address for address in range(0x40, 0x78) if address != 0x70]  # every board also answers 0x70
_SLEEP, _AUTO_INCREMENT = 0x10, 0x20
_HEADER_BUS = 1


def import_driver() -> tuple[Any, Any]:
    """Slow on a Pi, so whoever may have to write neutral in a hurry calls it early."""
    os.environ.setdefault("BLINKA_SKIP_DEPENDENCY_CHECK", "1")  # or Blinka may stop to ask a question
    try:
        import adafruit_pca9685
        import board
    except ModuleNotFoundError as error:
        raise missing_extra(f"{error.name} is missing, so the car", "pi") from error
    except (NotImplementedError, RuntimeError) as error:
        raise KiangError(f"Adafruit Blinka does not support this computer: {error}") from error
    return board, adafruit_pca9685


def open_bus(number: int) -> Any:
    board, _ = import_driver()
    if not hasattr(board, "I2C") and getattr(board, "SCL", None) is None:
        raise KiangError("this computer has no I2C header, so it is not the car; to drive here, use --world sim")
    try:
        if number != _HEADER_BUS:
            from adafruit_extended_bus import ExtendedI2C

            return ExtendedI2C(number)
        if hasattr(board, "I2C"):
            return board.I2C()
        import busio

        return busio.I2C(board.SCL, board.SDA)
    except PermissionError as error:
        raise KiangError(
            f"no permission to use I2C bus {number}; run `sudo usermod -aG i2c $USER` and log in again"
        ) from error
    except (OSError, ValueError, RuntimeError) as error:
        raise KiangError(
            f"I2C bus {number} is off; switch it on with `sudo raspi-config nonint do_i2c 0` and reboot"
        ) from error


def answering_addresses(bus: int) -> list[int]:
    """Where a PCA9685 might be. Nothing is written to the devices found."""
    i2c, found = open_bus(bus), []
    from adafruit_bus_device.i2c_device import I2CDevice

    for address in _ADDRESSES:
        with suppress(ValueError):
            found.append(I2CDevice(i2c, address).device_address)
    return found


class Chip:
    """Any method may raise OSError. The chip repeats its last pulse for ever, so closing it would stop nothing."""

    def __init__(self, bus: int, address: int, frequency: int) -> None:
        self._frequency = frequency
        i2c = open_bus(bus)
        try:
            self._driver = import_driver()[1].PCA9685(i2c, address=address)
        except ValueError as error:
            raise KiangError(
                f"{NO_ANSWER} {address:#x} on I2C bus {bus}; check its wires and drive_train.address "
                "(`kiang doctor` lists the addresses that answer)"
            ) from error
        self._set_up()

    def count(self, channel: int) -> int:
        return int(self._driver.channels[channel].duty_cycle) >> 4

    def set_count(self, channel: int, count: int) -> None:
        self._driver.channels[channel].duty_cycle = min(count << 4, 0xFFFF)

    def recover(self) -> bool:
        """Set the chip up again if a brown-out or another program has reset it. True if its channels need rewriting."""
        awake = self._driver.mode1_reg & (_SLEEP | _AUTO_INCREMENT) == _AUTO_INCREMENT
        if awake and self._driver.prescale_reg == self._prescale:
            return False
        self._driver.reset()
        self._set_up()
        return True

    def _set_up(self) -> None:
        self._driver.frequency = self._frequency  # also turns on auto-increment, which channel writes rely on
        self._prescale = self._driver.prescale_reg
