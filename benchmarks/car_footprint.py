"""Start-up time and memory of the whole car side on fake hardware, with a pilot, recording and one viewer.

python -m benchmarks.car_footprint PILOT [--frames 100000]
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import psutil
from tqdm import tqdm

from benchmarks.loop_latency import scenery
from kiang.pilots import pilot_path
from tests.drive_process import DriveProcess, get_going
from tests.fake_car import FakeCar
from tests.fake_hardware.fake_state import CAMERA_UNPACED
from tests.fake_phone import FakePhone

_STARTS = 5
_SAMPLES = 10


def family(drive: DriveProcess) -> list[psutil.Process]:
    loop = psutil.Process(drive.process.pid)
    return [loop, *loop.children(recursive=True)]


def megabytes(drive: DriveProcess, kind: str) -> float:
    return sum(getattr(process.memory_full_info(), kind) for process in family(drive)) / 1e6


def start(car: FakeCar, pilot: Path) -> DriveProcess:
    arguments = ("--pilot", pilot, "--record", car.folder / "tub", "--record-when", "always")
    return DriveProcess(car, *arguments, module="kiang")


def seconds_to_ready(car: FakeCar, pilot: Path) -> float:
    """From launch until a phone has its first picture, by when the car can be armed."""
    launched = time.monotonic()
    with start(car, pilot) as drive, FakePhone(drive.link) as phone:
        car.wait_for(lambda: phone.pictures)
        taken = time.monotonic() - launched
        drive.process.terminate()
        drive.wait()
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pilot", type=lambda name: pilot_path(name).resolve())
    parser.add_argument("--frames", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, FakeCar(folder) as car:
        car.show(scenery(10))
        starts = [seconds_to_ready(car, arguments.pilot) for _ in range(_STARTS)]
        print(f"Ready in {statistics.median(starts):.2f} s (slowest of {_STARTS}: {max(starts):.2f} s)")
        with start(car, arguments.pilot) as drive, FakePhone(drive.link) as phone:
            get_going(car, lambda: phone.send("arm"))
            time.sleep(11)  # until the stop log's last 10 s have filled up
            heavy = [name for name in ("torch", "llvmlite") if name in str(family(drive)[0].memory_maps())]
            assert not heavy, f"the car side loaded {heavy}"
            # PSS shares libraries with this script, which has many of the same ones loaded. RSS is an upper bound.
            print(f"At 30 fps: {megabytes(drive, 'pss'):.0f} MB PSS, {megabytes(drive, 'rss'):.0f} MB RSS, summed")
            car.set(CAMERA_UNPACED)
            samples = []
            for sample in tqdm(range(1, _SAMPLES + 1), "Frames, in tenths"):
                while phone.status["recorded"] < arguments.frames * sample / _SAMPLES:
                    assert drive.process.poll() is None and phone.status["armed"], drive.output
                    time.sleep(0.1)
                samples.append(megabytes(drive, "pss"))
    print(f"PSS at each tenth of {arguments.frames:,} frames, camera unpaced:", *(f"{mb:.0f}" for mb in samples), "MB")


if __name__ == "__main__":
    main()
