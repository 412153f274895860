"""One pilot step, from a 160x120 frame to a command on one thread, beside Donkeycar's linear pilot on TFLite.

python -m benchmarks.pilot_step --peer PYTHON PILOT...

PYTHON belongs to an environment with donkeycar==5.3.0 and tensorflow==2.15.*, which clash with ours.
"""

import argparse
import subprocess

import kiang
from kiang.timing import step_seconds

STEPS = 2000
PEER = f"""
import statistics, tempfile, time
import numpy as np
from donkeycar.parts.interpreter import TfLite, keras_to_tflite
from donkeycar.parts.keras import KerasLinear

with tempfile.TemporaryDirectory() as folder:
    keras_to_tflite(KerasLinear().interpreter.model, folder + "/linear.tflite")
    pilot = KerasLinear(interpreter=TfLite())
    pilot.load(folder + "/linear.tflite")
    frames, durations = np.random.default_rng(0).integers(0, 256, (100, 120, 160, 3), np.uint8), []
    for step in range({STEPS}):
        started = time.perf_counter()
        pilot.run(frames[step % 100])
        durations.append(time.perf_counter() - started)
print(statistics.median(durations))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", required=True)
    parser.add_argument("pilots", nargs="+")
    arguments = parser.parse_args()
    peer = float(subprocess.check_output([arguments.peer, "-c", PEER], stderr=subprocess.DEVNULL).split()[-1])
    print(f"{'Donkeycar linear, TFLite':28} {1e3 * peer:.3f} ms")
    for name in arguments.pilots:
        step = step_seconds(kiang.load_pilot(name), kiang.open_world("sim"), STEPS)
        print(f"{name:28} {1e3 * step:.3f} ms, {peer / step:.1f}x quicker")


if __name__ == "__main__":
    main()
