"""What a pilot remembers, on its own beat: the commands that reached the wheels, and its earlier inputs."""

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


class InputStack:
    """A policy's inputs now and at the control periods before, whatever the rate at which frames come."""

    def __init__(self, length: int, rate_hz: float) -> None:
        self._ages = np.arange(length - 1, -1, -1) / rate_hz
        self._times: list[float] = []
        self._inputs: list[np.ndarray] = []

    def update(self, time: np.ndarray, first: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """Returns [cars, length, ...], oldest first. The first inputs of an episode stand in for any before them."""
        if first.all():
            self._times, self._inputs = [], []
        elif first.any():
            for earlier in self._inputs:
                earlier[first] = inputs[first]
        self._times.append(float(time.mean()))
        self._inputs.append(inputs.copy())
        *nearest, _ = np.abs(np.subtract.outer(self._times[-1] - self._ages, self._times)).argmin(axis=1).tolist()
        stack = np.stack([*(self._inputs[index] for index in nearest), inputs], axis=1)
        kept = nearest[0] if nearest else len(self._times)
        del self._times[:kept], self._inputs[:kept]
        return stack
