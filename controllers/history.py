"""The recent commands that reached the wheels, on the pilot's own beat."""

import numpy as np

_TICKS = 6  # per control period, so that cameras at 20, 30, 40 and 60 fps all land on a tick


class CommandHistory:
    """The mean command in each of the last `length` control periods, whatever the rate at which frames come."""

    def __init__(self, cars: int, length: int, rate_hz: float) -> None:
        self._length = length
        self._ticks_per_second = rate_hz * _TICKS
        self._commands = np.zeros((cars, length * _TICKS, 2), np.float32)
        self._started: np.ndarray | None = None
        self._tick: np.ndarray | None = None

    def update(self, time: np.ndarray, first: np.ndarray, applied: np.ndarray) -> np.ndarray:
        """Note that `applied` has been in force since the last call. Returns [cars, length, 2], newest first."""
        self._started = time if self._started is None else np.where(first, time, self._started)
        tick = np.rint((time - self._started) * self._ticks_per_second).astype(np.int64)
        kept = self._commands.shape[1]
        elapsed = np.clip(tick - (tick if self._tick is None else self._tick), 0, kept)
        self._tick = tick
        for ticks in set(elapsed.tolist()):
            cars = elapsed == ticks
            self._commands[cars, ticks:] = self._commands[cars, : kept - ticks]
            self._commands[cars, :ticks] = applied[cars, None]
        self._commands[first] = 0
        periods = self._commands.reshape(len(time), self._length, _TICKS, 2)
        return np.einsum("cptk->cpk", periods) / np.float32(_TICKS)
