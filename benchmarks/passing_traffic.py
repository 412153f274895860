"""DQN on the lane's curvature, trained on `sim:traffic` with its untouched preset, then scored on unseen roads.

python -m benchmarks.passing_traffic [--seeds 0 1 2] [--keep FOLDER]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path

import kiang
from kiang.evaluation import evaluate_pilot
from tests.command import run_process

WORLD = "sim:traffic"


def timed_kiang(*arguments: object) -> str:
    """Runs the real command, so that starting it counts."""
    started, before = time.perf_counter(), os.times().children_user + os.times().children_system
    run_process(*arguments)
    cpu = os.times().children_user + os.times().children_system - before
    return f"{time.perf_counter() - started:.0f} s ({cpu:.0f} s of CPU)"


def score(pilot: str | Path) -> str:
    results = evaluate_pilot(kiang.load_pilot(pilot), WORLD, 100)
    return f"{results['clean']} of 100 pass every car without contact, at {results['mean_speed'] or 0:.2f} m/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=[0, 1, 2])
    parser.add_argument("--keep", type=Path, help="Leave the pilots here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in arguments.seeds:
            out = Path(arguments.keep or scratch, f"traffic-{seed}.pilot")
            took = timed_kiang("train", "dqn", "--observe", "lane", "--world", WORLD, "--seed", seed, "--out", out)
            print(f"seed {seed}: {took}; {score(out)}", flush=True)
    for name in ("traffic", "pid"):
        print(f"{name}: {score(name)}", flush=True)


if __name__ == "__main__":
    main()
