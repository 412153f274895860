"""Input past the limits of docs/limits.md is refused by name, with little memory."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.oversize import GIGABYTE, image_that_claims, write_expanding_zip, write_sparse

REFUSALS = {
    "predict huge.pilot jpg": "more than 256 MB",
    "predict expanding.pilot jpg": "more than 256 MB",
    "predict understated.pilot jpg": "is damaged",
    "predict wordy.pilot jpg": "manifest of wordy.pilot is over 32 MB",
    "predict huge.tflite jpg": "over 256 MB",
    "train sac --encoder expanding.pilot --out new.pilot": "more than 256 MB",
    "predict pid jpg": "30,000 by 30,000 pixels, and the limit is 8,192",
    "predict pid png": "30,000 by 30,000 pixels, and the limit is 8,192",
    "predict pid heavy": "the limit is 32 MB",
    "calibrate camera jpg": "the limit is 8,192",
    "tub check huge.csv": "larger than the 500 MB",
    "tub check endless.csv": "line 1 has over 65,536 characters",
    "line huge.csv": "larger than the 32 MB",
    "line huge.npy": "more than 200,000 points",
    "line oval --config huge.csv": "over 1 MB",
    "init --from-donkey huge.csv": "over 1 MB",
    "train sac --preset huge.csv --out new.pilot": "over 1 MB",
    "train sac --hidden 4096,4096,4096,4096 --out new.pilot": "limit is 40,000,000",
}

CAPPED = """
import json, resource, sys
import ai_edge_litert.interpreter, psutil
import kiang.line_files, kiang.measuring, kiang.training.pilots
from click.testing import CliRunner
from kiang.cli import main

cap = psutil.Process().memory_info().vms + 250 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
run = CliRunner(catch_exceptions=False).invoke
print(json.dumps({line: run(main, line.split()).stderr for line in sys.argv[1:]}))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_oversize_files_are_refused_under_a_memory_cap(tmp_path):
    for name in ("huge.pilot", "huge.tflite", "huge.csv"):
        write_sparse(tmp_path / name, GIGABYTE, b"x,y\n")
    write_expanding_zip(tmp_path / "expanding.pilot", "actor.onnx", GIGABYTE)
    write_expanding_zip(tmp_path / "understated.pilot", "actor.onnx", 1000)
    write_expanding_zip(tmp_path / "wordy.pilot", "manifest.json", 200 * 2**20)
    for folder in ("jpg", "png", "heavy"):
        (tmp_path / folder).mkdir()
    for kind in ("jpg", "png"):
        (tmp_path / kind / f"1.{kind}").write_bytes(image_that_claims(30_000, f".{kind}"))
    write_sparse(tmp_path / "heavy/1.jpg", GIGABYTE, image_that_claims(16))
    write_sparse(tmp_path / "endless.csv", 400_000_000, b"1," * 200_000)
    np.lib.format.open_memmap(tmp_path / "huge.npy", "w+", np.uint8, (20_000_000, 6))

    done = subprocess.run([sys.executable, "-c", CAPPED, *REFUSALS], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout)
    assert {line: said[line] for line, cause in REFUSALS.items() if cause not in said[line]} == {}
