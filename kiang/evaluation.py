"""Evaluating a pilot in a world given by name."""

from dataclasses import replace
from typing import Any

import numpy as np

from controllers.evaluation import Episode, evaluate, summarise
from kiang.worlds import WorldRequest, open_world
from sim_bridge.rewards import ProgressReward
from vehicle.budget import progress_bar
from vehicle.episodes import EpisodeRules, Transition
from vehicle.errors import KiangError, WorldEnded
from vehicle.pilot import Pilot
from vehicle.world import Observation, World

_MOST_CARS = 256
_EPISODES, _OUTSIDE_EPISODES = 100, 5
_SLOWEST_TIMED_RUN = 0.1
"""As a share of the car's top speed."""


class _Scorer:
    """The world's own score where it keeps one, or else progress. It notes what the world turns out to report."""

    seen: Observation

    def __init__(self, must_judge: bool) -> None:
        self._must_judge, self._progress = must_judge, ProgressReward()

    def __call__(self, move: Transition) -> np.ndarray:
        self.seen = move.after
        if self._must_judge and move.after.crashed is None:
            raise KiangError(
                f"{move.world.name} reports neither laps nor crashes, so eval has nothing to judge by; switch on the "
                "simulator's extended telemetry, or give --seconds to drive timed episodes all the same"
            )
        if move.after.score is not None:
            return move.after.score - move.before.need("score")
        return np.zeros(move.world.cars) if move.after.progress is None else self._progress(move)


def evaluate_pilot(
    pilot: Pilot,
    world: str = "sim",
    episodes: int | None = None,
    seed: int = 0,
    *,
    seconds: float | None = None,
    request: WorldRequest | None = None,
) -> dict[str, Any]:
    """Drive one lap, from rest, in each episode, for at most `seconds`. Returns what `kiang eval --json` prints.

    Where no laps are reported, a clean episode is one that lasts until the time limit without crashing or crawling.
    Where not even a crash is reported, `clean` is None.
    """
    cars = min(episodes or _EPISODES, _MOST_CARS)
    with open_world(world, replace(request or WorldRequest(), cars=cars, seed=seed, view=pilot.view)) as opened:
        info, scorer = opened.info, _Scorer(must_judge=seconds is None)
        if info.physical:
            raise KiangError("eval needs a simulator to judge the laps; run the car with `kiang drive`")
        episodes, rules = (
            episodes or (_OUTSIDE_EPISODES if info.episode_seconds else _EPISODES),
            _rules(opened, seconds),
        )
        with progress_bar("Episodes", episodes) as bar:
            try:
                results = evaluate(opened, pilot, episodes, rules, scorer, lambda n: bar.update(n - bar.n))
            except WorldEnded:
                raise KiangError(f"{info.name} ran out of frames; for a recording, use `kiang predict`") from None

    seen = scorer.seen
    judged_by = "laps" if seen.laps is not None else "time" if seen.crashed is not None else None
    if judged_by == "time":
        results = [_timed(episode, _SLOWEST_TIMED_RUN * info.car.top_speed) for episode in results]
    summary = summarise(results) | {"judged_by": judged_by, "episode_seconds": rules.max_seconds}
    if judged_by is None:
        summary |= {"clean": None, "failed": None}
    if seen.score is None and seen.progress is None:
        summary["mean_return"] = None
    return summary


def describe(results: dict[str, Any]) -> str:
    if results["clean"] is None:
        return (
            f"Drove {results['episodes']} episodes, but this world reports neither laps nor crashes to judge them by."
        )
    text = f"{results['clean']} of {results['episodes']} episodes clean"
    if results["judged_by"] == "time":
        text += f" ({results['episode_seconds']:g} s without a crash, as this world reports no laps)"
    if laps := sorted(results["lap_times"]):
        text += f", median lap {laps[len(laps) // 2]:.2f} s, best {laps[0]:.2f} s"
    if results["mean_speed"] is not None:
        text += f", {results['mean_speed']:.2f} m/s"
    if unfinished := results["episodes"] - results["clean"] - results["failed"]:
        text += f"; {unfinished} too slow to count"
    return text + ("." if results["mean_return"] is None else f". Mean return {results['mean_return']:.1f}.")


def _rules(world: World, seconds: float | None) -> EpisodeRules:
    info = world.info
    keeps_score = info.waits and info.episode_seconds and world.observe().score is not None
    # Ending a stalled car's game early would spare it some of that game's cost of time.
    patience = {"stall_seconds": 1e9} if keeps_score else {}
    return EpisodeRules(laps=1, max_seconds=seconds or info.episode_seconds, **patience)


def _timed(episode: Episode, slowest: float) -> Episode:
    return episode._replace(clean=not episode.failed and (episode.speed is None or episode.speed >= slowest))
