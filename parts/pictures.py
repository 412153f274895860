"""Cheap copies of a frame, for what watches the drive rather than steers it."""

import cv2
import numpy as np


def jpeg(frame: np.ndarray, quality: int) -> bytes:
    for_opencv = cv2.cvtColor(frame, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", for_opencv, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def shrunk(frame: np.ndarray, width: int) -> np.ndarray:
    """A copy that is at most `width` pixels wide."""
    rows, columns = frame.shape[:2]
    if columns <= width:
        return frame.copy()
    return cv2.resize(frame, (width, max(round(rows * width / columns), 1)), interpolation=cv2.INTER_LINEAR)
