"""A pilot, camera only, in each world of the independent Donkey rig, scored by the rig's referee.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.pretrained_in_rig [PILOT] [--seconds 600]

It is the real `kiang drive` with default settings. The rig runs in lock step, which gives the same run as real time.
"""

import argparse
import statistics

from benchmarks.rig import WORLDS, running_rig
from tests.command import run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pilot", nargs="?", default="pretrained")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--worlds", nargs="*")
    arguments = parser.parse_args()
    for world in arguments.worlds or WORLDS:
        with running_rig("donkey", world, "--blind", "--lockstep", "--seconds", arguments.seconds) as rig:
            said = run_process("drive", "--pilot", arguments.pilot, "--world", rig.world, check=False).stderr
            score = rig.finish()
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
