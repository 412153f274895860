"""The part that records a drive without holding it up."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

import numpy as np

from parts.recordings.timeline import PAUSE
from parts.recordings.writer import Moment, TubWriter
from vehicle.world import Observation, WorldInfo

SAVE_PERIOD = 0.3
MAX_UNSAVED = 2.0
"""Seconds that the disk may fall behind, and so the most that a power cut can cost."""
_BATCH_FRAMES = 128  # in a world that waits, the loop runs ahead of the disk by two batches at most
_ERASABLE_FRAMES = 20_000
_SHUTDOWN_WAIT = 5.0


class _LapLog:
    """Holds a lap or a crash for the next recorded frame, since people lift off the throttle just when they happen."""

    def __init__(self) -> None:
        self._lap_time: float | None = None
        self._departures: int | None = None
        self._laps, self._crashed = 0, False

    def watch(self, observation: Observation) -> None:
        if observation.laps is not None and observation.lap_time is not None:
            if observation.laps[0] > self._laps:
                self._lap_time = float(observation.lap_time[0])
            self._laps = int(observation.laps[0])
        if observation.crashed is not None:
            was_crashed, self._crashed = self._crashed, bool(observation.crashed[0])
            self._departures = (self._departures or 0) + (self._crashed and not was_crashed)

    def take(self) -> tuple[float | None, int | None]:
        taken, self._lap_time, self._departures = (self._lap_time, self._departures), None, None
        return taken


class Recorder:
    """Queues frames for a thread that saves them a few times a second."""

    def __init__(self, folder: Path, world: WorldInfo, clock: Callable[[], float] = time.monotonic) -> None:
        self.folder = folder
        self.dropped = 0
        """Frames that should have been recorded while there was a problem."""
        self._writer = TubWriter(folder, world)
        self._waits, self._period, self._clock = world.waits, 1 / world.rate_hz, clock
        self._first_index = self._next_index = self._writer.next_index
        self._failure: str | None = None
        self._behind = self._closing = self._placed = False
        self._laps = _LapLog()

        self._changed = threading.Condition()
        self._queued: list[Moment] = []
        self._to_erase: list[int] = []
        self._queued_since = self._saving_since = math.inf
        self._erased = 0
        self._erasable: deque[tuple[int, float]] = deque(maxlen=_ERASABLE_FRAMES)
        """Each kept frame's index and the seconds of driving that it adds."""
        self._last_capture = -math.inf
        self._thread = threading.Thread(target=self._keep_saving, name="Recorder", daemon=True)
        self._thread.start()

    @property
    def count(self) -> int:
        """Frames recorded in this drive and not erased."""
        return max(self._next_index - self._first_index - self._erased, 0)

    @property
    def problem(self) -> str | None:
        """Why nothing is being recorded. A slow disk's problem clears when it catches up; any other stays."""
        slow = "recording has stopped until the disk catches up; if this recurs, use a faster card"
        return self._failure or (slow if self._behind else None)

    def run(
        self,
        image: np.ndarray | None,
        capture_time: float,
        mode: str | None,
        user_steering: float | None,
        user_throttle: float | None,
        pilot_steering: float | None,
        pilot_throttle: float | None,
        steering: float | None,
        throttle: float | None,
        recording: bool,
        observation: Observation | None = None,
    ) -> None:
        """With `observation`, the speed, laps, crashes and each placing of the car are recorded too."""
        self._placed |= observation is not None and bool(observation.first[0])
        if observation is not None:
            self._laps.watch(observation)
        if not recording:
            return
        if image is None:
            self._failure = "this world sends no pictures, so there is nothing to record"
            return
        speed = None if observation is None or observation.speed is None else float(observation.speed[0])
        commands = (user_steering, user_throttle, pilot_steering, pilot_throttle, steering, throttle)
        with self._changed:
            if self._waits:
                self._changed.wait_for(lambda: len(self._queued) < _BATCH_FRAMES or self._failure or self._closing)
            elif self._clock() - min(self._queued_since, self._saving_since) > MAX_UNSAVED:
                self._behind = True
            if self.problem or self._closing:
                self.dropped += 1
            else:
                self._queue(
                    Moment(image.copy(), capture_time, mode, *commands, self._placed, speed, *self._laps.take())
                )
                self._placed = False

    def erase_last(self, seconds: float) -> int:
        """Mark this drive's last `seconds` of recording as deleted, from any thread. Returns how many frames."""
        frames = 0
        with self._changed:
            while self._erasable and seconds > self._erasable[-1][1] / 2 and not (self._failure or self._closing):
                index, duration = self._erasable.pop()
                self._to_erase.append(index)
                seconds -= duration
                frames += 1
            self._erased += frames
            self._placed |= frames > 0
        return frames

    def shutdown(self) -> None:
        """Save what is queued. A real-time drive does not wait for ever on a disk that hangs."""
        with self._changed:
            self._closing = True
            self._changed.notify_all()
        self._thread.join(None if self._waits else _SHUTDOWN_WAIT)
        if self._thread.is_alive():
            self._failure = f"the disk is not answering, so the last seconds are missing from {self.folder}"

    def _queue(self, moment: Moment) -> None:
        step, self._last_capture = moment.capture_time - self._last_capture, moment.capture_time
        self._erasable.append((self._next_index, step if 0 < step <= PAUSE else self._period))
        self._next_index += 1
        self._queued.append(moment)
        self._queued_since = min(self._queued_since, self._clock())
        if len(self._queued) == _BATCH_FRAMES:
            self._changed.notify_all()

    def _keep_saving(self) -> None:
        with self._writer:
            saved_index, is_last = self._first_index, False
            try:
                while not is_last:
                    is_last = self._save_batch()
                    saved_index = self._writer.next_index
            except Exception as error:  # whatever it is, the car drives on
                with self._changed:
                    cause = getattr(error, "strerror", None) or error
                    self._failure = f"recording has stopped: cannot write to {self.folder}: {cause}"
                    self.dropped += self._next_index - saved_index
                    self._next_index, self._queued = saved_index, []
                    self._changed.notify_all()

    def _save_batch(self) -> bool:
        """Wait for the next batch and save it. Returns whether it was the last."""
        with self._changed:
            self._saving_since = math.inf
            self._behind &= bool(self._queued)
            waited = max(self._clock() - self._queued_since, 0)
            self._changed.wait_for(lambda: self._closing or len(self._queued) >= _BATCH_FRAMES, SAVE_PERIOD - waited)
            moments, erased, is_last = self._queued, self._to_erase, self._closing
            self._queued, self._to_erase = [], []
            self._saving_since, self._queued_since = self._queued_since, math.inf
            self._changed.notify_all()
        if moments:
            self._writer.write(moments)
        if erased:
            self._writer.delete(erased)
        return is_last
