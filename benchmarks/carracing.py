"""A learner on CarRacing's pixels, and its pilot's mean score over unseen seeds of the unmodified game.

python -m benchmarks.carracing OUT.pilot [--learner dqn] [--minutes 120] [--episodes 100]

The same command resumes an interrupted run. With `--minutes 0` it only scores OUT.pilot.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train`.")
    parser.add_argument("out", type=Path)
    parser.add_argument("--learner", default="dqn")
    parser.add_argument("--minutes", type=float, default=120)
    parser.add_argument("--episodes", type=int, default=100)
    given, others = parser.parse_known_args()
    if given.minutes:
        options = ["--world", "carracing", "--observe", "pixels", "--minutes", str(given.minutes), "--out", given.out]
        subprocess.run([sys.executable, "-m", "kiang", "train", given.learner, *options, *others], check=True)
    pilot = load_pilot(given.out)
    result = evaluate_pilot(pilot, "carracing", given.episodes)
    print(
        f"After {pilot.made['steps']:,} decisions: mean score {result['mean_return']:.0f} over {given.episodes} seeds, "
        f"{result['clean']} laps finished without leaving the road"
    )


if __name__ == "__main__":
    main()
