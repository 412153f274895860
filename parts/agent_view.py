"""What the pilot's encoder keeps of each frame, and whether that is too little."""

from typing import NamedTuple

import cv2
import numpy as np

from parts.operators.controls import Controls
from parts.recordings.recorder import Recorder
from srl.encoder import Encoder, encoder_of
from srl.sheets import tint_road
from vehicle.pilot import Percept

UNFAMILIAR = 1.5
"""A frame is flagged when its reconstruction error is this many times that of the encoder's validation frames."""
_FLAG_COLOUR = (255, 40, 40)
_ENLARGED = 4
_WORTH_MENTIONING = 0.02


class Decoded(NamedTuple):
    picture: np.ndarray
    road: np.ndarray | None
    """How surely each pixel is lane."""
    strangeness: float
    """The picture's error, as a multiple of the validation frames'."""


def decoded(encoder: Encoder, percept: Percept) -> Decoded:
    """What the encoder kept of the first car's frame."""
    [picture], road = encoder.decode(percept.latent)
    error = np.sqrt(np.mean(np.square(picture.astype(np.float32) - percept.frame[0]))) / 255
    usual = encoder.made.get("validation", {}).get("picture_rmse", np.inf)
    if road is None:
        return Decoded(picture, None, float(error / usual))
    return Decoded(tint_road(picture, road[0]), road[0], float(error / usual))


class AgentView:
    """Runs after the actuator. Percept in; out come the decoded latent, its road, and whether it is unfamiliar."""

    def __init__(self, controls: Controls, recorder: Recorder | None = None) -> None:
        """`recorder` is the one that saves the unfamiliar frames."""
        self.frames = self.unfamiliar = 0
        self._controls, self._recorder = controls, recorder

    def run(self, percept: Percept | None) -> tuple[np.ndarray | None, np.ndarray | None, bool]:
        encoder = encoder_of(self._controls.seat.pilot)
        if percept is None or encoder is None:
            return None, None, False
        picture, road, strangeness = decoded(encoder, percept)
        flagged = strangeness > UNFAMILIAR
        self.frames, self.unfamiliar = self.frames + 1, self.unfamiliar + flagged
        self._controls.readings["unfamiliar frames"] = str(self.unfamiliar)
        picture = cv2.resize(picture, None, fx=_ENLARGED, fy=_ENLARGED)
        if flagged:
            cv2.rectangle(picture, (0, 0), (picture.shape[1] - 1, picture.shape[0] - 1), _FLAG_COLOUR, 2 * _ENLARGED)
        return picture, road, flagged

    def advice(self) -> str | None:
        """For the end of a drive."""
        count = f"The encoder reconstructed {self.unfamiliar:,} of {self.frames:,} frames badly."
        if (recorder := self._recorder) and recorder.problem:
            return f"{count} Not all were saved: {recorder.problem}"
        if recorder and recorder.count:
            return f"{count} To learn them: kiang train encoder --from PILOT --data {recorder.folder} --out NEW.encoder"
        if not recorder and self.unfamiliar > _WORTH_MENTIONING * self.frames:
            return f"{count} Add --save-unfamiliar DIR to keep such frames for retraining it."
        return None
