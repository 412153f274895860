"""Lap time and smoothness of a short SAC run for each reward and each shaping, on the unseen loops.

python -m benchmarks.reward_table [STEPS [SEEDS]]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

from controllers.learned_pilot import LearnedPilot
from kiang.commands.train import SHAPINGS
from kiang.evaluation import evaluate_pilot
from kiang.training.job import Job
from kiang.training.pilots import make_pilot

REWARDS = ("progress", "centred-speed", "average-throttle", "last-throttle", "cross-track")
EPISODES = 100


def row(reward: str, shaping: str | None, steps: int, seeds: int) -> str:
    overrides = (
        "validations=1",
        "validation_episodes=8",
        f"reward.terms={reward}",
        *filter(None, [SHAPINGS.get(shaping)]),
    )
    results = []
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as folder:
            trained = make_pilot(Job(Path(folder, "p.pilot"), seed, steps, overrides=overrides), "sim")
            results.append(evaluate_pilot(LearnedPilot.load(trained.path), "sim", EPISODES))
    clean, failed = (sum(result[name] for result in results) / (seeds * EPISODES) for name in ("clean", "failed"))
    laps = [lap for result in results for lap in result["lap_times"]]
    lap = f"{np.median(laps):.2f} s" if laps else "none"
    change = np.mean([result["mean_abs_steering_change"] for result in results])
    return f"| `{reward}` | {f'`{shaping}`' if shaping else ''} | {clean:.0%} | {failed:.0%} | {lap} | {change:.3f} |"


def main(steps: int = 60_000, seeds: int = 1) -> None:
    print("| Reward | Shaping | Clean | Crashed | Median clean lap | Steering change per step |\n" + "|---" * 6 + "|")
    # `progress` has its own cost on steering, so the shapings are also tried on a reward that has none.
    shaped = [(reward, shaping) for reward in REWARDS[:2] for shaping in SHAPINGS]
    for reward, shaping in [(reward, None) for reward in REWARDS] + shaped:
        print(row(reward, shaping, steps, seeds), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
