"""Draws what a pilot makes of a frame over that frame: the lane, the horizon, and how sure it is."""

from typing import NamedTuple

import cv2
import numpy as np

from controllers.lookout import LEAST_CONFIDENCE
from parts.pilot_parts import PilotSeat
from vehicle.camera import Camera
from vehicle.pilot import Percept
from vehicle.view import View

_WIDTH = 320
_SURE_CONFIDENCE, _SURE_ERROR = 0.8, 0.3
_HORIZON_BAND = (0.2, 0.45)  # shares of the picture's height, from the top
_WHITE = (255, 255, 255)
_MAP_CORNER, _MAP_SIZE, _MAP_PIXELS_PER_METRE = 4, 64, 22


class Verdict(NamedTuple):
    word: str
    colour: tuple[int, int, int]


SURE, UNSURE, LOST = Verdict("sure", (40, 230, 120)), Verdict("unsure", (255, 180, 30)), Verdict("lost", (255, 60, 60))


def verdict(percept: Percept) -> Verdict:
    assert percept.confidence is not None and percept.lane_error is not None
    if percept.confidence[0] < LEAST_CONFIDENCE:
        return LOST
    return SURE if percept.confidence[0] > _SURE_CONFIDENCE and percept.lane_error[0] < _SURE_ERROR else UNSURE


def aiming_advice(horizon: float, aspect: float) -> str | None:
    """`horizon` is an image coordinate, in a picture `aspect` times as wide as it is high."""
    from_top = 0.5 + horizon * aspect / 2
    if from_top < _HORIZON_BAND[0]:
        return "tilt the camera up"
    return "tilt the camera down" if from_top > _HORIZON_BAND[1] else None


def overlay(frame: np.ndarray, camera: Camera | None, view: View, percept: Percept, road: np.ndarray) -> np.ndarray:
    """For an encoder that has a lane. It is drawn on the part of `frame` that the encoder looked at."""
    assert percept.horizon is not None
    picture = cv2.resize(frame, (_WIDTH, max(round(_WIDTH * frame.shape[0] / frame.shape[1]), 2 * _MAP_SIZE)))
    rows, columns = view.window(*picture.shape[:2])
    band, judged = picture[rows, columns], verdict(percept)
    size = band.shape[1::-1]
    if view.remaps(camera):  # its pixels are then not the frame's
        band[:] = cv2.resize(view.fit(frame, camera), size)
    share = 0.4 * cv2.resize(road, size)
    band[:] = cv2.blendLinear(np.full_like(band, judged.colour), np.ascontiguousarray(band), share, 1 - share)

    horizon = float(percept.horizon[0])
    row = round(len(picture) / 2 + horizon * size[0] / 2)
    for left in range(0, _WIDTH, 16):
        cv2.line(picture, (left, row), (left + 8, row), _WHITE)
    advice = aiming_advice(horizon, view.aspect) if judged is not LOST else None
    for colour, thickness in (((0, 0, 0), 3), (judged.colour, 1)):
        text, place = judged.word + (f", {advice}" if advice else ""), (6, len(picture) - 8)
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, colour, thickness, cv2.LINE_AA)
    if judged is not LOST:
        _draw_from_above(
            picture[-_MAP_CORNER - _MAP_SIZE : -_MAP_CORNER, -_MAP_CORNER - _MAP_SIZE : -_MAP_CORNER], percept, judged
        )
    return picture


def _draw_from_above(inset: np.ndarray, percept: Percept, judged: Verdict) -> None:
    assert percept.lane is not None and percept.half_width is not None
    car = np.array([_MAP_SIZE // 2, _MAP_SIZE - 5])
    centre_line = [(car - percept.lane[0, :, ::-1] * _MAP_PIXELS_PER_METRE).astype(np.int32)]
    small = inset // 4
    width = int(np.clip(2 * percept.half_width[0] * _MAP_PIXELS_PER_METRE, 1, _MAP_SIZE))
    cv2.polylines(small, centre_line, False, tuple(level // 3 for level in judged.colour), width, cv2.LINE_AA)
    cv2.polylines(small, centre_line, False, judged.colour, 1, cv2.LINE_AA)
    cv2.circle(small, car.tolist(), 2, _WHITE, cv2.FILLED, cv2.LINE_AA)
    inset[:] = small


class LaneOverlay:
    """Runs after the actuator. Frame, percept and decoded road in, the picture for the phone page out."""

    def __init__(self, seat: PilotSeat, camera: Camera | None) -> None:
        self._seat, self._camera = seat, camera

    def run(self, frame: np.ndarray | None, percept: Percept | None, road: np.ndarray | None) -> np.ndarray | None:
        view = self._seat.pilot.view if self._seat.pilot else None
        if frame is None or view is None or percept is None or percept.lane is None or road is None:
            return frame
        return overlay(frame, self._camera, view, percept, road)
