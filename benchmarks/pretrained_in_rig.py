"""A pilot, camera only, in each world of the independent Donkey rig, scored by the rig's referee.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.pretrained_in_rig [PILOT] [--seconds 600]

It is the real `kiang drive` with default settings. The rig runs in lock step, which gives the same run as real time.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

from tests.rig import Rig


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pilot", nargs="?", default="pretrained")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--worlds", nargs="*")
    arguments = parser.parse_args()
    folder = Path(os.environ["KIANG_EVIDENCE"], "rig")
    for world in arguments.worlds or sorted(path.stem for path in folder.glob("worlds/*.toml")):
        options = (world, "--blind", "--lockstep", "--seconds", arguments.seconds)
        rig = Rig(os.environ["KIANG_RIG_PYTHON"], folder, "donkey", *options)
        try:
            command = [sys.executable, "-m", "kiang", "drive", "--pilot", arguments.pilot, "--world", rig.world]
            said = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True).stderr
            score = rig.finish()
        finally:
            rig.close()
        lap = statistics.median(score["lap_times"] or [float("nan")])
        print(
            f"{world:14} {score['seconds']:.0f} s, {score['interventions']} interventions, "
            f"{said.count('Warning: the')} throttle cuts, median lap {lap:.2f} s = "
            f"{lap / score['reference_lap_s']:.2f}x the reference, "
            f"steering change {score['mean_abs_steering_change']:.3f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
