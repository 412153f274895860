"""Evaluating a pilot in a world given by name."""

from typing import Any

from controllers.evaluation import evaluate, summarise
from kiang.worlds import WorldRequest, open_world
from sim_bridge.rewards import ProgressReward
from vehicle.budget import progress_bar
from vehicle.episodes import EpisodeRules
from vehicle.errors import KiangError
from vehicle.pilot import Pilot

_MOST_CARS = 256


def evaluate_pilot(pilot: Pilot, world: str = "sim", episodes: int = 100, seed: int = 0) -> dict[str, Any]:
    """Drive one lap, from rest, in each episode. Returns what `kiang eval --json` prints."""
    request = WorldRequest(cars=min(episodes, _MOST_CARS), seed=seed, view=pilot.view)
    with open_world(world, request) as opened, progress_bar("Episodes", episodes) as bar:
        if opened.info.physical:
            raise KiangError("eval needs a simulator to judge the laps; run the car with `kiang drive`")
        results = evaluate(
            opened, pilot, episodes, EpisodeRules(laps=1), ProgressReward(), lambda n: bar.update(n - bar.n)
        )
    return summarise(results)


def describe(results: dict[str, Any]) -> str:
    text = f"{results['clean']} of {results['episodes']} episodes clean"
    if laps := sorted(results["lap_times"]):
        text += f", median lap {laps[len(laps) // 2]:.2f} s, best {laps[0]:.2f} s"
    if results["mean_speed"] is not None:
        text += f", {results['mean_speed']:.2f} m/s"
    if crawled := results["episodes"] - results["clean"] - results["failed"]:
        text += f"; {crawled} too slow to count"
    return f"{text}. Mean return {results['mean_return']:.1f}."
