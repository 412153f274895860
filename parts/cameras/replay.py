"""A recording played as if it were the camera, to try the whole car on a stand."""

import time

from parts.cameras.feed import Frame, Frames
from parts.recordings.reader import open_recording
from parts.recordings.recording import Recording
from vehicle.hardware_config import CameraConfig
from vehicle.view import View


def replayed_recording(config: CameraConfig) -> Recording:
    return open_recording(config.recording or "")


def replayed_frames(config: CameraConfig) -> Frames:
    """At the configured rate: a recording's own gaps would look like a stalled camera."""
    view = View.whole(config.width, config.height)
    due = 0.0
    for image in replayed_recording(config).frames():
        image = view.fit(image)
        time.sleep(max(due - time.monotonic(), 0))
        due = max(due, time.monotonic() - 1 / config.fps) + 1 / config.fps
        yield Frame(image, time.monotonic())
