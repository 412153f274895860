"""PPO and the 15-bucket DQN from a random policy, over donkey://, scored by the independent simulator's referee.

KIANG_EVIDENCE=... KIANG_RIG_PYTHON=... python -m benchmarks.learners_in_rig [--learners ppo dqn] [--seeds 0 1 2]

Both use the shipped encoder, and the rig in lock-step. Each pilot then drives for 60 s, blind.
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.realtime_learning import drive
from benchmarks.rig import running_rig
from tests.command import run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options are passed to `kiang train`.")
    parser.add_argument("--learners", nargs="+", default=["ppo", "dqn"])
    parser.add_argument("--world", default="wood_tape")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    given, others = parser.parse_known_args()
    for learner in given.learners:
        for seed in given.seeds:
            with tempfile.TemporaryDirectory() as folder:
                pilot = Path(folder, "p.pilot")
                with running_rig("donkey", given.world, "--seconds", 3600, "--lockstep") as rig:
                    run_process("train", learner, "--world", rig.world, "--out", pilot, "--seed", seed, *others)
                    score = rig.finish()
                learning = {name: score[name] for name in ("seconds", "interventions", "clean_laps")}
                result = {"learning": learning, "driving": drive(given.world, pilot)}
                print(learner, given.world, seed, json.dumps(result), flush=True)


if __name__ == "__main__":
    main()
