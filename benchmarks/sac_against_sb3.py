"""Wall clock until SAC laps well, for ours and for Stable-Baselines3's, on the same latents, reward and tracks.

python -m benchmarks.sac_against_sb3 ENCODER [--seed 0] [--give-up SECONDS]

"Well" is 45 of 50 validation loops clean, at 2 m/s or more. No one's clock runs during that test. Ours lowers its
learning rate over a run, so it is timed on whole runs of growing length, export and validation included.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecEnv

import kiang.envs
from controllers.learned_pilot import LearnedPilot
from kiang.training.job import Job
from kiang.training.pilots import PilotRecipe, make_pilot

LOOPS, CLEAN, SPEED = 50, 45, 2.0
RECIPE = PilotRecipe()

ZOO = {  # rl-baselines3-zoo, branch feat/gym-donkeycar
    "learning_rate": 7.3e-4,
    "buffer_size": 200_000,
    "batch_size": 256,
    "gamma": 0.99,
    "tau": 0.02,
    "train_freq": 200,
    "gradient_steps": 200,
    "learning_starts": 500,
    "use_sde": True,
    "use_sde_at_warmup": True,
    "sde_sample_freq": 16,
    "policy_kwargs": {"log_std_init": -3, "net_arch": [256, 256]},
}
OURS = {
    "learning_rate": RECIPE.sac.learning_rate,
    "buffer_size": RECIPE.sac.buffer_size,
    "batch_size": RECIPE.sac.batch_size,
    "gamma": RECIPE.sac.gamma,
    "tau": RECIPE.sac.polyak,
    "n_steps": RECIPE.sac.return_steps,
    "train_freq": 1,
    "gradient_steps": round(RECIPE.cars * RECIPE.sac.updates_per_step),
    "learning_starts": RECIPE.steps_per_round,
    "ent_coef": f"auto_{RECIPE.sac.first_entropy_weight / RECIPE.sac.reward_scale}",
    "target_entropy": RECIPE.sac.target_entropy,
    "policy_kwargs": {"net_arch": list(RECIPE.sac.critic_hidden)},
}


def as_commands(actions: np.ndarray) -> np.ndarray:
    return RECIPE.policy.actions.commands(actions.astype(np.float32), actions, np.ones(len(actions)))


class Cars(VecEnv):
    """Our batched environment, for Stable-Baselines3. Its resets within a step need a second look, not timed."""

    def __init__(self, cars: int, encoder: Path, seed: int) -> None:
        self.env = gymnasium.make_vec("KiangLatent-v0", cars, encoder=encoder, max_seconds=RECIPE.episode.max_seconds)
        self.first_seed, self.uncounted = seed, 0.0
        super().__init__(cars, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset(seed=self.first_seed)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        seen, rewards, failed, cut_short, _ = self.env.step(as_commands(self.actions))
        ended, infos = failed | cut_short, [{} for _ in failed]
        for car in np.flatnonzero(ended):
            infos[car] = {"terminal_observation": seen[car].copy(), "TimeLimit.truncated": cut_short[car]}
        if ended.any():
            started = time.perf_counter()
            seen = self.env.reset(options={"reset_mask": ended})[0]
            self.uncounted += time.perf_counter() - started
        return seen, rewards, ended, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[None]:
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: Any, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    close = set_attr = env_method = lambda *_, **__: None


def lap_quality(act: Callable[[np.ndarray], np.ndarray], encoder: Path) -> tuple[int, float]:
    env = gymnasium.make_vec("KiangLatent-v0", LOOPS, encoder=encoder, purpose="validate", max_seconds=30)
    seen, _ = env.reset(seed=1)
    driving, speeds = np.ones(LOOPS, bool), []
    while driving.any():
        seen, _, failed, cut_short, info = env.step(as_commands(act(seen)))
        lapped = driving & ~failed & (info["laps"] > 0)
        speeds += list(info["progress"][lapped] / info["lap_time"][lapped])
        driving &= ~(failed | cut_short | lapped)
    return len(speeds), float(np.mean(speeds or [0]))


def is_good(label: str, seconds: float, steps: int, quality: tuple[int, float]) -> bool:
    print(f"  {label}: {seconds:.1f} s, {steps:,} steps: {quality[0]} of {LOOPS} at {quality[1]:.2f} m/s", flush=True)
    return quality[0] >= CLEAN and quality[1] >= SPEED


def time_ours(encoder: Path, seed: int) -> float:
    steps = 20_000
    while True:
        with tempfile.TemporaryDirectory() as folder:
            started = time.perf_counter()
            path = make_pilot(
                Job(Path(folder, "p.pilot"), seed, steps, overrides=("validations=1",)), "sim", encoder
            ).path
            seconds, pilot = time.perf_counter() - started, LearnedPilot.load(path)
        if is_good("Kiang", seconds, steps, lap_quality(pilot.choose, encoder)):
            return seconds
        steps = round(1.5 * steps)


def time_sb3(
    label: str, settings: dict[str, Any], cars: int, every: int, arguments: argparse.Namespace
) -> float | None:
    torch.set_num_threads(2)
    env = Cars(cars, arguments.encoder, arguments.seed)
    model = SAC("MlpPolicy", env, seed=arguments.seed, device="cpu", **settings)
    seconds = 0.0
    while seconds < arguments.give_up:
        started, env.uncounted = time.perf_counter(), 0.0
        model.learn(every, reset_num_timesteps=False)
        seconds += time.perf_counter() - started - env.uncounted
        quality = lap_quality(lambda seen: model.predict(seen, deterministic=True)[0], arguments.encoder)
        if is_good(label, seconds, model.num_timesteps, quality):
            return seconds
    return None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--give-up", type=float, default=600)
    arguments = parser.parse_args()
    ours = time_ours(arguments.encoder, arguments.seed)
    peers = {"SB3, our settings": (OURS, RECIPE.cars, 15_000), "SB3, RL Zoo's Donkey settings": (ZOO, 1, 2000)}
    times = {label: time_sb3(label, *peer, arguments) for label, peer in peers.items()}
    print(f"Kiang {kiang.__version__}: {ours:.1f} s")
    for label, seconds in times.items():
        over, seconds = "" if seconds else "over ", seconds or arguments.give_up
        print(f"{label}: {over}{seconds:.1f} s, {over}{seconds / ours:.1f}x ours")


if __name__ == "__main__":
    main()
