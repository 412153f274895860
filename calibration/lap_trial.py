"""Scores a pilot for tuning: its pace, how near it goes to the lane's edge, and how smoothly it steers."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from pydantic import Field

from vehicle.episodes import EpisodeRules
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.rollout import rollout
from vehicle.settings import Settings
from vehicle.world import STEERING, World

_SETTLING_SECONDS = 1.0  # where a car was put down is not its pilot's doing
_STEERING_BEAT = 0.05
_MARGIN_COST, _CRASH_COST, _ROUGHNESS_COST = 5.0, 3.0, 0.5
_SLOWEST = 0.01  # m/s


class Aims(Settings):
    margin: float = Field(0.25, ge=0, le=0.9)
    """Share of the lane's half width to keep in hand."""
    smoothness: float = Field(0.06, gt=0, le=2)
    """The most that the steering command should change in 50 ms, on average."""


class Runs(NamedTuple):
    """One value for each episode."""

    speed: np.ndarray
    """Along the lane, in m/s."""
    widest: np.ndarray
    """The greatest offset, as a share of the lane's half width."""
    failed: np.ndarray
    steering_change: np.ndarray

    def cost(self, aims: Aims) -> float:
        """Lower is better. A change of 0.01 is worth 1% of lap time."""
        wide = np.maximum(np.where(self.failed, 1, self.widest) - (1 - aims.margin), 0)
        rough = max(float(self.steering_change.mean()) / aims.smoothness - 1, 0)
        costs = -np.log(np.maximum(self.speed, _SLOWEST)) + _MARGIN_COST * wide + _CRASH_COST * self.failed
        return float(costs.mean()) + _ROUGHNESS_COST * rough

    def summary(self, aims: Aims) -> dict[str, float]:
        return {
            "episodes": len(self.speed),
            "clean": int((~self.failed).sum()),
            "within_margin": int((~self.failed & (self.widest <= 1 - aims.margin)).sum()),
            "mean_speed": float(self.speed.mean()),
            "mean_abs_steering_change": float(self.steering_change.mean()),
            "cost": self.cost(aims),
        }

    def split(self, parts: int) -> list["Runs"]:
        return [Runs(*part) for part in zip(*(np.split(values, parts) for values in self), strict=True)]

    @classmethod
    def joined(cls, parts: list["Runs"]) -> "Runs":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))


def drive_once(
    world: World,
    pilot: Pilot,
    seconds: float | None,
    laps: int | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Runs:
    """One episode of each car, from where it is now, until it fails or has driven `seconds` or `laps`."""
    cars = world.info.cars
    driving, failed = np.ones(cars, bool), np.zeros(cars, bool)
    metres, lasted, widest, changes, steering = np.zeros((5, cars))
    rules = EpisodeRules(max_seconds=seconds, laps=laps)
    for step, commands in rollout(world, pilot, rules, lambda _: np.zeros(cars)):
        seen = step.observation
        if seen.progress is None or seen.crashed is None:
            raise KiangError(f"{world.info.name} reports no progress to tune by; switch on its extended telemetry")
        metres, lasted = np.where(driving, seen.progress, metres), np.where(driving, step.episode_seconds, lasted)
        settled = driving & (step.episode_seconds > _SETTLING_SECONDS)
        if seen.offset is not None:
            widest = np.maximum(widest, settled * np.abs(seen.offset) / seen.need("half_width"))
        changes += np.abs(commands[:, STEERING] - steering) * (driving & ~seen.first)
        steering, failed, driving = commands[:, STEERING], failed | (driving & step.failed), driving & ~step.ended
        on_step()
        if not driving.any():
            break
    lasted = np.maximum(lasted, _STEERING_BEAT)
    return Runs(metres / lasted, widest, failed, changes * _STEERING_BEAT / lasted)
