"""RPi.GPIO, writing each duty cycle to a log."""

import os
from pathlib import Path

BOARD, BCM, OUT, RISING, FALLING, BOTH, PUD_OFF, PUD_DOWN, PUD_UP = range(9)


def getmode():
    return BOARD


def setmode(*_):
    pass


setup = cleanup = setmode


class PWM:
    def __init__(self, pin, frequency):
        self._pin = pin

    def ChangeDutyCycle(self, percent):
        with Path(os.environ["FAKE_CAR"], f"pin{self._pin}").open("a") as log:
            print(percent, file=log)

    start = ChangeDutyCycle
