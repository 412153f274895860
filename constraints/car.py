"""Pins what `kiang deploy` installs. Run it, with uv on the PATH, after changing what the car side depends on."""

import json
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
EXTRAS = ("pi", "tflite", "donkeycar")
# apt's picamera2 is compiled against apt's numpy, so each system gets a numpy of that series.
NUMPY_OF_PYTHON = {"3.11": "numpy==1.24.*", "3.13": "numpy==2.2.*"}


def resolve(python: str, extras: tuple[str, ...], limits: list[str]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "limits.txt").write_text("\n".join(limits))
        command = ["uv", "pip", "compile", "pyproject.toml", "--quiet", "--no-header", "--no-annotate"]
        command += ["--python-version", python, "--python-platform", "aarch64-manylinux_2_36"]
        command += ["--constraint", f"{folder}/limits.txt", *(f"--extra={extra}" for extra in extras)]
        return subprocess.check_output(command, cwd=ROOT, text=True).split()


def pins_by_extra(python: str, numpy: str) -> dict[str, list[str]]:
    together = resolve(python, EXTRAS, [numpy])
    every_car = resolve(python, ("pi",), together)
    more = {extra: sorted(set(resolve(python, (extra,), together)) - set(every_car)) for extra in EXTRAS[1:]}
    return {"pi": every_car, **more}


if __name__ == "__main__":
    pins = {python: pins_by_extra(python, numpy) for python, numpy in NUMPY_OF_PYTHON.items()}
    (ROOT / "kiang/deployment/pins.json").write_text(json.dumps(pins, indent=2) + "\n")
