"""The recorder's cost to the loop.

python -m benchmarks.recordings
"""

import tempfile
import time
from pathlib import Path

import numpy as np

from parts.recordings.recorder import Recorder
from tests.tubs import CAR, moment


def recorder_cost(folder: Path, frames: int = 200) -> str:
    recorder, durations = Recorder(folder, CAR), []
    for number in range(frames):
        inputs = moment(number)[:9]
        time.sleep(1 / CAR.rate_hz)
        started = time.perf_counter()
        recorder.run(*inputs, True)
        durations.append(time.perf_counter() - started)
    recorder.shutdown()
    assert recorder.count == frames
    return "{:.3f} ms median, {:.3f} ms p99".format(*1e3 * np.percentile(durations, [50, 99]))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print("Recorder.run:", recorder_cost(Path(scratch, "drive")))


if __name__ == "__main__":
    main()
