"""Races: pilots of any kind, on one track in the built-in simulator."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple

import numpy as np

from kiang.worlds import WorldRequest, open_shared_track
from vehicle.episodes import EpisodeRules, Referee
from vehicle.errors import KiangError
from vehicle.pilot import Percept, Pilot
from vehicle.view import View
from vehicle.world import Observation, WorldInfo

_SLOWEST_PACE = 0.1  # of the top speed
_LAST_FINISH = 2.0  # times the winner's time
_CLEAR_SECONDS = 0.5  # bumps that follow each other more closely are one contact


class Person(Pilot):
    """Drives as it is told: set `steering` and `throttle` at any time, from any thread."""

    steering = throttle = 0.0

    def start(self, world: WorldInfo) -> None:
        self.steering = self.throttle = 0.0

    def decide(self, observation: Observation, percept: Percept | None, applied: np.ndarray) -> np.ndarray:
        return np.array([[self.steering, self.throttle]], np.float32)


class Standing(NamedTuple):
    car: int
    name: str
    laps: int
    metres: float
    """Along the centre line, from the start line."""
    speed: float
    best_lap: float | None
    last_lap: float | None
    finish_time: float | None
    contacts: int
    rescues: int
    """Times that it left the lane or got stuck, and was put back."""
    trouble: str | None


class Race:
    """Call `step` once a frame. Nothing here waits, so the caller sets the pace."""

    def __init__(
        self,
        entries: Sequence[tuple[str, Pilot]],
        world: str = "sim",
        *,
        seed: int = 0,
        laps: int | None = 3,
        traffic: int | None = None,
        rate_hz: float = 20.0,
        request: WorldRequest | None = None,
    ) -> None:
        """`entries` are names and pilots, from the front of the grid. With `laps=None`, a loop is raced for ever."""
        self.names, self.pilots = [name for name, _ in entries], [pilot for _, pilot in entries]
        if len(set(map(id, self.pilots))) < len(entries):
            raise KiangError("one pilot object cannot drive two cars; load it once for each")
        request = replace(request or WorldRequest(), cars=len(entries), seed=seed)
        self._world = open_shared_track(world, request, traffic, rate_hz)
        self.info = self._world.info
        self._referee = Referee(self.info, EpisodeRules(), lambda move: np.zeros(len(entries)))
        self.commands = np.zeros((len(entries), 2), np.float32)
        self.percepts: list[Percept | None] = [None] * len(entries)
        self.plans: list[np.ndarray | None] = [None] * len(entries)
        """The path that each pilot last planned, if it plans, in its car's frame."""
        self._lap_times: list[list[float]] = [[] for _ in entries]
        self._contacts, self._rescues = np.zeros((2, len(entries)), int)
        self._touched_at = np.full(len(entries), -np.inf)
        for car, pilot in enumerate(self.pilots):
            self.swap(car, pilot)
        self._look()
        self.track = self._world.track()
        self.laps = laps if self.track.closed else 1
        self.colours = self._world.colours

    @property
    def seconds(self) -> float:
        return self._world.now()

    @property
    def over(self) -> bool:
        """All have finished, or the rest are hopelessly slow."""
        return not self._racing().any() or self.seconds > self._time_limit()

    @property
    def completed(self) -> float:
        """About how much of the race has been run, from 0 to 1."""
        last_car = self.observation.need("progress").min() / ((self.laps or np.inf) * self._world.course)
        return min(max(float(last_car), self.seconds / self._time_limit()), 1.0)

    def swap(self, car: int, pilot: Pilot) -> None:
        """Hand a car to another pilot, as it drives."""
        pilot.start(replace(self.info, cars=1))
        self.pilots[car] = pilot

    def step(self) -> None:
        commands = np.empty_like(self.commands)
        for car, pilot in enumerate(self.pilots):
            seen = _of_one_car(self.observation, car)
            percept = self.percepts[car] = pilot.perceive(seen)
            commands[car] = pilot.decide(seen, percept, self.commands[car : car + 1])[0]
            self.plans[car] = seen.sketch[-1] if seen.sketch else None
        self.commands = commands
        self._world.act(commands)
        self._world.reset(self._stranded)
        self._contacts += self._world.touching & (self.seconds - self._touched_at > _CLEAR_SECONDS) & self._racing()
        self._touched_at[self._world.touching] = self.seconds
        self._rescues += self._stranded & self._racing()
        self._look()

    def boxes(self) -> np.ndarray:
        """Rows of x, y, heading, length and width: the pilots' cars in order, then the traffic. See also `colours`."""
        return self._world.outlines()

    def frame(self, car: int) -> np.ndarray:
        return self.observation.need("frame")[car]

    def photograph(self, car: int, view: View) -> np.ndarray:
        """The same scene as `frame`, at any size."""
        return self._world.photograph(car, view)

    def standings(self) -> list[Standing]:
        """The leader first."""
        standings = [self._standing(car) for car in range(len(self.pilots))]
        return sorted(standings, key=lambda standing: (standing.finish_time or np.inf, -standing.metres))

    def _time_limit(self) -> float:
        if times := [sum(laps) for laps in self._lap_times if len(laps) == self.laps]:
            return _LAST_FINISH * min(times)
        return (self.laps or np.inf) * self._world.course / (_SLOWEST_PACE * self.info.car.top_speed)

    def _racing(self) -> np.ndarray:
        return np.array([len(laps) != self.laps for laps in self._lap_times])

    def _look(self) -> None:
        step = self._referee.judge(self._world.observe(), self.commands)
        self.observation = seen = step.observation
        may_rest = np.array([isinstance(pilot, Person) for pilot in self.pilots])
        self._stranded = np.where(may_rest, seen.need("crashed"), step.failed)
        for car, laps in enumerate(self._lap_times):
            if len(laps) < seen.need("laps")[car] and len(laps) != self.laps:
                laps.append(float(seen.need("lap_time")[car]))

    def _standing(self, car: int) -> Standing:
        laps, seen = self._lap_times[car], self.observation
        finished = len(laps) == self.laps
        return Standing(
            car,
            self.names[car],
            len(laps),
            metres=len(laps) * self._world.course if finished else float(seen.need("progress")[car]),
            speed=float(seen.need("speed")[car]),
            best_lap=min(laps, default=None),
            last_lap=laps[-1] if laps else None,
            finish_time=sum(laps) if finished else None,
            contacts=int(self._contacts[car]),
            rescues=int(self._rescues[car]),
            trouble=self.pilots[car].trouble,
        )


def _of_one_car(observation: Observation, car: int) -> Observation:
    arrays = {field.name: getattr(observation, field.name) for field in fields(observation)}
    rows = {name: array[car : car + 1] for name, array in arrays.items() if isinstance(array, np.ndarray)}
    return Observation(**rows, sketch=[])
