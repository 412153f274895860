"""`kiang calibrate pid|mpc` for a car with twice the delay and half the grip, then `kiang eval` on the unseen loops.

python -m benchmarks.controller_calibration [pid] [mpc] [--camera]
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

from tests.command import run_process
from vehicle.car import Car


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=["pid", "mpc"])
    parser.add_argument("--camera", action="store_true")
    parser.add_argument("--episodes", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "car.toml").write_text(f"[dynamics]\ndelay = {2 * Car().delay}\ngrip = {Car().grip / 2}\n")

        def kiang(*words: object) -> dict:
            return json.loads(run_process(*words, "--json", cwd=folder).stdout)

        for kind in arguments.kinds:
            started, spent = time.perf_counter(), sum(os.times()[2:4])
            tuned = kiang("calibrate", kind, "--out", "tuned.pilot", *["--camera"] * arguments.camera)
            seconds, spent = time.perf_counter() - started, sum(os.times()[2:4]) - spent
            laps = kiang("eval", "tuned.pilot", "--episodes", arguments.episodes)
            runs = "{within_margin} of {episodes} within the margin at {mean_speed:.2f} m/s"
            print(
                f"{kind}: {seconds:.0f} s ({spent:.0f} s of CPU), from {runs.format_map(tuned['before'])} "
                f"to {runs.format_map(tuned['after'])}"
                f"; then {laps['clean']} of {laps['episodes']} unseen loops clean at {laps['mean_speed']:.2f} m/s",
                flush=True,
            )


if __name__ == "__main__":
    main()
