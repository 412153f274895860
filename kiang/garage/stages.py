"""What a live view shows, one frame at a time: a race, or a run's newest policy at practice."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field

from controllers.evaluation import SLOWEST_CLEAN_LAP
from controllers.learned_pilot import LearnedPilot
from controllers.tracking.pilot import TrackingPilot
from kiang.garage import workspace
from kiang.garage.api import blaming, listed
from kiang.garage.drafts import outline
from kiang.garage.runs import newest_policy
from kiang.pilots import load_pilot
from kiang.racing import Person, Race
from parts.agent_view import UNFAMILIAR, decoded
from parts.pictures import jpeg
from parts.recordings.recorder import Recorder
from srl.encoder import encoder_of
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.safety import Mode
from vehicle.settings import Settings
from vehicle.view import View
from vehicle.world import RAY_ANGLES

_CAMERA = View.whole(272, 204)
_LAPS_SHOWN = 4
_POLICY_SECONDS = 1.0


class Wishes(Settings):
    """What the page answers each frame with."""

    follow: int = Field(0, ge=0)
    steering: float = Field(0.0, ge=-1, le=1)
    throttle: float = Field(0.0, ge=-1, le=1)
    record: bool = False


class Shown(NamedTuple):
    state: dict[str, Any]
    pictures: list[bytes]
    """JPEGs, each after one byte: 0 for the camera, and 1 for what the pilot keeps of it."""


class Stage:
    """A race, as seen from one of its cars."""

    def __init__(self, race: Race) -> None:
        self.race = race
        self._laps: list[list[dict[str, Any]]] = [[] for _ in race.pilots]
        self._counted = [(0, 0)] * len(race.pilots)
        self._introduced = False
        self._pictured: tuple[float, int] | None = None
        self._caption: str | None = None

    def advance(self, wishes: Wishes) -> Shown:
        self._move(wishes)
        race, car = self.race, min(wishes.follow, len(self.race.pilots) - 1)
        self._log_laps()
        state = {
            "seconds": race.seconds,
            "over": race.over,
            "cars": listed(race.boxes()),
            "standings": [standing._asdict() for standing in race.standings()],
            "follow": car,
            "commands": listed(race.commands[car], 2),
            "laps": self._laps[car],
        }
        if not self._introduced:
            state["scene"] = {"track": outline(race.track), "colours": race.colours.tolist(), "laps": race.laps}
            self._introduced = True
        pictures = []
        if self._pictured != (race.seconds, car):  # it stands still before its start and after its finish
            self._pictured = race.seconds, car
            self._caption, inner = self._inner_picture(car)
            pictures = self._pictures(car, inner)
        return Shown(state | self._senses(car) | {"sees": self._caption}, pictures)

    def close(self) -> None:
        """The page has gone."""

    def _move(self, wishes: Wishes) -> None:
        self.race.step()

    def _pictures(self, car: int, inner: np.ndarray | None) -> list[bytes]:
        return [] if inner is None else [b"\1" + jpeg(inner, quality=92)]

    def _log_laps(self) -> None:
        for standing in self.race.standings():
            car, (laps, rescues) = standing.car, self._counted[standing.car]
            if standing.laps > laps:
                brisk = standing.last_lap <= SLOWEST_CLEAN_LAP * self.race.observation.need("ideal_lap_time")[car]
                verdict = "off" if standing.rescues > rescues else "clean" if brisk else "slow"
                self._laps[car] = [*self._laps[car], {"time": standing.last_lap, "verdict": verdict}][-_LAPS_SHOWN:]
                self._counted[car] = standing.laps, standing.rescues

    def _senses(self, car: int) -> dict[str, Any]:
        """What the pilot steers by, as points in its car's frame."""
        pilot, percept, seen = self.race.pilots[car], self.race.percepts[car], self.race.observation
        if (plan := self.race.plans[car]) is not None:
            return {"plan": [[0, 0], *listed(plan)]}
        if percept and percept.lane is not None:
            return {"lane": listed(percept.lane[0])}
        if isinstance(pilot, LearnedPilot) and pilot.sense.needs == "rays":
            directions = np.column_stack([np.cos(RAY_ANGLES), np.sin(RAY_ANGLES)])
            return {"rays": listed(seen.need("rays")[car, :, None] * directions)}
        is_told_the_lane = isinstance(pilot, TrackingPilot) or not (pilot.view or isinstance(pilot, Person))
        return {"lane": listed(seen.need("lane")[car])} if is_told_the_lane else {}

    def _inner_picture(self, car: int) -> tuple[str | None, np.ndarray | None]:
        """What the pilot keeps of its camera's frame, and a caption."""
        percept, encoder = self.race.percepts[car], encoder_of(self.race.pilots[car])
        if percept is None:
            return None, None
        if encoder:
            picture, _, strangeness = decoded(encoder, percept)
            return "What the encoder sees" + ": unfamiliar" * (strangeness > UNFAMILIAR), picture
        planes = percept.latent[0]
        is_grey = planes.ndim == 3 and len(planes) == 1
        return "What the pilot sees", np.dstack([planes[0]] * 3) if is_grey else percept.frame[0]


class Contest(Stage):
    """Pilots, and perhaps a person in the first car, whom the others wait for."""

    def __init__(self, race: Race) -> None:
        super().__init__(race)
        self._person = race.pilots[0] if isinstance(race.pilots[0], Person) else None
        self._waiting = self._person is not None
        self._recorder: Recorder | None = None

    def advance(self, wishes: Wishes) -> Shown:
        state, pictures = super().advance(wishes)
        if recorder := self._recorder:
            state["recorded"] = {"name": recorder.folder.as_posix(), "frames": recorder.count}
            state["recorded"]["problem"] = recorder.problem
        return Shown(state | {"waiting": self._waiting}, pictures)

    def close(self) -> None:
        if self._recorder:
            self._recorder.shutdown()

    def _move(self, wishes: Wishes) -> None:
        self._waiting &= wishes.throttle <= 0
        if self._waiting or self.race.over:
            return
        if self._person:
            self._person.steering, self._person.throttle = wishes.steering, wishes.throttle
            self._record(wishes)
        self.race.step()

    def _record(self, wishes: Wishes) -> None:
        """While the throttle is on, as `kiang drive` does."""
        race, command, wanted = self.race, (wishes.steering, wishes.throttle), wishes.record and wishes.throttle != 0
        if wanted and not self._recorder:
            with blaming("record"):
                folder = workspace.inside(workspace.RECORDINGS / time.strftime("%Y-%m-%d_%H-%M-%S"))
                self._recorder = Recorder(folder, race.info)
        if self._recorder:
            moment = (race.frame(0), race.seconds, Mode.MANUAL, *command, None, None, *command)
            self._recorder.run(*moment, wanted, race.observation)

    def _pictures(self, car: int, inner: np.ndarray | None) -> list[bytes]:
        return [b"\0" + jpeg(self.race.photograph(car, _CAMERA), quality=85), *super()._pictures(car, inner)]


class Practice(Stage):
    """One car, which is handed to each newer policy of a run as it drives."""

    def __init__(self, name: str, world: str, policy: tuple[int | None, Path], seed: int = 0) -> None:
        self._name, self._world, self._policy, self._seed = name, world, policy, seed
        self._due = 0.0
        self._begin(load_pilot(policy[1]))

    def advance(self, wishes: Wishes) -> Shown:
        state, pictures = super().advance(wishes)
        return Shown(state | {"step": self._policy[0]}, pictures)

    def _begin(self, pilot: Pilot) -> None:
        request = workspace.world_request([pilot])
        super().__init__(Race([(self._name, pilot)], self._world, seed=self._seed, laps=None, request=request))

    def _move(self, wishes: Wishes) -> None:
        if time.monotonic() > self._due:
            self._due = time.monotonic() + _POLICY_SECONDS
            if (newest := newest_policy(self._name)) and newest != self._policy:
                with suppress(KiangError, OSError):  # the run may just have removed it
                    self.race.swap(0, load_pilot(newest[1]))
                    self._policy = newest
        if self.race.over:
            self._seed += 1
            self._begin(self.race.pilots[0])
        self.race.step()
