"""`kiang train clone` on the first four fifths of each tub, and its steering RMSE on the rest, beside Donkeycar's.

python -m benchmarks.clone_against_donkeycar [--peer DONKEYCAR_PYTHON [--full]] [--seeds ...] TUB... [-- OPTIONS]

Donkeycar takes minutes a tub, so without --full only a few of its batches are timed. OPTIONS go to the training.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.donkey_models import run_donkeycar
from kiang import load_pilot, open_recording, predict
from parts.recordings.deletions import mark_records
from tests.command import run_process

DONKEYCAR_TRAINING_SHARE = 0.8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tubs", nargs="+", type=Path)
    parser.add_argument("--peer", help="An interpreter that has donkeycar[pc].")
    parser.add_argument("--full", action="store_true", help="Train Donkeycar's linear model to the end, and score it.")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--rehearse", action="store_true", help="Split the first four fifths, to choose settings.")
    split = [*sys.argv, "--"].index("--")
    arguments, options = parser.parse_args(sys.argv[1:split]), sys.argv[split + 1 :]
    with tempfile.TemporaryDirectory() as car:
        pace = run_donkeycar(arguments.peer, "pace", car)["frames_a_second"] if arguments.peer else None
    for tub in arguments.tubs:
        with tempfile.TemporaryDirectory() as folder:
            compare(tub, Path(folder), arguments, options, pace)


def compare(tub: Path, folder: Path, arguments: argparse.Namespace, options: list[str], pace: float | None) -> None:
    recording = open_recording(tub)
    end = len(recording) * 4 // 5 if arguments.rehearse else len(recording)
    exam = slice(end * 4 // 5, end)
    lessons = shutil.copytree(tub, folder / "lessons", copy_function=shutil.copyfile)
    mark_records(lessons, recording.indexes[exam.start :].tolist(), deleted=True)

    def rmse(commands: np.ndarray) -> float:
        return float(np.sqrt(np.mean((commands[exam, 0] - recording.commands[exam, 0]) ** 2)))

    errors, durations, pilot = [], [], folder / "clone.pilot"
    for seed in arguments.seeds:
        started = time.monotonic()
        run_process("train", "clone", "--data", lessons, "--out", pilot, "--seed", seed, *options)
        durations.append(time.monotonic() - started)
        errors.append(round(rmse(predict(load_pilot(pilot), recording)), 3))
    seconds = statistics.median(durations)
    constant = rmse(np.full_like(recording.commands, recording.commands[: exam.start, 0].mean()))
    print(f"{tub.name}: RMSE {statistics.median(errors)} {errors} in {seconds:.1f} s; a constant's is {constant:.3f}")
    if arguments.peer and arguments.full:
        theirs = run_donkeycar(arguments.peer, "drive", folder, "linear", tub, lessons)
        print(f"    Donkeycar: RMSE {rmse(np.array(theirs['commands'])):.3f} in {theirs['seconds']:.0f} s")
    elif pace:
        epoch = DONKEYCAR_TRAINING_SHARE * exam.start / pace
        print(
            f"    Donkeycar: {pace:.0f} frames a second, so that is {seconds / epoch:.2f} of its {epoch:.1f} s epochs"
        )


if __name__ == "__main__":
    main()
