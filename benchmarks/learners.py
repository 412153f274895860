"""Each learner's untouched preset in the built-in simulator: the whole command's time, then 100 unseen loops.

python -m benchmarks.learners [--only ray-dqn ppo] [--seeds 0 1 2] [--longer 4]

`--longer` trains for that many times the preset's steps, and shows the crashes of the policy along the way. The pilot
that it scores is the last, not the best, so a collapse cannot hide.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from controllers.learning.run_files import checkpoints, read_metrics
from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot
from kiang.training.recipes import preset
from tests.command import run_process

RUNS = {
    "ppo": ("ppo", "latent"),
    "ray-dqn": ("dqn", "rays"),
    "recurrent-dqn": ("dqn", "rays", "--sequence", "4"),
    "latent-dqn": ("dqn", "latent", "--actions", "buckets"),
    "ddpg": ("ddpg", "latent"),
}


def measure(name: str, seed: int, longer: float | None, folder: Path) -> tuple[float, int, float]:
    (learner, observe, *options), out = RUNS[name], folder / f"{name}-{seed}.pilot"
    if longer:
        steps = round(longer * preset("fast", None, learner, observe).steps)
        options += ["--steps", str(steps), "--set", "validations=6", "--set", "validation_episodes=32"]
    started = time.perf_counter()
    run_process("train", learner, "--observe", observe, "--out", out, "--seed", seed, "--fresh", *options)
    seconds = time.perf_counter() - started
    result = evaluate_pilot(load_pilot(list(checkpoints(out).values())[-1] if longer else out), "sim", 100)
    validations = [line["validation"] for line in read_metrics(out) if "validation" in line]
    crashes = ", ".join(f"{figures['failed']}/{figures['episodes']}" for figures in validations)
    speed = result["mean_speed"] or 0
    print(f"  {name}, seed {seed}: {seconds:.1f} s, {result['clean']} clean, {speed:.2f} m/s; crashes {crashes}")
    return seconds, result["clean"], speed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--longer", type=float)
    parser.add_argument("--folder", type=Path, help="keep the pilots here")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.only:
            runs = [measure(name, seed, given.longer, given.folder or Path(scratch)) for seed in given.seeds]
            seconds, clean, speed = map(statistics.median, zip(*runs, strict=True))
            print(f"{name}: median {seconds:.1f} s, {clean:g} of 100 clean, {speed:.2f} m/s", flush=True)


if __name__ == "__main__":
    main()
