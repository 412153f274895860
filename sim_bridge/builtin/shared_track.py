"""The built-in simulator with all its cars on one track."""

from typing import Any

import numpy as np

from sim_bridge.builtin.boxes import BOX, HALF_LENGTH, HALF_WIDTH, bump, paint
from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.traffic import new_traffic
from sim_bridge.builtin.variety import Variety
from sim_bridge.tracks.catalogue import ENDLESS_ROAD, TRAFFIC_ROADS
from sim_bridge.tracks.track import Track
from vehicle.errors import KiangError

MOST_RACERS, MOST_TRAFFIC = 16, 50
RESCUE_SECONDS = 2.0
_GRID_STAGGER, _TRAFFIC_ROOM = 2.25, 5.0  # wheelbases that each car needs at the start


class SharedTrack(Simulator):
    """Like cars, which start from a grid, see each other and bump. Progress and laps count from the line ahead of it.

    Only leaving the lane is a crash. A car that is reset rejoins where it was, after `RESCUE_SECONDS` out of the way.
    """

    def __init__(self, track: str | Track, *, cars: int, traffic: int | None = None, **options: Any) -> None:
        """`traffic` slower cars drive there too. By default only the traffic road has any."""
        if not (1 <= cars <= MOST_RACERS and 0 <= (traffic or 0) <= MOST_TRAFFIC):
            raise KiangError(f"a race takes 1 to {MOST_RACERS} pilots, and up to {MOST_TRAFFIC} slower cars")
        if isinstance(track, str) and track.lower() == ENDLESS_ROAD:  # a race needs a finish
            track, traffic = TRAFFIC_ROADS, traffic or 0
        super().__init__(track, cars=cars, variety=Variety.none(), **options)
        self._boxes = np.zeros((1, cars + (self._grounds.traffic if traffic is None else traffic)), BOX)
        self._racers, self._traffic = self._boxes[0, :cars], self._boxes[:, cars:]
        self._racers["owner"] = np.arange(cars)
        self._racers["half_length"] = HALF_LENGTH * self.info.car.wheelbase
        self._racers["half_width"] = HALF_WIDTH * self.info.car.wheelbase
        paint(self._racers, np.arange(cars))
        self.touching = np.zeros(cars, bool)
        """Which cars bumped something in the latest move."""

    @property
    def colours(self) -> np.ndarray:
        """RGB bytes for the racers, then the traffic."""
        shares = np.column_stack([self._boxes[0][channel] for channel in ("red", "green", "blue")])
        return np.round(255 * shares).astype(np.uint8)

    @property
    def course(self) -> float:
        """Metres in a lap."""
        return float(self._courses[0])

    def reseed(self, seed: int) -> None:
        super().reseed(seed)
        self._episodes[:] = -self.info.cars  # all drive one episode, so they have the same track and look
        self._rejoining: np.ndarray | None = None

    def reset(self, cars: np.ndarray) -> None:
        if self._rejoining is not None:
            self._rejoining[cars & ~self._to_place] = self.now() + RESCUE_SECONDS
        super().reset(cars)

    def _place(self, cars: np.ndarray) -> None:
        if self._rejoining is None:
            self._rejoining = np.zeros(self.info.cars)
            super()._place(cars)
            return
        places = self._places[cars]
        self._lap_started[cars] -= self._ages[cars] * self._periods[cars]
        self._set_down(cars, places["slot"], places["point"], np.zeros(len(cars)), 0.0)
        self._places["progress"][cars] = places["progress"] + self._places["along"][cars] - places["along"]
        retired = (self._laps[cars] > 0) & (not self.track().closed)
        self._to_place[cars] = self._racers["absent"][cars] = retired | (self.now() < self._rejoining[cars] - 1e-9)

    def _add_traffic(self, cars: np.ndarray, chance: Chance, half_width: np.ndarray) -> None:
        """Once the track is known, line the racers up on it too."""
        track, car, count = self.track(), self.info.car, self._traffic.shape[1]
        grid = _GRID_STAGGER * car.wheelbase * len(cars)
        room = (track.length if track.closed else self.course / 2) - grid
        if room < _TRAFFIC_ROOM * car.wheelbase * (count + 2):
            raise KiangError(f"this track is too short for {len(cars) + count} cars; take fewer, or a longer track")
        line = 0.0 if track.closed else grid
        steps = np.round((line - grid * (cars + 1) / len(cars)) / track.spacing).astype(np.int64)
        index = steps % len(track.points)
        self._set_down(cars, self._places["slot"][cars], index, (-1) ** cars * 0.4 * track.half_width[index], 0.0)
        self._places["progress"], self._racers["absent"] = steps * track.spacing - line, False
        self._courses[:] = min(self.course, track.length - line)
        first, narrowest = line + 2 * room / (count + 2), np.full(len(cars), track.half_width.min())
        self._traffic[:] = new_traffic(chance, count, car, first, line + room, narrowest)[:1]
        self._traffic["red"] = self._traffic["green"] = self._traffic["blue"] = 0.6  # colours are for the racers
        self._drive_traffic(self._traffic, np.zeros(1))

    def _move_others(self) -> None:
        self._drive_traffic(self._traffic, self._periods)
        self._follow_bodies()
        bump(self._bodies, self._cars, self._boxes[0], self.touching)

    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        found = super()._survey()
        self._follow_bodies()
        return found

    def _judge_passing(self, crashed: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        return crashed, None

    def _follow_bodies(self) -> None:
        racers, bodies = self._racers, self._bodies
        racers["x"], racers["y"], racers["speed"] = bodies["x"], bodies["y"], bodies["speed"]
        racers["cos"], racers["sin"] = np.cos(bodies["heading"]), np.sin(bodies["heading"])
        racers["along"], racers["offset"] = self._places["along"], self._places["offset"]
