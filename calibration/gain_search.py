"""Searches PID's or MPC's gains with an evolution strategy (Salimans et al., 2017), in the logarithm of each."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from calibration.lap_trial import Aims, Runs, drive_once
from controllers.tracking.gains import Gains
from controllers.tracking.pilot import TrackingPilot
from vehicle.world import World

if TYPE_CHECKING:
    from sim_bridge.builtin.simulator import Simulator

_FIRST_SPREAD, _LAST_SPREAD = 0.4, 0.15
_PACE = {"top_speed": 1, "cornering": 2, "braking": 2}
"""The power of the speed with which each grows."""
_PACE_SPREAD = 0.15  # of the others', for each power: lap time and safety hang on these
_PACES, _STARTING_PACE = (1.0, 0.93, 0.84), 0.92
_SHORTEST_RUN = 7.0


class Arena(Protocol):
    def compare(self, candidates: Sequence[Gains], seed: int) -> list[Runs]: ...


class ManyCars(NamedTuple):
    """Every candidate drives the same tracks and cars, all at once."""

    world: "Simulator"
    pilot: TrackingPilot
    on_step: Callable[[], object]

    def compare(self, candidates: Sequence[Gains], seed: int) -> list[Runs]:
        car, episodes = self.world.info.car, self.world.info.cars // len(candidates)
        self.world.repeat(seed, episodes)
        self.pilot.try_out([gains for gains in candidates for _ in range(episodes)])
        seconds = _SHORTEST_RUN * max(np.sqrt(car.wheelbase / 0.2 * 0.8 / car.grip), 1)
        return drive_once(self.world, self.pilot, seconds, on_step=self.on_step).split(len(candidates))


class LapByLap(NamedTuple):
    """For a world that cannot repeat itself. Where it reports no laps, each candidate drives for its time limit."""

    world: World
    pilot: TrackingPilot
    on_step: Callable[[], object]

    def compare(self, candidates: Sequence[Gains], seed: int) -> list[Runs]:
        results = []
        for gains in candidates:
            self.pilot.try_out([gains] * self.world.info.cars)
            self.world.reseed(seed)
            results.append(drive_once(self.world, self.pilot, self.world.info.episode_seconds, 1, self.on_step))
        return results


class Search:
    """Call `improve` for each round, then `choose`."""

    def __init__(
        self, arena: Arena, start: Gains, bounds: Mapping[str, tuple[float, float]], aims: Aims, seed: int
    ) -> None:
        self._arena, self._start, self._names, self._aims = arena, start, list(bounds), aims
        self._low, self._high = np.log(np.array(list(bounds.values()))).T
        self._centre = self._origin = np.log([getattr(start, name) for name in bounds])
        self._powers = np.array([_PACE.get(name, 0) for name in bounds])
        self._rng = np.random.default_rng(seed)

    def improve(self, candidates: int, progress: float) -> None:
        """`progress` runs from 0 to 1 over the rounds. Candidates come in opposite pairs."""
        spread = _FIRST_SPREAD * (_LAST_SPREAD / _FIRST_SPREAD) ** progress
        steps = self._rng.normal(size=(candidates // 2, len(self._names)))
        steps *= np.where(self._powers, _PACE_SPREAD * self._powers, 1)
        steps += self._rng.normal(size=(candidates // 2, 1)) * _PACE_SPREAD * self._powers
        points = (self._centre + spread * np.vstack([steps, -steps])).clip(self._low, self._high)
        costs = [runs.cost(self._aims) for runs in self._compare(list(map(self._gains, points)))]
        best = np.argsort(costs)[: candidates // 2]
        weights = np.log(len(best) + 0.5) - np.log(np.arange(1, len(best) + 1))
        self._centre = weights @ points[best] / weights.sum()

    def choose(self, tick: Callable[[], object]) -> tuple[Gains, Runs, Runs]:
        """The best gains, and how those of the start and those drive episodes that had no part in the choice.

        The search's result competes at several paces, and with a slower start: it has seen too few episodes to know
        its rare mistakes.
        """
        finalists = [self._gains(self._centre + np.log(pace) * self._powers) for pace in _PACES]
        finalists.append(self._gains(self._origin + np.log(_STARTING_PACE) * self._powers))
        best = finalists[int(np.argmin([runs.cost(self._aims) for runs in self._compare(finalists)]))]
        tick()
        before, after = self._compare([self._start, best])
        tick()
        return (
            (best, before, after) if after.cost(self._aims) < before.cost(self._aims) else (self._start, before, before)
        )

    def _compare(self, candidates: Sequence[Gains]) -> list[Runs]:
        return self._arena.compare(candidates, int(self._rng.integers(2**31)))

    def _gains(self, point: np.ndarray) -> Gains:
        values = np.exp(point.clip(self._low, self._high))
        rounded = {name: float(f"{value:.3g}") for name, value in zip(self._names, values, strict=True)}
        return self._start.model_copy(update=rounded)
