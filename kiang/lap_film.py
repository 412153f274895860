"""A film of a drive: the camera, what the encoder sees, and the path on a map."""

from pathlib import Path

import cv2
import numpy as np

from kiang.video import webm
from sim_bridge.tracks.track import Track
from srl.encoder import Encoder
from srl.sheets import tint_road
from vehicle.pilot import Percept
from vehicle.world import Observation

_PANEL, _CAMERA_HEIGHT, _SEEN_HEIGHT, _MAP_SIDE = 288, 216, 144, 360
_BACKGROUND, _LANE, _EDGE, _TEXT = (24, 27, 33), (58, 63, 74), (200, 204, 212), (255, 255, 255)
_SLOW, _FAST = np.array([70, 150, 255]), np.array([255, 190, 40])
_SUBPIXEL_BITS = 4


class LapFilm:
    """A part that remembers each moment of a drive, and afterwards draws them."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.moments: list[tuple[Observation, Percept]] = []

    def run(self, observation: Observation, percept: Percept) -> None:
        self.moments.append((observation, percept))

    def write(self, path: Path, track: Track, rate_hz: float) -> None:
        latents = np.concatenate([percept.latent for _, percept in self.moments])
        decoded, road = self._encoder.decode(latents)
        seen = decoded if road is None else tint_road(decoded, road)
        top_speed = max(max(observation.need("speed")[0] for observation, _ in self.moments), 0.1)
        floor = _Map(track)
        with webm(path, rate_hz) as add_frame:
            for (observation, _), picture in zip(self.moments, seen, strict=True):
                speed, laps = observation.need("speed")[0], observation.need("laps")[0]
                camera = cv2.resize(observation.need("frame")[0], (_PANEL, _CAMERA_HEIGHT))
                picture = cv2.resize(picture, (_PANEL, _SEEN_HEIGHT), interpolation=cv2.INTER_CUBIC)
                overhead = floor.with_car(observation.need("pose")[0], speed / top_speed, observation.first[0])
                last_lap = f"   last lap {observation.need('lap_time')[0]:.2f} s" if laps else ""
                _caption(camera, "Camera")
                _caption(picture, "What the encoder sees")
                _caption(overhead, f"Lap {laps + 1}   {speed:.1f} m/s{last_lap}")
                add_frame(np.hstack([np.vstack([camera, picture]), overhead]))


class _Map:
    """The track from above, with the path so far coloured by speed."""

    def __init__(self, track: Track) -> None:
        low, high = track.points.min(axis=0), track.points.max(axis=0)
        self._centre = (low + high) / 2
        self._scale = 0.86 * _MAP_SIDE / (np.max(high - low) + 2 * track.half_width.max())
        self._picture = np.full((_MAP_SIDE, _MAP_SIDE, 3), _BACKGROUND, np.uint8)
        width = round(2 * float(np.median(track.half_width)) * self._scale)
        for colour, thickness in ((_EDGE, width + 1), (_LANE, max(width - 3, 1))):
            self._line(self._picture, track.points, colour, thickness, track.closed)
        self._last: np.ndarray | None = None

    def with_car(self, pose: np.ndarray, pace: float, placed: bool) -> np.ndarray:
        if self._last is not None and not placed:
            colour = _SLOW + (_FAST - _SLOW) * np.clip(2 * pace - 1, 0, 1)
            self._line(self._picture, np.array([self._last, pose[:2]]), tuple(colour.tolist()), 1)
        self._last = pose[:2]
        picture = self._picture.copy()
        nose = np.array([np.cos(pose[2]), np.sin(pose[2])]) * 4 / self._scale
        self._line(picture, np.array([pose[:2] - nose, pose[:2] + nose]), (255, 70, 70), 6)
        return picture

    def _line(
        self, picture: np.ndarray, points: np.ndarray, colour: tuple[float, ...], thickness: int, closed: bool = False
    ) -> None:
        pixels = (points - self._centre) * self._scale * [1, -1] + [_MAP_SIDE / 2, _MAP_SIDE / 2 + 10]
        fixed_point = (pixels * (1 << _SUBPIXEL_BITS)).astype(np.int32)
        cv2.polylines(picture, [fixed_point], closed, colour, thickness, cv2.LINE_AA, _SUBPIXEL_BITS)


def _caption(picture: np.ndarray, text: str) -> None:
    picture[:22] //= 3
    cv2.putText(picture, text, (7, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.48, _TEXT, 1, cv2.LINE_AA)
