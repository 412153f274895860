"""How frames are made ready for a policy that reads pixels, and the convolutions that read them."""

from typing import Literal, Self

import cv2
import numpy as np
from pydantic import Field, model_validator

from vehicle.settings import Settings, Widths
from vehicle.view import View

_SENSOR_NOISE = 8  # as a gradient


class Pixels(Settings):
    view: View = View()
    filter: Literal["grey", "colour", "gradient"] = "grey"
    """`gradient` keeps only the edges, whatever the light and the colours."""
    frames: int = Field(4, ge=1, le=16)
    """How many it sees, a control period apart."""
    channels: Widths = (16, 32, 32)
    """Of each convolution."""
    kernels: Widths = (4, 3, 3)
    strides: Widths = (4, 2, 1)
    pool: bool = False
    """Follow each convolution with a 2x2 max-pool."""

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if not len(self.channels) == len(self.kernels) == len(self.strides):
            raise ValueError("channels, kernels and strides each need one number for every convolution")
        if min(self.feature_shape) < 1:
            raise ValueError("the view is too small for these convolutions")
        return self

    @property
    def shape(self) -> tuple[int, int, int]:
        """Of one prepared frame: planes, height and width."""
        return 3 if self.filter == "colour" else 1, self.view.height, self.view.width

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        """Of what the last convolution gives."""
        size = np.array(self.shape[1:])
        for kernel, stride in zip(self.kernels, self.strides, strict=True):
            size = ((size - kernel) // stride + 1) // (1 + self.pool)
        return self.channels[-1], int(size[0]), int(size[1])

    def prepared(self, frames: np.ndarray) -> np.ndarray:
        """RGB frames that are already in the view, as bytes [frames, *shape]."""
        if self.filter == "colour":
            return np.ascontiguousarray(frames.transpose(0, 3, 1, 2))
        grey = cv2.cvtColor(frames.reshape(-1, self.view.width, 3), cv2.COLOR_RGB2GRAY).reshape(-1, *self.shape)
        return grey if self.filter == "grey" else np.array([[_edges(picture)] for [picture] in grey])


def _edges(grey: np.ndarray) -> np.ndarray:
    """Each pixel's Sobel gradient against the frame's mean, which a lamp cannot sway as it does the strongest."""
    strength = cv2.magnitude(cv2.Sobel(grey, cv2.CV_32F, 1, 0), cv2.Sobel(grey, cv2.CV_32F, 0, 1))
    return (255 * strength / (strength + 2 * strength.mean() + _SENSOR_NOISE)).astype(np.uint8)
