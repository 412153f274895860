"""Wall clock until PPO and DQN lap well on range rays, for ours and for Stable-Baselines3's.

python -m benchmarks.ppo_dqn_against_sb3 [--learners ppo dqn] [--seeds 0 1 2] [--cpu-time]

"Well" is 95 of 100 validation loops clean, at 2 m/s or more. `sb3_race.py` says how each side is timed. Both have the
same inputs, and our critics see no more than that. The tracks are built before either clock starts.
"""

import argparse
import functools
import statistics
import time
from unittest import mock

import torch

from benchmarks.sb3_race import Race
from kiang.training.recipes import preset
from sim_bridge.builtin import simulator

FIRST_STEPS = {"ppo": 8000, "dqn": 8000}
PEERS = {
    "ppo": {
        "learning_rate": 4e-3,
        "n_steps": 8,
        "batch_size": 256,
        "n_epochs": 4,
        "gamma": 0.92,
        "gae_lambda": 0.8,
        "reward_scale": 0.2,
        "policy_kwargs": {"log_std_init": -0.7, "activation_fn": torch.nn.ReLU, "optimizer_kwargs": {"fused": True}},
    },
    "dqn": {
        "learning_rate": 3e-3,
        "batch_size": 256,
        "gamma": 0.92,
        "n_steps": 4,
        "train_freq": 1,
        "gradient_steps": 3,
        "learning_starts": 1024,
        "target_update_interval": 256,
        "exploration_fraction": 0.005,
        "exploration_final_eps": 0.05,
        "steps": 1_000_000,
        "reward_scale": 0.2,
        "policy_kwargs": {"optimizer_kwargs": {"fused": True}},
    },
}
"""The best of a search, with 128 cars and one thread."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--learners", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--give-up", type=float, default=30)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy computer; it counts both of our threads")
    given = parser.parse_args()
    clock, grounds = time.process_time if given.cpu_time else time.perf_counter, functools.cache(simulator.open_grounds)
    with mock.patch.object(simulator, "open_grounds", lambda track, purpose, *_: grounds(track, purpose, 0, False)):
        for purpose in ("practise", "validate"):
            simulator.Simulator(cars=1000, purpose=purpose, frames=False).observe()
        for learner in given.learners:
            races = [Race(preset("fast", None, learner, "rays"), seed, loops=100, clean=95) for seed in given.seeds]
            peer = functools.partial(Race.time_peer, label="SB3", settings=PEERS[learner], cars=128, threads=1)
            races[0].time_ours(50_000)  # the first run of each pays for imports
            peer(races[0], every=2048, give_up=0)
            ours = [race.time_ours(FIRST_STEPS[learner], clock=clock) for race in races]
            theirs = [peer(race, every=4096, give_up=given.give_up, clock=clock) or given.give_up for race in races]
            ours, theirs = statistics.median(ours), statistics.median(theirs)
            print(f"{learner}: Kiang {ours:.2f} s, Stable-Baselines3 {theirs:.2f} s, {theirs / ours:.1f}x", flush=True)


if __name__ == "__main__":
    main()
