"""Frame ready to I2C write on a zero-delay fake bus, against Donkeycar's own loop with the same camera and pilot.

python -m benchmarks.loop_latency PILOT [--seconds 30]

Kiang is the real command, recording, with one viewer. Donkeycar is its Vehicle at its default 20 Hz, with a threaded
camera and its tub writer. It is spared a viewer, and is timed only until its actuator is called.
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import kiang
from kiang.pilots import pilot_path
from tests.drive_process import ROOT, DriveProcess, get_going
from tests.fake_car import STEERING_CHANNEL, FakeCar
from tests.fake_phone import FakePhone

_WARM_UP_SECONDS = 1.0


def scenery(frames: int = 90) -> np.ndarray:
    """Different places on different tracks, so that the steering changes with every frame."""
    from kiang.worlds import WorldRequest

    return kiang.open_world("sim", WorldRequest(cars=frames)).observe().need("frame")


def kiang_latencies(car: FakeCar, pilot: str, seconds: float) -> list[float]:
    with (
        DriveProcess(car, "--pilot", pilot, "--record", car.folder / "tub", module="kiang") as drive,
        FakePhone(drive.link) as phone,
    ):
        get_going(car, lambda: phone.send("arm"))
        started = time.monotonic() + _WARM_UP_SECONDS
        time.sleep(_WARM_UP_SECONDS + seconds)
        assert phone.status["armed"] and phone.status["recorded"] and phone.pictures > 20 * seconds, drive.output
        ready = np.array([at for _, at in car.frames()])
        writes = car.writes(STEERING_CHANNEL)
    # Steering is written after throttle, and only a changed count is certain to come from a new frame.
    changes = [new.time for old, new in itertools.pairwise(writes) if new.count != old.count and new.time > started]
    return [at - ready[ready < at][-1] for at in changes]


class _Camera:
    """Does what Donkeycar's PiCamera does, and also passes on when the frame was ready."""

    def __init__(self) -> None:
        from picamera2 import Picamera2

        self.camera, self.newest = Picamera2(), (None, None)
        self.camera.configure(self.camera.create_video_configuration({"size": (160, 120), "format": "BGR888"}))
        self.camera.start()

    def update(self) -> None:
        while True:
            request = self.camera.capture_request()
            ready = time.monotonic()
            self.newest = (request.make_array("main"), ready)
            request.release()

    def run_threaded(self) -> tuple:
        return self.newest


def donkeycar_loop(folder: Path, pilot: str, seconds: float) -> None:
    from donkeycar import Vehicle
    from donkeycar.parts.transform import Lambda
    from donkeycar.parts.tub_v2 import TubWriter

    latencies, vehicle = [], Vehicle()
    recorded = ["cam/image_array", "pilot/angle", "pilot/throttle"]
    vehicle.add(_Camera(), outputs=["cam/image_array", "cam/ready"], threaded=True)
    vehicle.add(kiang.DonkeyPilot(kiang.load_pilot(pilot)), inputs=recorded[:1], outputs=recorded[1:])
    actuator = Lambda(lambda ready: latencies.append(time.monotonic() - ready))
    vehicle.add(actuator, inputs=["cam/ready"], run_condition="cam/ready")
    writer = TubWriter(str(folder / "donkey-tub"), inputs=recorded, types=["image_array", "float", "float"])
    vehicle.add(writer, inputs=recorded, outputs=["tub/num_records"], run_condition="cam/ready")
    vehicle.start(rate_hz=20, max_loop_count=round(20 * (_WARM_UP_SECONDS + seconds)))
    np.save(folder / "donkeycar.npy", latencies[round(20 * _WARM_UP_SECONDS) :])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pilot", type=lambda name: str(pilot_path(name).resolve()))
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--as-donkeycar", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.as_donkeycar:
        return donkeycar_loop(arguments.as_donkeycar, arguments.pilot, arguments.seconds)
    with tempfile.TemporaryDirectory() as folder, FakeCar(folder) as car:
        car.show(scenery())
        results = {"Kiang": kiang_latencies(car, arguments.pilot, arguments.seconds)}
        peer = [sys.executable, "-m", "benchmarks.loop_latency", arguments.pilot, "--seconds", str(arguments.seconds)]
        subprocess.run([*peer, "--as-donkeycar", folder], cwd=ROOT, env=car.env, check=True, capture_output=True)
        results["Donkeycar"] = np.load(car.folder / "donkeycar.npy")
    figures = {name: 1e3 * np.percentile(latencies, [50, 99]) for name, latencies in results.items()}
    for name, (median, p99) in figures.items():
        print(f"{name}: {median:.2f} ms median, {p99:.2f} ms p99, over {len(results[name])} frames")
    ratios = figures["Donkeycar"] / figures["Kiang"]
    return print(f"{ratios[0]:.1f}x quicker at the median (target 10x), {ratios[1]:.1f}x at p99 (target 5x)")


if __name__ == "__main__":
    main()
