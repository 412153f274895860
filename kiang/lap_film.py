"""A film of a drive: the camera, what the encoder sees, and the path on a map."""

from pathlib import Path

import cv2
import numpy as np

from kiang.track_map import TrackMap, caption
from kiang.video import webm
from sim_bridge.tracks.track import Track
from srl.encoder import Encoder
from srl.sheets import tint_road
from vehicle.pilot import Percept
from vehicle.world import Observation

_PANEL, _CAMERA_HEIGHT, _SEEN_HEIGHT, _MAP_SIDE = 288, 216, 144, 360
_SLOW, _FAST = np.array([70, 150, 255]), np.array([255, 190, 40])
_CAR_PIXELS = np.array([13, 7])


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
                caption(camera, "Camera")
                caption(picture, "What the encoder sees")
                caption(overhead, f"Lap {laps + 1}   {speed:.1f} m/s{last_lap}")
                add_frame(np.hstack([np.vstack([camera, picture]), overhead]))


class _Map:
    """The track from above, with the path so far coloured by speed."""

    def __init__(self, track: Track) -> None:
        self._map = TrackMap(track, _MAP_SIDE)
        self._picture = self._map.picture()
        self._last: np.ndarray | None = None

    def with_car(self, pose: np.ndarray, pace: float, placed: bool) -> np.ndarray:
        if self._last is not None and not placed:
            colour = _SLOW + (_FAST - _SLOW) * np.clip(2 * pace - 1, 0, 1)
            self._map.line(self._picture, np.array([self._last, pose[:2]]), tuple(colour.tolist()), 1)
        self._last = pose[:2]
        picture = self._picture.copy()
        self._map.car(picture, np.append(pose, _CAR_PIXELS / self._map.pixels_per_metre), (255, 70, 70))
        return picture
