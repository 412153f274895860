"""Several pilots through the same episodes."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from kiang.evaluation import evaluate_pilot, usual_episodes
from kiang.scoring.ideal_laps import IdealLaps
from kiang.scoring.lineup import Entry
from kiang.scoring.recorded_drive import best_lap, score_recording
from kiang.scoring.witness import Trace, Witness
from kiang.worlds import WorldRequest, open_world
from parts.recordings.reader import open_recording
from vehicle.errors import KiangError
from vehicle.pilot import Pilot, StoredPilot
from vehicle.racing_line import RacingLine
from vehicle.world import World


class Row(NamedTuple):
    name: str
    results: dict[str, Any]
    trace: Trace
    """The episode that plots and films show, or a person's best lap."""
    verdict: str = ""
    """How that ended."""
    ideal: RacingLine | None = None

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, **self.results}


@dataclass
class Trial:
    """The episodes that every pilot is given: the same tracks, cars, looks and starts.

    A simulator that runs in real time stays connected from one pilot to the next, until `close`.
    """

    world: str = "sim"
    episodes: int | None = None
    seed: int = 0
    seconds: float | None = None
    request: WorldRequest = field(default_factory=WorldRequest)
    shown: int = 0
    """The episode to trace."""
    filming: bool = False
    _ideal_laps: IdealLaps = field(default_factory=IdealLaps)
    _connected: World | None = None

    def __post_init__(self) -> None:
        if self.shown >= (episodes := self.episodes or usual_episodes(self.world)):
            raise KiangError(f"--show {self.shown} is not among the episodes, which are 0 to {episodes - 1}")

    def check(self, entries: Sequence[Entry]) -> None:
        """Show every pilot one moment of the world, so that one that cannot drive there is named before any wait."""
        with self._open(self.world, replace(self.request, cars=1, purpose="validate")) as world:
            if world.info.physical:  # which is refused whatever the pilot
                return
            seen, at_rest = world.observe(), np.zeros((world.info.cars, 2), np.float32)
            world.act(at_rest)
            for name, pilot in entries:
                try:
                    pilot.start(world.info)
                    pilot.step(seen, at_rest)
                except KiangError as error:
                    raise KiangError(f"{name} cannot drive in {self.world}: {error}; leave it out") from error

    def drive(self, name: str, pilot: Pilot) -> Row:
        witness = Witness(self.world, self.shown, self.filming)
        results = self._evaluate(name, pilot, self.request, witness)
        results |= self._ideal_laps.against(results, witness.laps, witness.nominal_car)
        lap = witness.laps.get(self.shown)
        ideal = self._ideal_laps.line(lap, witness.nominal_car) if lap else None
        return Row(name, results, witness.trace, _verdict(results, self.shown), ideal)

    def replay(self, recording_path: Path) -> Row:
        """A person's drive."""
        recording = open_recording(recording_path)
        results = score_recording(recording)
        verdict = f"best lap {min(results['lap_times']):.2f} s" if results["lap_times"] else ""
        return Row(f"{recording.path.resolve().name} (person)", results, best_lap(recording, self.filming), verdict)

    def pick(self, entries: Sequence[Entry]) -> tuple[str, StoredPilot, list[Row]]:
        """The best, and how each did. They drive the validation episodes, so that the choice leaves the others unseen.

        The best has the most clean episodes, then the highest return. A game that keeps its own score goes by that.
        """
        candidates = {name: pilot for name, pilot in entries if isinstance(pilot, StoredPilot)}
        if len(candidates) < len(entries):
            raise KiangError("--best chooses among pilot files and checkpoints; leave out `random`")
        request = replace(self.request, purpose="validate")
        rows = [Row(name, self._evaluate(name, pilot, request), Trace()) for name, pilot in entries]
        if rows[0].results["clean"] is None:
            raise KiangError(f"{self.world} reports neither laps nor crashes, so --best has nothing to choose by")
        best = max(rows, key=lambda row: _merit(row.results)).name
        return best, candidates[best], rows

    def close(self) -> None:
        if self._connected:
            self._connected.close()

    def _open(self, name: str, request: WorldRequest) -> AbstractContextManager[World]:
        if self._connected:
            self._connected.reset(np.ones(self._connected.info.cars, bool))
        elif (world := open_world(name, request)).info.waits:
            return world
        else:
            self._connected = world
        return nullcontext(self._connected)

    def _evaluate(
        self, name: str, pilot: Pilot, request: WorldRequest, witness: Witness | None = None
    ) -> dict[str, Any]:
        return evaluate_pilot(
            pilot,
            self.world,
            self.episodes,
            self.seed,
            seconds=self.seconds,
            request=request,
            watch=witness,
            label=name,
            opener=self._open,
        )


def _merit(results: dict[str, Any]) -> tuple[int, float]:
    return 0 if results["own_score"] else results["clean"], results["mean_return"] or 0.0


def _verdict(results: dict[str, Any], episode: int) -> str:
    if episode in results["failed_episodes"]:
        return "crashed or stalled"
    if episode not in results["clean_episodes"]:
        return "" if results["clean"] is None else "too slow"
    lap_times = results["lap_times"]
    return (
        f"lap {lap_times[results['clean_episodes'].index(episode)]:.2f} s"
        if results["judged_by"] == "laps"
        else "clean"
    )
