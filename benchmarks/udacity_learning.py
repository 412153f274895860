"""SAC from a random policy on the independent simulator's Udacity lake, scored by its referee.

KIANG_EVIDENCE=... KIANG_RIG_PYTHON=... python -m benchmarks.udacity_learning [--seeds 0 1 2]

The rig runs in lock step, so the learner gets all its updates. Each pilot then drives for 3 minutes.
"""

import argparse
import tempfile
from pathlib import Path

from benchmarks.imitation_in_rig import LAKE_SECONDS, UDACITY_OPTIONS, referee
from benchmarks.rig import running_rig
from tests.command import run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train sac`.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    given, others = parser.parse_known_args()
    for seed in given.seeds:
        with tempfile.TemporaryDirectory() as folder:
            options = ["--out", pilot := Path(folder, "p.pilot"), "--seed", seed, *UDACITY_OPTIONS, *others]
            with running_rig("udacity", "--mode", "pid", "--lockstep", "--seconds", 3600) as rig:
                run_process("train", "sac", "--world", rig.world, *options)
            referee(f"seed {seed}", pilot, LAKE_SECONDS, "udacity", "--mode", "pid")


if __name__ == "__main__":
    main()
