"""Installs Kiang as someone without a checkout would, and uses it from another folder.

python -m benchmarks.installs

It needs uv. The wheel and the git URL both hold the last commit. Nothing is pinned, so this also tries the newest
libraries. Only PyTorch is taken from this environment, to spare the download.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

from tests.garage_user import Garage
from tests.tubs import write_tub

ROOT = Path(__file__).resolve().parents[1]
_FRAMES = 40


def run(*command: object, folder: Path) -> str:
    done = subprocess.run(list(map(str, command)), cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{' '.join(done.args)} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


class Installation:
    def __init__(self, folder: Path, python: str) -> None:
        self.work, self.python = folder / "elsewhere", folder / "environment/bin/python"
        self.work.mkdir()
        run("uv", "venv", "--python", python, "environment", folder=folder)

    def install(self, *requirements: str) -> None:
        run("uv", "pip", "install", "--python", self.python, *requirements, folder=self.work)
        assert Path(self.value("kiang", "__file__")).is_relative_to(self.python.parents[1])

    def borrow(self, name: str) -> None:
        """Link to a library that this environment has."""
        library, packages = metadata.distribution(name), self.value("site", "getsitepackages()[0]")
        for top in {file.parts[0] for file in library.files} - {".."}:
            take = shutil.copytree if top.endswith(".dist-info") else os.symlink  # uv overlooks a linked one
            take(library.locate_file(top), Path(packages, top))

    def value(self, module: str, expression: str) -> str:
        return run(self.python, "-c", f"import {module}; print({module}.{expression})", folder=self.work).strip()

    def kiang(self, *arguments: object) -> dict:
        output = run(self.python.with_name("kiang"), *arguments, "--json", folder=self.work)
        return json.loads(output.splitlines()[-1])


def try_base(installed: Installation, url: str, numpy: str) -> str:
    installed.install(f"kiang @ {url}", numpy)
    assert installed.value("importlib.util", "find_spec('torch')") == "None"
    tub = write_tub(installed.work / "tub", _FRAMES)
    for pilot in ("pretrained", "pid", "mpc"):
        steering = installed.kiang("predict", pilot, tub)["steering"]
        assert len(steering) == _FRAMES and all(map(math.isfinite, steering)) and any(steering), (pilot, steering)
    return "Base: `pretrained`, `pid` and `mpc` run on a recording"


def try_laptop(installed: Installation, url: str, numpy: str) -> str:
    installed.borrow("torch")
    installed.install(f"kiang[train] @ {url}", numpy)
    demo = installed.kiang("demo", "--effort", 0.01)
    assert (installed.work / demo["video"]).stat().st_size
    with Garage(installed.work, installed.python) as garage:
        pages = [*ROOT.glob("kiang/garage/web/**/*.js"), *ROOT.glob("kiang/garage/web/**/*.css")]
        assert {garage.request(f"/{name}")[0] for name in ["", *(page.name for page in pages)]} == {200}
        assert {"pretrained", "demo/demo.pilot"} <= {pilot["name"] for pilot in garage.ask("workspace")["pilots"]}
    return "`[train]`: `kiang demo` and `kiang garage` run"


CASES = [
    ("wheel", "3.11", "numpy==1.24.*", try_base),
    ("git", "3.13", "numpy>=2", try_base),
    ("wheel", sys.executable, "numpy", try_laptop),
    ("git", sys.executable, "numpy", try_laptop),
]


def main() -> None:
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        run("git", "clone", ROOT, "clone", folder=scratch)
        run("uv", "build", "--out-dir", ".", "clone", folder=scratch)
        urls = {"wheel": next(scratch.glob("*.whl")).as_uri(), "git": f"git+{(scratch / 'clone').as_uri()}"}

        def row(case: tuple) -> str:
            source, python, numpy, attempt = case
            installed = Installation(Path(tempfile.mkdtemp(dir=scratch)), python)
            result = attempt(installed, urls[source], numpy)
            versions = installed.value("platform", "python_version()"), installed.value("numpy", "__version__")
            return f"| {' | '.join([source, *versions, result])} |"

        print("| From | Python | NumPy | Result |\n|---|---|---|---|")
        with ThreadPoolExecutor() as pool:
            for line in pool.map(row, CASES):
                print(line, flush=True)


if __name__ == "__main__":
    main()
