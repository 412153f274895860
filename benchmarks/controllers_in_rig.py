"""PID and MPC in the independent rig's Udacity lake, scored by its referee.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.controllers_in_rig [pid] [mpc] [--seconds 180]

It is the real `kiang drive` with default settings, in lock step. For the camera alone in the Donkey worlds, run
`benchmarks.pretrained_in_rig pid` or `mpc`.
"""

import argparse
import json

from benchmarks.rig import running_rig
from tests.command import run_process


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["pid", "mpc"])
    parser.add_argument("--seconds", type=float, default=180)
    arguments = parser.parse_args()
    for kind in arguments.kinds:
        with running_rig("udacity", "--mode", kind, "--lockstep", "--seconds", arguments.seconds) as rig:
            pacing = ("--sim-set=lockstep=true", "--sim-set=wait_seconds=120", "--seconds", arguments.seconds - 0.1)
            done = run_process("drive", "--pilot", kind, "--world", rig.world, *pacing, "--json", check=False)
            ours, score = json.loads(done.stdout), rig.finish()
        laps = ", ".join(f"{lap / score['reference_lap_s']:.3f}x" for lap in score["lap_times"])
        print(
            f"{kind}: {score['seconds']:.0f} s, {score['interventions']} interventions, {score['min_mph']} to "
            f"{score['top_mph']} mph, laps over the reference {laps}; {ours['pilot_counts']}",
            flush=True,
        )


if __name__ == "__main__":
    main()
