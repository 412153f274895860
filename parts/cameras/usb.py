"""A USB camera, through OpenCV."""

import time

import cv2

from parts.cameras.feed import FRAME_SECONDS, Frame, Frames
from vehicle.errors import KiangError
from vehicle.hardware_config import CameraConfig
from vehicle.view import View


def usb_frames(config: CameraConfig) -> Frames:
    capture = cv2.VideoCapture(config.index)
    try:
        if not capture.isOpened():
            raise KiangError(
                f"there is no USB camera {config.index}; plug it in, "
                "or set camera.index to its number in `v4l2-ctl --list-devices`"
            )
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, config.width)
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, config.height)
        capture.set(cv2.CAP_PROP_FPS, config.fps)
        view = View.whole(config.width, config.height)  # the camera may have chosen another size
        while True:
            grabbed, image = capture.read()
            if not grabbed:
                raise KiangError("the USB camera has stopped sending frames; check its cable")
            # V4L2 dates frames on the monotonic clock. Other back ends give no time, or a time of their own.
            now, stamped = time.monotonic(), capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3
            captured = stamped if 0 <= now - stamped < 4 * FRAME_SECONDS else now
            yield Frame(cv2.cvtColor(view.fit(image), cv2.COLOR_BGR2RGB), captured)
    finally:
        capture.release()
