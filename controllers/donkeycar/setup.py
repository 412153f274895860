"""What Donkeycar does to a frame before its model sees it, and to the throttle afterwards."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Annotated, Literal

import cv2
import numpy as np
from pydantic import Field, field_validator

from vehicle.settings import Settings, nearest
from vehicle.view import MAX_FRAME_SIDE

_Pixels = Annotated[int, Field(ge=-MAX_FRAME_SIDE, le=MAX_FRAME_SIDE)]
_Side = Annotated[int, Field(ge=8, le=MAX_FRAME_SIDE)]
_Kernel = Annotated[int, Field(ge=1, le=255)]
_Scale = Annotated[float, Field(gt=0, le=16)]


class DonkeySetup(Settings):
    """The settings in myconfig.py that a model depends on, under Donkeycar's names and with its defaults."""

    IMAGE_W: _Side = 160
    IMAGE_H: _Side = 120
    IMAGE_DEPTH: Literal[1, 3] = 3
    TRANSFORMATIONS: tuple[str, ...] = ()
    POST_TRANSFORMATIONS: tuple[str, ...] = ()
    ROI_CROP_TOP: _Pixels | None = 45
    ROI_CROP_BOTTOM: _Pixels | None = 0
    ROI_CROP_LEFT: _Pixels | None = 0
    ROI_CROP_RIGHT: _Pixels | None = 0
    ROI_TRAPEZE_UL: _Pixels = 20
    ROI_TRAPEZE_UR: _Pixels = 140
    ROI_TRAPEZE_LL: _Pixels = 0
    ROI_TRAPEZE_LR: _Pixels = 160
    ROI_TRAPEZE_MIN_Y: _Pixels = 60
    ROI_TRAPEZE_MAX_Y: _Pixels = 120
    CANNY_LOW_THRESHOLD: float = 60
    CANNY_HIGH_THRESHOLD: float = 110
    CANNY_APERTURE: Literal[3, 5, 7] = 3
    BLUR_KERNEL: _Kernel = 5
    BLUR_KERNEL_Y: _Kernel | None = None
    BLUR_GAUSSIAN: bool = True
    RESIZE_WIDTH: _Side = 160
    RESIZE_HEIGHT: _Side = 120
    SCALE_WIDTH: _Scale = 1.0
    SCALE_HEIGHT: _Scale | None = None
    MODEL_CATEGORICAL_MAX_THROTTLE_RANGE: float = 0.8
    AI_THROTTLE_MULT: float = 1.0

    @field_validator("TRANSFORMATIONS", "POST_TRANSFORMATIONS")
    @classmethod
    def _are_known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if name.startswith("CUSTOM"):
                raise ValueError(f"{name} is code of your own, which Kiang never runs")
            if name not in _TRANSFORMATIONS:
                raise ValueError(f"{name} is not a transformation of Donkeycar's; {nearest(name, _TRANSFORMATIONS)}")
        return names

    def transform(self, frame: np.ndarray) -> np.ndarray:
        """From RGB bytes to the model's bytes [height, width, depth]."""
        if self.IMAGE_DEPTH == 1:
            frame = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
        for name in self.TRANSFORMATIONS + self.POST_TRANSFORMATIONS:
            frame = _TRANSFORMATIONS[name](self, frame)
        return np.atleast_3d(frame)


def _inside(image: np.ndarray, top: int, bottom: int, columns: Sequence[int]) -> np.ndarray:
    """Black but for a trapezium, whose `columns` run clockwise from the top left. Donkeycar's crop masks, too."""
    corners = np.column_stack([columns, [top, top, bottom, bottom]]).astype(np.int32)
    mask = cv2.fillConvexPoly(np.zeros(image.shape[:2], np.uint8), corners, (1,))
    return cv2.copyTo(image, mask)


def _crop(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    top, bottom = setup.ROI_CROP_TOP or 0, height - (setup.ROI_CROP_BOTTOM or 0)
    left, right = setup.ROI_CROP_LEFT or 0, width - (setup.ROI_CROP_RIGHT or 0)
    return _inside(image, top, bottom, (left, right, right, left))


def _trapeze(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    columns = (setup.ROI_TRAPEZE_UL, setup.ROI_TRAPEZE_UR, setup.ROI_TRAPEZE_LR, setup.ROI_TRAPEZE_LL)
    return _inside(image, setup.ROI_TRAPEZE_MIN_Y, setup.ROI_TRAPEZE_MAX_Y, columns)


def _trapeze_from_edges(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    columns = (setup.ROI_TRAPEZE_UL, width - setup.ROI_TRAPEZE_UR, width - setup.ROI_TRAPEZE_LR, setup.ROI_TRAPEZE_LL)
    return _inside(image, setup.ROI_TRAPEZE_MIN_Y, height - setup.ROI_TRAPEZE_MAX_Y, columns)


def _blur(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    kernel = (setup.BLUR_KERNEL, setup.BLUR_KERNEL_Y or setup.BLUR_KERNEL)
    return cv2.GaussianBlur(image, kernel, 0) if setup.BLUR_GAUSSIAN else cv2.blur(image, kernel)


def _canny(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    return cv2.Canny(image, setup.CANNY_LOW_THRESHOLD, setup.CANNY_HIGH_THRESHOLD, apertureSize=setup.CANNY_APERTURE)


def _resize(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (setup.RESIZE_WIDTH, setup.RESIZE_HEIGHT))


def _scale(setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (0, 0), fx=setup.SCALE_WIDTH, fy=setup.SCALE_HEIGHT or setup.SCALE_WIDTH)


def _recolour(name: str, setup: DonkeySetup, image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(image, getattr(cv2, f"COLOR_{name}"))


_COLOURS = "RGB2BGR BGR2RGB RGB2HSV HSV2RGB BGR2HSV HSV2BGR RGB2GRAY BGR2GRAY GRAY2RGB GRAY2BGR"
_TRANSFORMATIONS: dict[str, Callable[[DonkeySetup, np.ndarray], np.ndarray]] = {
    "CROP": _crop,
    "TRAPEZE": _trapeze,
    "TRAPEZE_EDGE": _trapeze_from_edges,
    "BLUR": _blur,
    "CANNY": _canny,
    "RESIZE": _resize,
    "SCALE": _scale,
    **{name: partial(_recolour, name) for name in _COLOURS.split()},
}
