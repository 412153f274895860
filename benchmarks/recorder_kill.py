"""SIGKILL a recording process at random moments: does the tub always open, in Donkeycar too, and how much is lost?

python -m benchmarks.recorder_kill [--kills 100]
"""

import argparse
import itertools
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from parts.recordings.reader import read_recording
from parts.recordings.recorder import Recorder
from tests.tubs import CAR, drive, number_in, read_with_donkeycar

_DRIVES_PER_TUB = 10


def record_until_killed(folder: Path) -> None:
    recorder = Recorder(folder, CAR)
    started = time.monotonic()
    for number in itertools.count():
        drive(recorder, [number])
        os.write(1, b".")
        time.sleep(max(started + (number + 1) / CAR.rate_hz - time.monotonic(), 0))


def kill_while_recording(folder: Path, after: float) -> float:
    """Add one killed drive to the tub, check the tub, and return the seconds of recording that were lost."""
    before = len(read_recording(folder)) if folder.exists() else 0
    command = [sys.executable, "-m", "benchmarks.recorder_kill", "--record", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as process:
        assert process.stdout.read(1), "the recorder did not start"
        time.sleep(after)
        process.kill()
        offered = 1 + len(process.stdout.read())
    recording = read_recording(folder)
    kept = [number_in(record["image"]) for record in read_with_donkeycar(folder)]
    assert recording.damaged == 0 and len(kept) == len(recording)
    assert kept[before:] == list(range(len(kept) - before))
    return max(offered - (len(kept) - before), 0) / CAR.rate_hz


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--record", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.record:
        record_until_killed(options.record)
    rng, losses = random.Random(options.seed), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "tub")
        for kill in range(options.kills):
            if kill % _DRIVES_PER_TUB == 0:
                shutil.rmtree(folder, ignore_errors=True)
            losses.append(kill_while_recording(folder, rng.uniform(0, 2)))
            print(f"\r{kill + 1}/{options.kills}", end="", file=sys.stderr)
    print(f"\n{len(losses)} kills: the tub opened undamaged every time, in Kiang and in Donkeycar")
    print(f"lost: {sum(losses) / len(losses):.2f} s on average, {max(losses):.2f} s at most")


if __name__ == "__main__":
    main()
