"""How closely a .tflite that Donkeycar built drives alike in Kiang and in Donkeycar, over a real tub, with a crop.

python -m benchmarks.donkey_models DONKEYCAR_PYTHON TUB
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from kiang import load_pilot, open_recording
from kiang.prediction import predict

MYCONFIG = "TRANSFORMATIONS = ['CROP']\nROI_CROP_TOP = 40\nROI_CROP_BOTTOM = 8\n"


def run_donkeycar(python: str, *arguments: object) -> dict:
    command = [python, Path(__file__).with_name("donkeycar_peer.py"), *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        sys.exit(result.stderr)
    return json.loads(result.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="An interpreter that has donkeycar[pc].")
    parser.add_argument("tub")
    arguments = parser.parse_args()
    recording = open_recording(arguments.tub)
    with tempfile.TemporaryDirectory() as car:
        Path(car, "myconfig.py").write_text(MYCONFIG)
        for kind in ("linear", "categorical"):
            theirs = np.clip(run_donkeycar(arguments.python, "drive", car, kind, arguments.tub)["commands"], -1, 1)
            ours = predict(load_pilot(Path(car, "models", f"{kind}.tflite")), recording)
            print(
                f"{kind:12} {len(ours)} frames, largest difference {np.abs(ours - theirs).max():.1e}; "
                f"steering and throttle vary by {theirs.std(axis=0).round(3)}"
            )


if __name__ == "__main__":
    main()
