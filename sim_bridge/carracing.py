"""Gymnasium's CarRacing-v3 as a world. It is unmodified, unless training asks it to skip frames."""

import math
from typing import Any, get_args

import numpy as np
from gymnasium.envs.box2d.car_racing import CarRacing as Stock

from sim_bridge.hurried_carracing import HurriedCarRacing
from sim_bridge.lanes import CentreLine
from sim_bridge.outside import batch, checked, wrapped
from vehicle.car import Car
from vehicle.world import Observation, Purpose, World, WorldInfo

_RATE_HZ = 50.0
_STOCK_SECONDS = 20.0
_ROAD_HALF_WIDTH = 40 / 6
_LANE_REACH = 100.0
_MOST_CARS = 8
_SEEDS_APART = 1_000_000
# Box2D's units are taken as metres. The wheels stop at 0.4 rad, so steering is scaled to that.
_FULL_LOCK = 0.4
_CAR = Car(
    wheelbase=3.24,
    full_lock_deg=math.degrees(_FULL_LOCK),
    top_speed=100,
    motor_lag=2,
    dead_band=0,
    braking=50,
    delay=0,
    battery_sag=0,
    grip=5,
)
_COAST, _RIGHT, _LEFT, _GAS, _BRAKE = range(5)
_BUTTONS = ((0.0, 0.0), (1.0, 0.0), (-1.0, 0.0), (0.0, 0.2), (0.0, -0.8))  # in either mode, these do as those five do


def continuous_action(steering: float, throttle: float) -> np.ndarray:
    return np.array([steering * _FULL_LOCK, max(throttle, 0), max(-throttle, 0)], np.float32)


def discrete_action(steering: float, throttle: float) -> int:
    """The game does one thing at a time. Steering past half lock comes first, then the pedals."""
    if abs(steering) >= 0.5:
        return _RIGHT if steering > 0 else _LEFT
    return _GAS if throttle > 0 else _BRAKE if throttle < 0 else _COAST


class CarRacing(World):
    """In training, leaving the road is a crash. Otherwise the game's own rules hold, unless `max_cte` is given.

    Under those the car may cross the grass, and its `score` is the game's. The lap then counts as a crash at its end.
    """

    def __init__(
        self,
        *,
        discrete: bool = False,
        cars: int = 1,
        seed: int = 0,
        purpose: Purpose = "drive",
        max_cte: float | None = None,
        frame_skip: int = 1,
    ) -> None:
        count = 1 if purpose == "drive" else min(cars, _MOST_CARS)  # they are stepped one after another
        name = "carracing:discrete" if discrete else "carracing"
        self.info = WorldInfo(
            name,
            count,
            _RATE_HZ / frame_skip,
            _CAR,
            waits=True,
            episode_seconds=_STOCK_SECONDS,
            own_commands=_BUTTONS,
            frame_skip=frame_skip,
        )
        self._action = discrete_action if discrete else continuous_action
        lenient = purpose == "drive" and max_cte is None
        self._games = [_Game(discrete, max_cte, lenient, frame_skip) for _ in range(count)]
        self._next_seed = seed * _SEEDS_APART + get_args(Purpose).index(purpose) * 2**53
        self._steps = 0

    def observe(self) -> Observation:
        for game in self._games:
            if game.to_place:
                game.place(self._next_seed)
                self._next_seed += 1
        return batch([{"time": self.now(), **game.fields} for game in self._games])

    def act(self, commands: np.ndarray) -> None:
        for game, command in zip(self._games, checked(commands, self.info), strict=True):
            game.step(self._action(*command))
        self._steps += 1

    def reset(self, cars: np.ndarray) -> None:
        for number in np.flatnonzero(cars):
            self._games[number].to_place = True

    def now(self) -> float:
        return self._steps / self.info.rate_hz

    def close(self) -> None:
        for game in self._games:
            game.env.close()


class _Game:
    def __init__(self, discrete: bool, max_cte: float | None, lenient: bool, frame_skip: int) -> None:
        self.env: Any = (HurriedCarRacing if frame_skip > 1 else Stock)(continuous=not discrete)
        self._frame_skip = frame_skip
        self._half_width, self._lenient = max_cte or _ROAD_HALF_WIDTH, lenient
        self.to_place = True

    def place(self, seed: int) -> None:
        self.env.skipping = False
        frame = self.env.reset(seed=seed)[0]
        self._line = CentreLine(np.array(self.env.track)[:, 2:], closed=True)
        self._along = self._line.locate(self._pose()).along
        self._steps, self._score, self._progress = 0, 0.0, 0.0
        self.to_place = self._over = self._strayed = False
        self._look(frame, finished=False)

    def step(self, action: np.ndarray | int) -> None:
        if self._over:  # its last frame has now been answered, and the next game is on a new track
            self.to_place = True
            return
        for still_to_come in reversed(range(self._frame_skip)):
            self.env.skipping = still_to_come > 0
            frame, reward, self._over, _, info = self.env.step(action)
            self._steps, self._score = self._steps + 1, self._score + reward
            if self._over:
                break
        self._look(frame, info.get("lap_finished", False))

    def _pose(self) -> tuple[float, float, float]:
        hull = self.env.car.hull
        return hull.position[0], hull.position[1], wrapped(hull.angle + math.pi / 2)

    def _look(self, frame: np.ndarray, finished: bool) -> None:
        pose, (vx, vy) = self._pose(), self.env.car.hull.linearVelocity
        place = self._line.locate(pose)
        self._progress += math.remainder(place.along - self._along, self._line.length)
        self._along = place.along
        self._strayed |= abs(place.offset) > self._half_width
        self.fields = {
            "first": self._steps == 0,
            "frame": frame,
            "speed": vx * math.cos(pose[2]) + vy * math.sin(pose[2]),
            "pose": pose,
            "offset": place.offset,
            "half_width": self._half_width,
            "heading_error": place.heading_error,
            "progress": self._progress,
            "lane": self._line.lane(pose, place.along, _LANE_REACH),
            "crashed": (self._over and not finished) or (self._strayed and (self._over or not self._lenient)),
            "laps": int(finished),
            "lap_time": finished * self._steps / _RATE_HZ,
            "score": self._score,
        }
