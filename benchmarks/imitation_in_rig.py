"""Pilots that learn from a recorded drive in the independent rig, and are then scored there by its referee.

KIANG_EVIDENCE=FOLDER KIANG_RIG_PYTHON=PYTHON python -m benchmarks.imitation_in_rig [--worlds ...] [--pilots ...]

In each Donkey world the rig's own human-like driver records 3 minutes, and each pilot drives for 2, camera only.
On the Udacity rig's `lake`, a lane keeper records a lap. A classifier drives one at 15 mph in camera mode, and so does
DDPG, started from it and trained in PID mode. The rig runs in lock step, which gives the same drive as real time.
"""

import argparse
import math
import statistics
import tempfile
from pathlib import Path

from benchmarks.rig import WORLDS, record_reference, running_rig
from kiang import assemble, open_world
from kiang.worlds import WorldRequest
from parts.recordings.udacity import MPH
from tests.command import run_process
from tests.rig import LaneKeeper

PILOTS = {"clone": ["clone"], "pixel-clone": ["clone", "--observe", "pixels"], "classifier": ["classifier"]}
UDACITY = ("lockstep=true", "wait_seconds=120")
UDACITY_OPTIONS = [f"--sim-set={setting}" for setting in UDACITY]
LAKE_SECONDS = 180  # a lap at 15 mph takes 170


def referee(label: str, pilot: Path, seconds: int, kind: str, *options: str) -> None:
    with running_rig(kind, *options, "--lockstep", "--seconds", seconds + 1) as rig:
        pacing = UDACITY_OPTIONS * (kind == "udacity")
        run_process("drive", "--world", rig.world, "--pilot", pilot, "--seconds", seconds, *pacing)
        score = rig.finish()
    laps = [lap / score["reference_lap_s"] for lap in score["lap_times"]] or [math.nan]
    print(
        f"{label:26} {score['seconds']:.0f} s, {score['interventions']} interventions, {score['laps']} laps, "
        f"median {statistics.median(laps):.2f}x the reference, slowest {max(laps):.2f}x, "
        f"{score['mean_speed']:.2f} m/s, steering change {score['mean_abs_steering_change']:.3f}",
        flush=True,
    )


def donkey(world: str, pilots: list[str], folder: Path, training: list[str]) -> None:
    tub = folder / world
    if not tub.exists():
        record_reference(world, tub, 180)
    for name in filter(PILOTS.get, pilots):
        run_process(
            "train", *PILOTS[name], "--data", tub, "--out", pilot := folder / f"{world}-{name}.pilot", *training
        )
        referee(f"{world}, {name}", pilot, 120, "donkey", world, "--blind")


def lake(pilots: list[str], folder: Path, seed: int, steps: int) -> None:
    tub, classifier, ddpg = (folder / name for name in ("lake", "lake-classifier.pilot", "lake-ddpg.pilot"))
    if not tub.exists():
        with (
            running_rig("udacity", "--mode", "pid", "--lockstep") as rig,
            open_world(rig.world, WorldRequest(sim_set=UDACITY)) as world,
        ):
            assemble(world, LaneKeeper(25 * MPH), record=tub).start(105)
    if "classifier" in pilots or not classifier.exists():
        run_process("train", "classifier", "--data", tub, "--out", classifier, "--speed", 15 * MPH, "--seed", seed)
        referee("lake, classifier", classifier, LAKE_SECONDS, "udacity", "--mode", "camera")
    if "ddpg" in pilots:
        # The rig keeps to the wall clock here, which gives the learner its time.
        with running_rig("udacity", "--mode", "pid", "--seconds", 3600) as rig:
            options = ["--reward", "cross-track", "--steps", steps, "--seed", seed, "--fresh", *UDACITY_OPTIONS]
            run_process("train", "ddpg", "--world", rig.world, "--from", classifier, "--out", ddpg, *options)
        referee("lake, DDPG from it", ddpg, LAKE_SECONDS, "udacity", "--mode", "camera")


def main() -> None:
    worlds, pilots = [*WORLDS, "lake"], [*PILOTS, "ddpg"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", nargs="+", choices=worlds, default=worlds)
    parser.add_argument("--pilots", nargs="+", choices=pilots, default=pilots)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--ddpg-steps", type=int, default=6000)
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE", help="For the Donkey worlds' pilots.")
    parser.add_argument("--folder", type=Path, help="Keeps the recordings for another run.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        for world in arguments.worlds:
            for seed in arguments.seeds:
                if world == "lake":
                    lake(arguments.pilots, folder, seed, arguments.ddpg_steps)
                else:
                    training = [f"--seed={seed}", *(f"--set={setting}" for setting in arguments.set)]
                    donkey(world, arguments.pilots, folder, training)


if __name__ == "__main__":
    main()
