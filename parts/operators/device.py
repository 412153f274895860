"""What the operators that are wired to the car have in common."""

import math
import threading
import time
from abc import ABC, abstractmethod

from parts.operators.controls import Controls
from vehicle.safety import Operator

POLL_SECONDS = 0.02


class DeviceOperator(ABC):
    """A threaded part that polls one input device. If its thread dies, the loop stops the car."""

    def __init__(self, controls: Controls, operator: Operator) -> None:
        self._controls = controls
        self._safety = controls.safety
        self._operator = operator
        self._ended = threading.Event()
        self._polling = threading.Lock()
        self._polled = time.monotonic()

    @abstractmethod
    def poll(self) -> None:
        """Wait up to about POLL_SECONDS for input, and act on it."""

    @abstractmethod
    def release(self) -> None:
        """Give the device back."""

    def update(self) -> None:
        with self._polling:
            while not self._ended.is_set():
                self.poll()
                self._polled = time.monotonic()

    def run_threaded(self) -> None:  # noqa: B027
        """Nothing waits for a frame: the safety rules hear from `poll`."""

    def shutdown(self) -> None:
        self._ended.set()
        with self._polling:
            self.release()

    @property
    def _input_is_old(self) -> bool:
        """True when what was just read may have queued up while this program was suspended."""
        return self._safety.is_late(self._polled)


def past_dead_zone(value: float, dead_zone: float) -> float:
    """Zero inside the dead zone, then rising smoothly to the full ±1."""
    return math.copysign(min(max(abs(value) - dead_zone, 0) / (1 - dead_zone), 1), value)
