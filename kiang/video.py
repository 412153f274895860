"""Writes video that plays in a browser."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
import numpy as np

from kiang.outputs import check_writable
from vehicle.errors import KiangError
from vehicle.files import replacing


@contextmanager
def webm(path: Path, rate_hz: float) -> Iterator[Callable[[np.ndarray], None]]:
    """Yield a function that adds one RGB frame. The first frame sets the size, and `path` appears only when whole."""
    if path.suffix.lower() != ".webm":
        raise KiangError(f"videos are written as WebM, so name the file {path.stem}.webm")
    check_writable(path)
    with replacing(path) as temporary, ExitStack() as closing:
        writer = cv2.VideoWriter()
        closing.callback(writer.release)
        size, frames = (0, 0), 0

        def add_frame(frame: np.ndarray) -> None:
            nonlocal size, frames
            if frames == 0:
                size = (
                    frame.shape[1] + frame.shape[1] % 2,
                    frame.shape[0] + frame.shape[0] % 2,
                )  # VP8 needs even sides
                with _stderr_muted():
                    writer.open(str(temporary), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"VP80"), rate_hz, size)
                if not writer.isOpened():
                    raise KiangError(f"cannot write {path}: its folder is read-only, or this OpenCV lacks FFmpeg")
            writer.write(cv2.cvtColor(cv2.resize(frame, size), cv2.COLOR_RGB2BGR))
            frames += 1

        yield add_frame
        closing.close()
        if frames == 0:
            raise KiangError(f"there are no frames to write to {path}")
        if not _has_length(temporary, frames):
            raise KiangError(f"could not finish {path}; is the disk full?")


def _has_length(path: Path, frames: int) -> bool:
    """OpenCV's writer reports no errors, but the length is stored last."""
    video = cv2.VideoCapture(str(path))
    stored = video.get(cv2.CAP_PROP_FRAME_COUNT)
    video.release()
    return stored >= 0.99 * frames - 1 and stored > 0


@contextmanager
def _stderr_muted() -> Iterator[None]:
    """OpenCV prints a harmless complaint about the codec's tag straight to the file descriptor."""
    saved = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
