"""What a pilot looks at, and how any frame is fitted to it."""

import math
from functools import lru_cache
from typing import Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from vehicle.camera import Camera, SensorCrop
from vehicle.settings import Settings

MAX_FRAME_SIDE = 4096
_OVERSAMPLING = 2  # remapping samples single points, so it works at a finer size and is then averaged down


class View(Settings):
    """A band of a camera's picture, at a size."""

    width: int = Field(64, ge=8, le=MAX_FRAME_SIDE)
    height: int = Field(32, ge=8, le=MAX_FRAME_SIDE)
    crop_top: float = Field(1 / 4, ge=0, lt=1)
    """Share of the picture cut from the top: everything above the horizon."""
    crop_bottom: float = Field(1 / 12, ge=0, lt=1)
    """Share of the picture cut from the bottom, where a bumper may be."""
    aspect: float = Field(4 / 3, ge=0.5, le=4)
    """Width over height of the picture before the crop."""
    camera: Camera | None = None
    """The camera that took the picture, if it is known."""
    sensor_crop: SensorCrop = "full"

    @model_validator(mode="after")
    def _leaves_a_picture(self) -> Self:
        if self.crop_top + self.crop_bottom > 0.9:
            raise ValueError("crop_top and crop_bottom together must leave at least a tenth of the picture")
        return self

    @classmethod
    def whole(cls, width: int, height: int, camera: Camera | None = None) -> Self:
        """An uncropped picture, as a camera delivers it."""
        return cls(width=width, height=height, crop_top=0, crop_bottom=0, aspect=width / height, camera=camera)

    def image_points(self, oversampling: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The image coordinates (right, down) of every pixel's centre."""
        width, height = self.width * oversampling, self.height * oversampling
        across = (np.arange(width) + 0.5) / width
        down = self.crop_top + (np.arange(height) + 0.5) / height * (1 - self.crop_top - self.crop_bottom)
        right, down = np.meshgrid(2 * across - 1, (2 * down - 1) / self.aspect)
        return right, down

    def fit(self, frame: np.ndarray, camera: Camera | None = None) -> np.ndarray:
        """Turn one whole RGB picture of any size, taken by `camera`, into this view.

        When both cameras are known and differ, each pixel is looked up along its own ray. Otherwise the picture is
        scaled to cover the view, and cropped.
        """
        size = (self.width, self.height)
        if camera is None or not self.remaps(camera):
            return _averaged(frame[self.window(*frame.shape[:2])], *size)
        finest = 2 * _OVERSAMPLING * self.width
        if frame.shape[1] > finest:
            shrunk = (finest, round(finest * frame.shape[0] / frame.shape[1]))
            frame = _averaged(frame, *shrunk)
        pixels, fractions = _lookup(self, camera, *frame.shape[:2])
        fine = cv2.remap(frame, pixels, fractions, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        return _averaged(fine, *size)

    def remaps(self, camera: Camera | None) -> bool:
        return camera is not None and self.camera not in (None, camera)

    def window(self, rows: int, columns: int) -> tuple[slice, slice]:
        """The part of a picture of this size that is used, when it is not remapped."""
        width = min(columns, rows * self.aspect)
        height = width / self.aspect
        left, top = (columns - width) / 2, (rows - height) / 2
        first, last = round(top + self.crop_top * height), round(top + (1 - self.crop_bottom) * height)
        return slice(min(first, rows - 1), max(last, first + 1)), slice(round(left), round(left + width))


def _averaged(picture: np.ndarray, width: int, height: int) -> np.ndarray:
    """The same bytes on every processor. OpenCV alone rounds a mean that ends in a half differently on Arm and x86."""
    rows, columns = picture.shape[:2]
    if rows < height or columns < width or rows % height == columns % width == 0:
        return cv2.resize(picture, (width, height), interpolation=cv2.INTER_AREA)
    means = cv2.resize(picture.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    step = math.gcd(rows, height) * math.gcd(columns, width) / (rows * columns)  # every mean is a multiple of it
    return cv2.convertScaleAbs(means, beta=step / 4)


@lru_cache(maxsize=16)
def _lookup(view: View, source: Camera, rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """For each oversampled pixel of `view`, the place in `source`'s picture that looks the same way.

    It is in fixed point, which every OpenCV interpolates alike.
    """
    assert view.camera is not None
    in_car_axes = view.camera.rays(*view.image_points(_OVERSAMPLING)) @ view.camera.mount.T
    right, down = source.project(in_car_axes @ source.mount)
    pixels = ((right + 1) * columns / 2 - 0.5, down * columns / 2 + rows / 2 - 0.5)
    column, row = (np.clip(axis, -1, MAX_FRAME_SIDE).astype(np.float32) for axis in pixels)
    return cv2.convertMaps(column, row, cv2.CV_16SC2)
