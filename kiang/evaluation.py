"""Evaluating a pilot in a world given by name."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np

from controllers.evaluation import Episode, evaluate, summarise
from kiang.worlds import WorldRequest, is_built_in, open_world
from sim_bridge.rewards import ProgressReward
from vehicle.episodes import EpisodeRules, Transition
from vehicle.errors import KiangError, WorldEnded
from vehicle.pilot import Pilot
from vehicle.progress import progress_bar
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
    watch: Callable[[World, Observation], None] | None = None,
    label: str = "Episodes",
    opener: Callable[[str, WorldRequest], AbstractContextManager[World]] = open_world,
) -> dict[str, Any]:
    """Drive one lap, from rest, in each episode, for at most `seconds`. `watch` is shown every observation.

    Where no laps are reported, a clean episode is one that lasts until the time limit without crashing or crawling.
    Where not even a crash is reported, `clean` is None.
    """
    episodes, request = episodes or usual_episodes(world), request or WorldRequest()
    frames = request.frames and pilot.view is not None and not (pilot.prefers_telemetry and is_built_in(world))
    request = replace(request, cars=min(episodes, _MOST_CARS), seed=seed, view=pilot.view, frames=frames)
    with opener(world, request) as opened:
        info, scorer = opened.info, _Scorer(must_judge=seconds is None)
        if info.physical:
            raise KiangError("eval needs a simulator to judge the laps; run the car with `kiang drive`")
        rules, started = _rules(opened, seconds), opened.now()

        def reward(move: Transition) -> np.ndarray:
            if watch:
                watch(opened, move.after)
            # On a long track, the first episode to end may be minutes away.
            bar.set_postfix_str(f"{opened.now() - started:.0f} s driven", refresh=False)
            return scorer(move)

        with progress_bar(label, episodes) as bar:
            try:
                results = evaluate(opened, pilot, episodes, rules, reward, lambda n: bar.update(n - bar.n))
            except WorldEnded:
                raise KiangError(f"{info.name} ran out of frames; for a recording, use `kiang predict`") from None

    seen = scorer.seen
    judged_by = "laps" if seen.laps is not None else "time" if seen.crashed is not None else None
    if judged_by == "time":
        results = [_timed(episode, _SLOWEST_TIMED_RUN * info.car.top_speed) for episode in results]
    summary = summarise(results) | {
        "clean_episodes": [number for number, episode in enumerate(results) if episode.clean],
        "failed_episodes": [number for number, episode in enumerate(results) if episode.failed],
        "judged_by": judged_by,
        "episode_seconds": rules.max_seconds,
        "own_score": seen.score is not None,
        "counts": dict(pilot.counts),
    }
    if judged_by is None:
        summary |= {"clean": None, "failed": None}
    if seen.score is None and seen.progress is None:
        summary["mean_return"] = None
    return summary


def usual_episodes(world: str) -> int:
    return _EPISODES if is_built_in(world) else _OUTSIDE_EPISODES


def describe(results: dict[str, Any]) -> str:
    if results["clean"] is None:
        return (
            f"Drove {results['episodes']} episodes, but this world reports neither laps nor crashes to judge them by."
        )
    text = f"{results['clean']} of {results['episodes']} episodes clean"
    if results["judged_by"] == "time":
        text += f" ({results['episode_seconds']:g} s without a crash, as this world reports no laps)"
    if laps := results["lap_times"]:
        text += f", median lap {np.median(laps):.2f} s, best {min(laps):.2f} s"
    if ratio := results.get("lap_over_ideal"):
        text += f", {ratio:.2f}x the racing line's time"
    if results["mean_speed"] is not None:
        text += f", {results['mean_speed']:.2f} m/s"
    if unfinished := results["episodes"] - results["clean"] - results["failed"]:
        text += f"; {unfinished} too slow to count"
    text += "".join(f"; {count} {name.replace('_', ' ')}" for name, count in results["counts"].items() if count)
    return text + ("." if results["mean_return"] is None else f". Mean return {results['mean_return']:.1f}.")


def _rules(world: World, seconds: float | None) -> EpisodeRules:
    info = world.info
    keeps_score = info.waits and info.episode_seconds and world.observe().score is not None
    # Ending a stalled car's game early would spare it some of that game's cost of time.
    patience = {"stall_seconds": 1e9} if keeps_score else {}
    return EpisodeRules(laps=1, max_seconds=seconds or info.episode_seconds, **patience)


def _timed(episode: Episode, slowest: float) -> Episode:
    return episode._replace(clean=not episode.failed and (episode.speed is None or episode.speed >= slowest))
