"""Frames from any camera, captured on a thread so that a capture that never returns cannot hang the loop."""

import threading
from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from parts.actuator.loan import borrow_car
from vehicle.camera import SensorCrop
from vehicle.errors import KiangError, WorldEnded
from vehicle.hardware_config import CameraConfig

FRAME_SECONDS = 0.5
"""A camera that is silent for this long has failed. The wheels will have stopped well before."""
START_SECONDS = 10.0


class Frame(NamedTuple):
    image: np.ndarray
    """RGB."""
    time: float
    """When it was captured, on `time.monotonic`."""


Frames = Generator[Frame, None, None]
"""A camera: it opens its device when first asked for a frame, and releases it when closed."""


def _open(config: CameraConfig, crop: SensorCrop) -> Frames:
    if config.source == "pi":
        from parts.cameras.pi import pi_frames

        yield from pi_frames(config, crop)
    elif config.source == "usb":
        from parts.cameras.usb import usb_frames

        yield from usb_frames(config)
    else:
        from parts.cameras.replay import replayed_frames

        yield from replayed_frames(config)


class CameraFeed:
    """Keeps the newest frame only. The camera opens in the background."""

    def __init__(self, config: CameraConfig, crop: SensorCrop = "full") -> None:
        if config.source != "replay":
            borrow_car()
        self._config = config
        self._changed = threading.Condition()
        self._unseen: Frame | None = None
        self._error: Exception | None = None
        self._on = True
        self._thread = threading.Thread(target=self._capture, args=(crop,), name="camera", daemon=True)
        self._thread.start()

    def wait_until_ready(self) -> None:
        self._wait(START_SECONDS)

    def next_frame(self) -> Frame:
        with self._changed:
            frame, self._unseen = self._wait(FRAME_SECONDS), None
        return frame

    def close(self) -> None:
        self._on = False
        self._thread.join(2 * FRAME_SECONDS)

    def _wait(self, seconds: float) -> Frame:
        with self._changed:
            # In slices, so that time spent suspended (Ctrl-Z) is not blamed on the camera.
            for _ in range(5):
                if self._changed.wait_for(lambda: self._unseen or self._error, seconds / 5):
                    break
            if self._unseen:
                return self._unseen
        if isinstance(self._error, KiangError | WorldEnded):
            raise self._error
        if self._error and not isinstance(self._error, TimeoutError):
            raise KiangError(f"the camera failed: {self._error!r}; run `kiang doctor`") from self._error
        raise KiangError("the camera has stopped sending frames; check its cable and the power supply")

    def _capture(self, crop: SensorCrop) -> None:
        rows, columns = (-1 if flip else 1 for flip in (self._config.flip_vertical, self._config.flip_horizontal))
        newest = 0.0
        try:
            with closing(_open(self._config, crop)) as frames:
                for image, captured in frames:
                    if not self._on:
                        return
                    if captured > newest:  # a stalled camera may hand over its last frame again
                        newest = captured
                        with self._changed:
                            self._unseen = Frame(np.ascontiguousarray(image[::rows, ::columns]), captured)
                            self._changed.notify_all()
            raise WorldEnded
        except Exception as error:
            with self._changed:
                self._error = error
                self._changed.notify_all()
