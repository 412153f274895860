"""The built-in simulator as a world."""

import functools
import math

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from sim_bridge.builtin.boxes import BOX, HALF_LENGTH, HALF_WIDTH, NOBODY, block_rays, find_nearest, touch
from sim_bridge.builtin.chance import Chance
from sim_bridge.builtin.conditions import CONDITIONS
from sim_bridge.builtin.dynamics import BODY, advance
from sim_bridge.builtin.grounds import EndlessRoad, open_grounds
from sim_bridge.builtin.picture.looks import LOOK
from sim_bridge.builtin.picture.renderer import Renderer
from sim_bridge.builtin.picture.styles import blind
from sim_bridge.builtin.survey import LANE_AHEAD, PLACE, TRUTHS, cast_rays, survey
from sim_bridge.builtin.traffic import drive_traffic, new_traffic
from sim_bridge.builtin.variety import CAR, MOUNT, TIDY_STARTS, Starts, Variety
from sim_bridge.tracks.catalogue import RANDOM_LOOPS
from sim_bridge.tracks.track import Track
from vehicle.camera import Camera, project
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.settings import nearest
from vehicle.view import View
from vehicle.world import NEAREST_CARS, RAY_ANGLES, Observation, Purpose, World, WorldInfo

MAX_CARS = 100_000
_ASTRAY = 4.0
_GRACE_METRES = 0.3
_TRAFFIC_STARTS = (4.0, 28.0)  # metres down the road
_photographer = functools.lru_cache(4)(Renderer)


class Simulator(World):
    """Cars that each have a track to themselves, or to themselves and some slower traffic.

    A car has crashed when the middle of its wheelbase is outside the lane, or when it touches the traffic.

    Car i's nth episode is number i + n·cars. The seed and that number decide its track, car, look and start.
    """

    def __init__(
        self,
        track: str | Track = RANDOM_LOOPS,
        *,
        conditions: str = "sim",
        cars: int = 1,
        seed: int = 0,
        purpose: Purpose = "drive",
        rehearse: bool = False,
        view: View | None = None,
        frames: bool = True,
        rays: bool = False,
        car: Car | None = None,
        camera: Camera | None = None,
        variety: Variety | None = None,
        starts: Starts | None = None,
        rate_hz: float = 20.0,
    ) -> None:
        """Frames are whole 160x120 pictures, or drawn straight in `view` if that is a view of this camera."""
        if not 1 <= cars <= MAX_CARS:
            raise KiangError(f"the simulator takes 1 to {MAX_CARS:,} cars, not {cars}")
        if not 1 <= rate_hz <= 1000:
            raise KiangError(f"the simulator runs at 1 to 1,000 frames a second, not {rate_hz}")
        if conditions not in CONDITIONS:
            raise KiangError(f"there are no conditions called {conditions}; {nearest(conditions, CONDITIONS)}")
        self._conditions = usual = CONDITIONS[conditions]
        self._camera = camera or (view and view.camera) or usual.camera
        direct = view if view and view.camera in (None, self._camera) else None
        name = conditions if track == RANDOM_LOOPS or isinstance(track, Track) else f"{conditions}:{track}"
        self._grounds = open_grounds(track, purpose, cars, rehearse)
        self.info = WorldInfo(
            name, cars, rate_hz, car or usual.car, self._camera, view=direct, waits=True, traffic=self._grounds.traffic
        )
        self._renderer = Renderer(direct or View.whole(160, 120)) if frames else None
        self._purpose, self._with_rays = purpose, rays
        self._variety = variety or usual.variety
        self._starts = starts or (usual.practice_starts if purpose == "practise" else TIDY_STARTS)

        self._bodies, self._cars, self._places = np.zeros(cars, BODY), np.zeros(cars, CAR), np.zeros(cars, PLACE)
        self._poses = structured_to_unstructured(self._bodies[["x", "y", "heading"]], copy=False)
        self._mounts, self._looks = np.zeros(cars, MOUNT), np.zeros(cars, LOOK)
        self._boxes = np.zeros((cars, self._grounds.traffic), BOX)
        longest_delay = self.info.car.delay * (1 + self._variety.delay)
        self._sent = np.zeros(
            (cars, math.ceil(longest_delay * rate_hz / (1 - self._variety.frame_period)) + 1, 2), np.float32
        )
        self._ages, self._laps = np.zeros(cars, np.int64), np.zeros(cars, np.int64)
        self._courses, self._lap_started, self._lap_times, self._ideal_lap_times = np.zeros((4, cars))
        self._steps, self._periods, self._lags = 0, np.full(cars, 1 / rate_hz), np.zeros(cars)
        self.reseed(seed)

    def reseed(self, seed: int) -> None:
        """Start again from the first episodes of `seed`."""
        self._seed = seed
        self._episodes = np.arange(self.info.cars) - self.info.cars
        self._to_place = np.ones(self.info.cars, bool)

    def repeat(self, seed: int, episodes: int) -> None:
        """As `reseed`, but each run of `episodes` cars drives the same ones, so that settings can be compared."""
        self.reseed(seed)
        self._episodes = np.arange(self.info.cars) % episodes - self.info.cars

    def track(self, car: int = 0) -> Track:
        """The track that a car was on when it was last observed."""
        return self._grounds.atlas.track(self._places["slot"][car])

    def car(self, car: int = 0) -> Car:
        """The dynamics that were drawn for a car's episode."""
        return self.info.car.model_copy(update=dict(zip(Car.model_fields, self._cars[car].tolist(), strict=True)))

    def size(self, car: int = 0) -> tuple[float, float]:
        """The length and width of a car's body."""
        wheelbase = float(self._cars["wheelbase"][car])
        return 2 * HALF_LENGTH * wheelbase, 2 * HALF_WIDTH * wheelbase

    @property
    def endless(self) -> bool:
        """Whether the road is made as it is driven, so that `track` is only the stretch round the car."""
        return isinstance(self._grounds, EndlessRoad)

    def laps_whole_track(self, car: int = 0) -> bool:
        return bool(self._courses[car] == self._grounds.atlas.sheets["length"][self._places["slot"][car]])

    def photograph(self, car: int, view: View) -> np.ndarray:
        """What a car's camera sees now, whatever the pilots are shown. It has no noise, which would bloat a film."""
        one = slice(car, car + 1)
        if self._renderer:
            mounts, looks = self._mounts[one], self._looks[one].copy()
        else:
            mounts, looks = self._mounts_and_looks(self._chance(one))
        looks["noise"] = 0
        boxes = self._boxes[[car % len(self._boxes)]]
        boxes["absent"] |= boxes["owner"] == car
        boxes["owner"] = NOBODY
        where = (self._grounds.atlas, self._places["slot"][one], self._bodies[one])
        return _photographer(view).draw(*where, mounts, looks, self._ages[one], boxes)[0][0]

    def outlines(self, car: int = 0) -> np.ndarray:
        """The cars that can be hit on a car's track, as rows of x, y, heading, length and width."""
        boxes = self._boxes[car % len(self._boxes)]
        heading = np.arctan2(boxes["sin"], boxes["cos"])
        return np.column_stack([boxes["x"], boxes["y"], heading, 2 * boxes["half_length"], 2 * boxes["half_width"]])

    def now(self) -> float:
        return self._steps / self.info.rate_hz

    def reset(self, cars: np.ndarray) -> None:
        self._to_place |= cars

    def act(self, commands: np.ndarray) -> None:
        commands = np.ascontiguousarray(commands, np.float32)
        if commands.shape != (self.info.cars, 2) or np.count_nonzero(np.isfinite(commands)) < commands.size:
            raise KiangError(f"a command must be finite steering and throttle for each of {self.info.cars} cars")
        advance(self._bodies, self._cars, self._sent, commands, self._periods)
        self._move_others()
        self._lags += self._periods - 1 / self.info.rate_hz
        self._steps += 1
        self._ages += 1

    def observe(self) -> Observation:
        return self._observe(with_road=False)[0]

    def observe_labelled(self) -> tuple[Observation, np.ndarray, np.ndarray]:
        """An observation, how much of each pixel is lane (0 to 255), and the horizon's image coordinate."""
        observation, road = self._observe(with_road=True)
        assert road is not None
        road[np.flatnonzero(self._looks["trackless"])] = 0
        _, horizon = project(self._mounts["rotation"][:, 0], self._mounts["focal_length"], self._mounts["distortion"])
        return observation, road, horizon

    def _observe(self, with_road: bool) -> tuple[Observation, np.ndarray | None]:
        atlas, places, bodies = self._grounds.atlas, self._places, self._bodies
        if len(to_place := self._to_place.nonzero()[0]):
            self._place(to_place)
        self._grounds.keep_ahead(places)
        before = places["progress"].copy()
        lane, truth = self._survey()
        self._count_laps(before)
        frame = road = None
        if self._renderer:
            frame, road = self._renderer.draw(
                atlas, places["slot"], bodies, self._mounts, self._looks, self._ages, self._boxes, with_road
            )
        offset, half_width = places["offset"].copy(), places["half_width"].copy()
        limit = half_width
        if self._starts.grace_seconds:
            limit = half_width + _GRACE_METRES * (self._ages * self._periods < self._starts.grace_seconds)
        crashed, unpassed = self._judge_passing(np.abs(offset) > limit)
        observation = Observation(
            time=self.now() + self._lags,
            first=self._ages == 0,
            frame=frame,
            speed=bodies["speed"].copy(),
            pose=self._poses.copy(),
            offset=offset,
            half_width=half_width,
            heading_error=places["heading_error"].copy(),
            progress=places["progress"].copy(),
            lane=lane,
            wheel_angle=bodies["wheel_angle"].copy(),
            rays=self._rays() if self._with_rays else None,
            traffic=self._nearest_cars() if self._boxes.size else None,
            unpassed=unpassed,
            crashed=crashed,
            laps=self._laps.copy(),
            lap_time=self._lap_times.copy(),
            ideal_lap_time=self._ideal_lap_times.copy(),
            truth=truth,
        )
        return observation, road

    def _survey(self) -> tuple[np.ndarray, np.ndarray]:
        count, atlas = self.info.cars, self._grounds.atlas
        lane, truth = np.empty((count, len(LANE_AHEAD), 2), np.float32), np.empty((count, TRUTHS), np.float32)
        survey(self._bodies, self._cars, self._places, atlas.sheets, atlas.points, lane, truth)
        return lane, truth

    def _rays(self) -> np.ndarray:
        atlas, rays = self._grounds.atlas, np.empty((self.info.cars, len(RAY_ANGLES)), np.float32)
        cast_rays(self._bodies, self._places, atlas.sheets, atlas.points, rays)
        if self._boxes.size:
            block_rays(self._bodies, self._boxes, rays)
        return rays

    def _nearest_cars(self) -> np.ndarray:
        nearest = np.zeros((self.info.cars, NEAREST_CARS, 3), np.float32)
        nearest[..., 0] = np.inf
        find_nearest(self._places, self._grounds.atlas.sheets, self._boxes, nearest)
        return nearest

    def _judge_passing(self, crashed: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """Who has crashed, now counting contact, and how much of its traffic each car has yet to pass."""
        if not self._boxes.size:
            return crashed, None
        touching = np.empty_like(crashed)
        touch(self._bodies, self._cars, self._boxes, touching)
        return crashed | touching, (self._boxes["along"] > self._places["along"][:, None]).sum(axis=1)

    def _move_others(self) -> None:
        self._drive_traffic(self._boxes, self._periods)

    def _drive_traffic(self, boxes: np.ndarray, seconds: np.ndarray) -> None:
        if boxes.size:
            atlas = self._grounds.atlas
            drive_traffic(boxes, self._places["slot"].copy(), atlas.sheets, atlas.points, seconds)

    def _place(self, cars: np.ndarray) -> None:
        self._to_place[cars] = False
        self._episodes[cars] += self.info.cars
        chance = self._chance(cars)
        self._cars[cars] = self._variety.cars(self.info.car, chance)
        if self._renderer:
            self._mounts[cars], self._looks[cars] = self._mounts_and_looks(chance)
        if self._variety.frame_period and self.info.cars > 1:
            self._periods[cars] = self._variety.periods(self.info.rate_hz, chance)

        slots = self._grounds.assign(cars, self._seed, self._episodes[cars])
        sheets = self._grounds.atlas.sheets[slots]
        where, astray = chance.uniform("place", 2).T
        aside, askew = chance.peaked("start", 2).T * np.where(astray < self._starts.lost / 2, _ASTRAY, 1)
        if self._starts.extreme:
            aside, askew = np.sign(aside), np.sign(askew)
        reach = np.where(sheets["closed"], 1.0, self._starts.along_open_track)
        index = (where * reach * sheets["points"]).astype(np.int64)
        point = self._grounds.atlas.point(slots, index)
        # Inside a corner that is tighter than the lane is wide, part of the lane belongs to the stretch beyond it.
        room = np.minimum(point["half_width"], 0.9 / np.maximum(np.abs(point["curvature"]), 1e-6))
        offset = aside * self._starts.offset * np.where(aside * point["curvature"] > 0, room, point["half_width"])
        self._set_down(cars, slots, index, offset, askew * math.radians(self._starts.heading_deg))
        self._courses[cars] = self._grounds.courses(slots)
        for table in (self._laps, self._lap_started, self._lap_times, self._ideal_lap_times):
            table[cars] = 0
        self._add_traffic(cars, chance, point["half_width"])

    def _chance(self, cars: np.ndarray | slice) -> Chance:
        return Chance(f"{self._purpose} {self._seed}", self._episodes[cars])

    def _mounts_and_looks(self, chance: Chance) -> tuple[np.ndarray, np.ndarray]:
        looks = self._conditions.looks(chance)
        if self._starts.lost:
            blind(looks, chance, self._starts.lost)
        return self._variety.mounts(self._camera, chance), looks

    def _set_down(
        self, cars: np.ndarray, slots: np.ndarray, index: np.ndarray, offset: np.ndarray, askew: np.ndarray | float
    ) -> None:
        """At rest, beside the point `index` of their tracks, with no progress made."""
        atlas = self._grounds.atlas
        point = atlas.point(slots, index)
        bodies, places = np.zeros(len(cars), BODY), np.zeros(len(cars), PLACE)
        bodies["x"], bodies["y"] = point["x"] - offset * point["sin"], point["y"] + offset * point["cos"]
        bodies["heading"] = point["heading"] + askew
        places["slot"], places["point"], places["along"] = slots, index, index * atlas.sheets["spacing"][slots]
        self._bodies[cars], self._places[cars], self._sent[cars], self._ages[cars] = bodies, places, 0, 0

    def _add_traffic(self, cars: np.ndarray, chance: Chance, half_width: np.ndarray) -> None:
        if self._boxes.size:
            self._boxes[cars] = new_traffic(chance, self._grounds.traffic, self.info.car, *_TRAFFIC_STARTS, half_width)
            self._drive_traffic(self._boxes, np.zeros(self.info.cars))

    def _count_laps(self, progress_before: np.ndarray) -> None:
        progress, line = self._places["progress"], (self._laps + 1) * self._courses
        for car in (progress >= line).nonzero()[0].tolist():
            past_line = (progress[car] - line[car]) / (progress[car] - progress_before[car])
            crossed = (self._ages[car] - past_line) * self._periods[car]
            self._laps[car] += 1
            self._lap_times[car], self._lap_started[car] = crossed - self._lap_started[car], crossed
            self._to_place[car] |= self._grounds.ends_at_the_line(self.track(car))
            ideal_speed = self.track(car).ideal_speed(self._cars["top_speed"][car], self._cars["grip"][car])
            self._ideal_lap_times[car] = self._courses[car] / ideal_speed
