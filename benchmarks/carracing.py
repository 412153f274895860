"""A learner on CarRacing's pixels, and its pilot's mean score over unseen seeds of the unmodified game.

python -m benchmarks.carracing PILOT [--train dqn] [--episodes 100]

With --train it first makes PILOT, with that learner's preset.
"""

import argparse
import statistics
import subprocess
import sys
import time

from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train`.")
    parser.add_argument("pilot")
    parser.add_argument("--train", metavar="LEARNER")
    parser.add_argument("--episodes", type=int, default=100)
    given, others = parser.parse_known_args()
    if given.train:
        started = time.monotonic()
        options = ["--world", "carracing", "--observe", "pixels", "--fresh", "--out", given.pilot, *others]
        subprocess.run([sys.executable, "-m", "kiang", "train", given.train, *options], check=True)
        print(f"Trained in {(time.monotonic() - started) / 60:.1f} minutes")
    pilot = load_pilot(given.pilot)
    result = evaluate_pilot(pilot, "carracing", given.episodes)
    print(
        f"After {pilot.made['steps']:,} decisions: mean score {result['mean_return']:.0f} over {given.episodes} seeds. "
        f"{result['clean']} laps stayed on the road, and took {statistics.median(result['lap_times'] or [0]):.1f} s"
    )


if __name__ == "__main__":
    main()
