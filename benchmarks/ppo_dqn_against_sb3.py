"""Wall clock until PPO and DQN lap well on range rays, for ours and for Stable-Baselines3's.

python -m benchmarks.ppo_dqn_against_sb3 [--learners ppo dqn] [--speeds 2 2.5] [--seeds 0 1 2] [--cpu-time]

"Well" is 95 of 100 validation loops clean, at 2 m/s or at 2.5. `sb3_race.py` says how each side is timed. Both have the
same inputs, and our critics see no more than that. The tracks are built before either clock starts. Ours also
learns each moment mirrored, unless given `--set mirror=false`; the peer drives the same cars through Gymnasium.
"""

import argparse
import functools
import itertools
import statistics
import time
from collections.abc import Callable
from unittest import mock

import torch

from benchmarks.sb3_race import Race
from kiang.training.recipes import preset
from sim_bridge.builtin import simulator

THROTTLES = {2.0: 0.75, 2.5: 0.85}
"""The most that either side may use, for each speed to reach."""
PEERS = {
    "ppo": {
        "cars": 64,
        "learning_rate": 4e-3,
        "n_steps": 32,
        "batch_size": 512,
        "n_epochs": 6,
        "gamma": 0.95,
        "gae_lambda": 0.9,
        "policy_kwargs": {"log_std_init": -0.7, "activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}},
    },
    "dqn": {
        "cars": 128,
        "batch_size": 256,
        "gamma": 0.92,
        "n_steps": 4,
        "train_freq": 1,
        "gradient_steps": 2,
        "learning_starts": 1024,
        "target_update_interval": 256,
        "exploration_fraction": 0.2,
        "exploration_final_eps": 0.05,
        "policy_kwargs": {"optimizer_kwargs": {"fused": True}},
    },
}
"""The best of a search. DQN does best with our falling learning rate, and PPO with a steady one."""
FIRST_STEPS, GIVE_UP = 8000, 12.0


def time_peer(race: Race, clock: Callable[[], float], threads: int) -> float:
    """With a schedule it is timed like ours, on runs of growing length. It may pass early, and at worst has GIVE_UP."""
    settings = PEERS[race.recipe.learner] | {"reward_scale": race.recipe.settings.reward_scale}
    run = functools.partial(race.time_peer, "SB3", cars=settings.pop("cars"), give_up=GIVE_UP, threads=threads)
    if "learning_rate" in settings:
        return run(settings, every=8192, clock=clock) or GIVE_UP
    for steps in (round(FIRST_STEPS * 1.5**longer) for longer in range(9)):
        schedule = {"steps": steps, "learning_rate": lambda left: 5e-3 * min(1, max(2 * left, 0.05))}
        if seconds := run(settings | schedule, every=steps // 4 - 64, clock=clock):
            return seconds
    return GIVE_UP


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--speeds", nargs="+", type=float, choices=THROTTLES, default=list(THROTTLES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--cpu-time", action="store_true", help="for a busy computer; it counts both of our threads")
    parser.add_argument("--set", action="append", default=[], help="a change to our preset")
    parser.add_argument("--threads", type=int, default=1, help="the peer's")
    given = parser.parse_args()
    clock, grounds = time.process_time if given.cpu_time else time.perf_counter, functools.cache(simulator.open_grounds)
    with mock.patch.object(simulator, "open_grounds", lambda track, purpose, *_: grounds(track, purpose, 0, False)):
        for purpose in ("practise", "validate"):
            simulator.Simulator(cars=1000, purpose=purpose, frames=False).observe()
        for learner, speed in itertools.product(given.learners, given.speeds):
            limit = f"policy.actions.max_throttle={THROTTLES[speed]}"
            recipe = preset("fast", None, learner, "rays").overridden([limit])
            races = [Race(recipe, seed, loops=100, clean=95, speed=speed) for seed in given.seeds]
            Race(recipe, 0, loops=1, clean=0, speed=0).time_ours(2000)  # the first run pays for imports
            ours = statistics.median(
                race.time_ours(FIRST_STEPS, "validation_episodes=1", *given.set, clock=clock) for race in races
            )
            theirs = statistics.median(time_peer(race, clock, given.threads) for race in races)
            print(f"{learner}, {speed} m/s: Kiang {ours:.2f} s, SB3 {theirs:.2f} s, {theirs / ours:.1f}x", flush=True)


if __name__ == "__main__":
    main()
