"""Decoding a picture that came from outside."""

import io

import cv2
import imagesize
import numpy as np

from vehicle.errors import KiangError

MAX_IMAGE_SIDE = 8192


class ImageTooLarge(KiangError):
    pass


def decode_image(data: bytes) -> np.ndarray | None:
    """RGB bytes [height, width, 3], or None if it is no picture.

    The header is read first, because a decoder takes all the memory that it claims.
    """
    width, height = imagesize.get(io.BytesIO(data))
    if max(width, height) > MAX_IMAGE_SIDE:
        raise ImageTooLarge(f"{width:,} by {height:,} pixels, and the limit is {MAX_IMAGE_SIDE:,} a side")
    try:
        decoded = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR) if min(width, height) > 0 else None
    except cv2.error:
        return None
    return None if decoded is None else cv2.cvtColor(decoded, cv2.COLOR_BGR2RGB)
