"""PID and MPC in the independent rig's Udacity lake, scored by its referee.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.controllers_in_rig [pid] [mpc] [--seconds 180]

It is the real `kiang drive` with default settings, in lock step. For the camera alone in the Donkey worlds, run
`benchmarks.pretrained_in_rig pid` or `mpc`.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

from tests.rig import Rig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["pid", "mpc"])
    parser.add_argument("--seconds", type=float, default=180)
    arguments = parser.parse_args()
    python, folder = os.environ["KIANG_RIG_PYTHON"], Path(os.environ["KIANG_EVIDENCE"], "rig")
    for kind in arguments.kinds:
        rig = Rig(python, folder, "udacity", "--mode", kind, "--lockstep", "--seconds", arguments.seconds)
        try:
            command = [sys.executable, "-m", "kiang", "drive", "--pilot", kind, "--world", rig.world, "--json"]
            command += [
                "--sim-set",
                "lockstep=true",
                "--sim-set",
                "wait_seconds=120",
                "--seconds",
                str(arguments.seconds - 0.1),
            ]
            ours = json.loads(subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout)
            score = rig.finish()
        finally:
            rig.close()
        laps = ", ".join(f"{lap / score['reference_lap_s']:.3f}x" for lap in score["lap_times"])
        print(
            f"{kind}: {score['seconds']:.0f} s, {score['interventions']} interventions, {score['min_mph']} to "
            f"{score['top_mph']} mph, laps over the reference {laps}; {ours['pilot_counts']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
