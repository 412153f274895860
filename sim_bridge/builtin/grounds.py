"""Which track each episode is driven on."""

import numpy as np

from sim_bridge.builtin.atlas import Atlas
from sim_bridge.tracks.catalogue import (
    ENDLESS_ROAD,
    LOOPS_IN_A_SET,
    RANDOM_LOOPS,
    TRAFFIC_ROADS,
    find_track,
    loop_of_set,
    road_of_set,
)
from sim_bridge.tracks.layouts import extend_road, new_road
from sim_bridge.tracks.track import Track
from vehicle.world import Purpose

_ROAD_COURSE = 60.0


class Grounds:
    """One track, for every episode."""

    traffic = 0
    """How many slower cars each episode has."""

    def __init__(self, track: Track) -> None:
        self.atlas = Atlas(1)
        self.atlas.put(0, track)

    def assign(self, cars: np.ndarray, seed: int, episodes: np.ndarray) -> np.ndarray:
        """The slots in the atlas for these cars' new episodes."""
        return np.zeros(len(cars), np.int64)

    def courses(self, slots: np.ndarray) -> np.ndarray:
        """Metres that count as a lap."""
        return self.atlas.sheets["length"][slots]

    def ends_at_the_line(self, track: Track) -> bool:
        return not track.closed

    def keep_ahead(self, places: np.ndarray) -> None:
        """Called after each move, for a track that is made as it is driven."""


class RandomLoops(Grounds):
    """A fixed set of loops, each built when it is first driven. If there is a `favourite`, half the cars drive that."""

    def __init__(self, purpose: Purpose, favourite: Track | None = None) -> None:
        self._purpose, self._has_favourite = purpose, favourite is not None
        self.atlas = Atlas(LOOPS_IN_A_SET[purpose] + 1)
        if favourite:
            self.atlas.put(LOOPS_IN_A_SET[purpose], favourite)

    def assign(self, cars: np.ndarray, seed: int, episodes: np.ndarray) -> np.ndarray:
        count = LOOPS_IN_A_SET[self._purpose]
        slots = np.where(self._has_favourite & (cars % 2 == 0), count, (101 * seed % count + episodes) % count)
        for slot in set(slots[self.atlas.sheets["points"][slots] == 0].tolist()):
            self.atlas.put(slot, self._build(slot))
        return slots

    def _build(self, number: int) -> Track:
        return loop_of_set(self._purpose, number)


class TrafficRoads(RandomLoops):
    """A fixed set of roads, with slower cars to pass."""

    traffic = 8
    _RUN_OUT = 10.0

    def courses(self, slots: np.ndarray) -> np.ndarray:
        return np.full(len(slots), _ROAD_COURSE)

    def _build(self, number: int) -> Track:
        return road_of_set(self._purpose, number, _ROAD_COURSE + self._RUN_OUT)


class EndlessRoad(Grounds):
    """Each car has a stretch of its own road, which grows in front of it and is forgotten behind."""

    _STRETCH, _AHEAD, _BEHIND = 40.0, 15.0, 10.0

    def __init__(self, purpose: Purpose, cars: int) -> None:
        self._purpose = purpose
        self.atlas = Atlas(cars)
        self._builders: dict[int, np.random.Generator] = {}

    def assign(self, cars: np.ndarray, seed: int, episodes: np.ndarray) -> np.ndarray:
        for car, episode in zip(cars.tolist(), episodes.tolist(), strict=True):
            rng = self._builders[car] = np.random.default_rng([seed, episode, *self._purpose.encode()])
            self.atlas.put(car, new_road(rng, rng.uniform(0.7, 1.4), self._STRETCH))
        return cars

    def courses(self, slots: np.ndarray) -> np.ndarray:
        return np.full(len(slots), _ROAD_COURSE)

    def ends_at_the_line(self, track: Track) -> bool:
        return False

    def keep_ahead(self, places: np.ndarray) -> None:
        for car in np.flatnonzero(places["along"] > self.atlas.sheets["length"] - self._AHEAD).tolist():
            old, place = self.atlas.track(car), places[car]
            first = int((place["along"] - self._BEHIND) / old.spacing)
            new = extend_road(self._builders[car], old.points[first:], 2 * old.half_width[0], self._STRETCH)
            self.atlas.put(car, new, float(self.atlas.point(car, first)["distance"]))
            place["along"] -= first * old.spacing
            place["point"] = round(place["along"] / new.spacing)


def open_grounds(track: str | Track, purpose: Purpose, cars: int, rehearse: bool) -> Grounds:
    if isinstance(track, str):
        if track.lower() == RANDOM_LOOPS:
            return RandomLoops(purpose)
        if track.lower() == ENDLESS_ROAD:
            return EndlessRoad(purpose, cars)
        if track.lower() == TRAFFIC_ROADS:
            return TrafficRoads(purpose)
        track = find_track(track)
    return RandomLoops(purpose, track) if rehearse else Grounds(track)
