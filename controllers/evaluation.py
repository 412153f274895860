"""Closed-loop evaluation: how many episodes a pilot finishes cleanly, and how fast."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from vehicle.episodes import EpisodeRules, Reward, Step
from vehicle.pilot import Pilot
from vehicle.rollout import rollout
from vehicle.world import STEERING, World

SLOWEST_CLEAN_LAP = 2.0
"""Times the ideal lap. Crawling round does not count."""


class Episode(NamedTuple):
    failed: bool
    clean: bool
    """It finished a lap and passed any traffic, without crashing and without crawling."""
    lap_time: float | None
    speed: float | None
    """Net metres along the centre line, per second."""
    total_reward: float
    steering_change: float
    """Mean absolute change of the steering command per step."""


def evaluate(
    world: World,
    pilot: Pilot,
    episodes: int,
    rules: EpisodeRules,
    reward: Reward,
    on_step: Callable[[int], None] = lambda finished: None,
) -> list[Episode]:
    """Episodes 0 to `episodes` - 1. Each car drives its own share, so that quick failures are not over-counted."""
    cars = world.info.cars
    results: dict[int, Episode] = {}
    numbers = np.arange(cars)
    steering, changes, steps = np.zeros((3, cars))
    for step, commands in rollout(world, pilot, rules, reward):
        moving = ~step.observation.first
        changes = (changes + np.abs(commands[:, STEERING] - steering)) * moving
        steps, steering = (steps + 1) * moving, commands[:, STEERING]
        for car in np.flatnonzero(step.ended & (numbers < episodes)):
            results[numbers[car]] = _episode(step, car, changes[car] / max(steps[car], 1))
            numbers[car] += cars
        on_step(len(results))
        if len(results) == episodes:
            break
    return [results[number] for number in range(episodes)]


def summarise(episodes: Sequence[Episode]) -> dict[str, Any]:
    clean = [episode for episode in episodes if episode.clean]
    speeds = [episode.speed for episode in clean if episode.speed is not None]
    return {
        "episodes": len(episodes),
        "clean": len(clean),
        "failed": sum(episode.failed for episode in episodes),
        "lap_times": [round(episode.lap_time, 3) for episode in clean if episode.lap_time is not None],
        "mean_speed": float(np.mean(speeds)) if speeds else None,
        "mean_return": float(np.mean([episode.total_reward for episode in episodes])),
        "mean_abs_steering_change": float(np.mean([episode.steering_change for episode in episodes])),
    }


def _episode(step: Step, car: int, steering_change: float) -> Episode:
    seen, failed = step.observation, bool(step.failed[car])
    lap_time = float(seen.need("lap_time")[car]) if seen.laps is not None and seen.laps[car] else None
    ideal = np.inf if seen.ideal_lap_time is None else seen.ideal_lap_time[car]
    passed = seen.unpassed is None or not seen.unpassed[car]
    clean = not failed and passed and lap_time is not None and bool(lap_time <= SLOWEST_CLEAN_LAP * ideal)
    speed = None if seen.progress is None else float(seen.progress[car] / step.episode_seconds[car])
    return Episode(failed, clean, lap_time, speed, float(step.episode_return[car]), float(steering_change))
