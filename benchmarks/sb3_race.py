"""Times one of our learners and Stable-Baselines3's until each laps well, on the same cars, reward and tracks.

No one's clock runs while a pilot is tested. Ours lowers its learning rate over a run, so it is timed on whole runs of
growing length, export and validation included. The peer's one run is tested as it goes, and stops at its first pass.
"""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import stable_baselines3
import torch
from stable_baselines3.common.vec_env import VecEnv

from controllers.learned_pilot import LearnedPilot
from kiang.training.job import Job
from kiang.training.pilots import make_pilot
from kiang.training.recipes import PilotRecipe
from sim_bridge.environments import KiangVectorEnv

_LONGEST_RUN = 40.0


@dataclass
class Race:
    recipe: PilotRecipe
    """Its observation, actions, reward and episodes are both sides'."""
    seed: int
    loops: int
    clean: int
    speed: float = 2.0
    """Well is `clean` of the validation `loops`, at this mean speed or more."""
    encoder: Path | None = None

    def environment(self, cars: int, **options: Any) -> KiangVectorEnv:
        policy = self.recipe.policy
        options = {"max_seconds": self.recipe.episode.max_seconds} | options
        reward = self.recipe.reward.build(policy.actions)
        return KiangVectorEnv(cars, observe=policy.observe, encoder=self.encoder, reward=reward, **options)

    def commands(self, chosen: np.ndarray) -> np.ndarray:
        limits = self.recipe.policy.actions
        actions = limits.table()[chosen] if limits.discrete else chosen.astype(np.float32)
        return limits.commands(actions, actions, np.ones(len(actions)))

    def laps_well(self, label: str, seconds: float, steps: int, choose: Callable[[np.ndarray], np.ndarray]) -> bool:
        env = self.environment(self.loops, purpose="validate", max_seconds=30)
        seen, _ = env.reset(seed=1)
        driving, speeds = np.ones(self.loops, bool), []
        while driving.any():
            seen, _, failed, cut_short, info = env.step(self.commands(choose(seen)))
            lapped = driving & ~failed & (info["laps"] > 0)
            speeds += list(info["progress"][lapped] / info["lap_time"][lapped])
            driving &= ~(failed | cut_short | lapped)
        speed = np.mean(speeds or [0])
        print(f"  {label}: {seconds:.1f} s, {steps:,} steps: {len(speeds)} of {self.loops} at {speed:.2f} m/s")
        return len(speeds) >= self.clean and speed >= self.speed

    def time_ours(self, steps: int, *overrides: str, clock: Callable[[], float] = time.perf_counter) -> float:
        overrides = (f"policy.actions.max_throttle={self.recipe.policy.actions.max_throttle}", *overrides)
        which = {"learner": self.recipe.learner, "observe": self.recipe.policy.observe}
        while True:
            with tempfile.TemporaryDirectory() as folder:
                job = Job(Path(folder, "p.pilot"), self.seed, steps, overrides=("validations=1", *overrides))
                started = clock()
                path = make_pilot(job, "sim", self.encoder, **which).path
                seconds, pilot = clock() - started, LearnedPilot.load(path)
            if self.laps_well("Kiang", seconds, steps, pilot.choose):
                return seconds
            if seconds > _LONGEST_RUN:
                raise SystemExit(f"Kiang did not lap well in {seconds:.0f} s; is the encoder fully trained?")
            steps = round(1.5 * steps)

    def time_peer(
        self,
        label: str,
        settings: dict[str, Any],
        *,
        cars: int,
        every: int,
        give_up: float,
        threads: int,
        clock: Callable[[], float] = time.perf_counter,
    ) -> float | None:
        """It is tested `every` so many steps. `settings` may hold a `reward_scale`, and its schedules' `steps`."""
        torch.set_num_threads(threads)
        settings = dict(settings)
        steps, env = settings.pop("steps", 10**9), _Cars(self, cars, settings.pop("reward_scale", 1), clock)
        model = getattr(stable_baselines3, self.recipe.learner.upper())("MlpPolicy", env, seed=self.seed, **settings)
        started, due, passed = clock(), every, None

        def go_on(*_: object) -> bool:
            nonlocal due, passed
            if model.num_timesteps <= due:
                return True
            paused, due = clock(), due + every
            seconds = paused - started - env.uncounted
            if self.laps_well(label, seconds, model.num_timesteps, lambda x: model.predict(x, deterministic=True)[0]):
                passed = seconds
            env.uncounted += clock() - paused
            return passed is None and seconds < give_up

        model.learn(steps, callback=go_on)
        return passed


class _Cars(VecEnv):
    """Our batched environment, for Stable-Baselines3. Its resets within a step need a second look, not timed."""

    def __init__(self, race: Race, cars: int, reward_scale: float, clock: Callable[[], float]) -> None:
        self.race, self.env, self.reward_scale = race, race.environment(cars), reward_scale
        self.clock, self.uncounted = clock, 0.0
        choices = len(race.recipe.policy.actions.table())
        actions = gymnasium.spaces.Discrete(choices) if choices else self.env.single_action_space
        super().__init__(cars, self.env.single_observation_space, actions)

    def reset(self) -> np.ndarray:
        return self.env.reset(seed=self.race.seed)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        seen, rewards, failed, cut_short, _ = self.env.step(self.race.commands(self.actions))
        ended, infos = failed | cut_short, [{} for _ in failed]
        for car in np.flatnonzero(ended):
            infos[car] = {"terminal_observation": seen[car].copy(), "TimeLimit.truncated": cut_short[car]}
        if ended.any():
            started = self.clock()
            seen = self.env.reset(options={"reset_mask": ended})[0]
            self.uncounted += self.clock() - started
        return seen, rewards * self.reward_scale, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[None]:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    close = set_attr = env_method = lambda *_, **__: None
