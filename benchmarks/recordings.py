"""Time and peak memory of reading and repairing tubs of 10,000 and 100,000 frames, and the recorder's cost to the loop.

python -m benchmarks.recordings
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from parts.recordings.recorder import Recorder
from parts.recordings.store import ImageFile, TubStore
from parts.recordings.tub_format import CHANNEL_TYPES
from tests.tubs import CAR, moment, picture


def make_tub(folder: Path, frames: int) -> None:
    folder.mkdir()
    store = TubStore.create(folder, CHANNEL_TYPES, {})
    image = ImageFile(cv2.imencode(".jpg", picture(0), [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes())
    record = {"cam/image_array": image, "user/angle": 0.123456, "user/throttle": 0.5, "user/mode": "user"}
    for start in range(0, frames, 1000):
        store.append([record | {"_timestamp_ms": 50 * i} for i in range(start, start + 1000)])


def cost(*arguments: object) -> str:
    started = time.perf_counter()
    command = [sys.executable, "-m", "kiang", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{time.perf_counter() - started:.1f} s, {usage.ru_maxrss / 1024:.0f} MB"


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
        for frames in (10_000, 100_000):
            make_tub(folder := Path(scratch, f"tub_{frames}"), frames)
            for command in ("check", "repair"):
                print(f"tub {command}, {frames:,} frames: {cost('tub', command, folder)}", flush=True)


if __name__ == "__main__":
    main()
