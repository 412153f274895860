"""Installs Kiang as someone without a checkout would, and uses it from another folder.

python -m benchmarks.installs [--python-3.11 PATH] [--python-3.13 PATH] [--only base|train]

The wheel and the git URL both hold the last commit. Nothing is pinned, so this also tries the newest libraries. Only
PyTorch is taken from this environment, to spare the download.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import tempfile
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
        self.work.mkdir(parents=True)
        run(python, "-m", "venv", "--without-pip", folder / "environment", folder=folder)

    def pip(self, *arguments: str) -> None:
        run(sys.executable, "-m", "pip", "--python", self.python, *arguments, folder=self.work)

    def install(self, *requirements: str) -> None:
        self.pip("install", "--no-compile", *requirements)
        assert Path(self.value("kiang", "__file__")).is_relative_to(self.python.parents[1])

    def borrow(self, name: str) -> None:
        """Link to a library that this environment has."""
        library, packages = metadata.distribution(name), self.value("site", "getsitepackages()[0]")
        for top in {file.parts[0] for file in library.files} - {".."}:
            Path(packages, top).symlink_to(library.locate_file(top))

    def value(self, module: str, expression: str) -> str:
        return run(self.python, "-c", f"import {module}; print({module}.{expression})", folder=self.work).strip()

    def kiang(self, *arguments: object) -> dict:
        output = run(self.python.with_name("kiang"), *arguments, "--json", folder=self.work)
        return json.loads(output.splitlines()[-1])


def try_base(installed: Installation) -> str:
    assert installed.value("importlib.util", "find_spec('torch')") == "None"
    tub = write_tub(installed.work / "tub", _FRAMES)
    for pilot in ("pretrained", "pid", "mpc"):
        steering = installed.kiang("predict", pilot, tub)["steering"]
        assert len(steering) == _FRAMES and all(map(math.isfinite, steering)) and any(steering), (pilot, steering)
    return "`pretrained`, `pid` and `mpc` run on a recording"


def try_laptop(installed: Installation) -> str:
    demo = installed.kiang("demo", "--effort", 0.01)
    assert (installed.work / demo["video"]).stat().st_size
    with Garage(installed.work, installed.python) as garage:
        pages = [*ROOT.glob("kiang/garage/web/**/*.js"), *ROOT.glob("kiang/garage/web/**/*.css")]
        assert {garage.request(f"/{name}")[0] for name in ["", *(page.name for page in pages)]} == {200}
        assert {"pretrained", "demo/demo.pilot"} <= {pilot["name"] for pilot in garage.ask("workspace")["pilots"]}
    return "`kiang demo` and `kiang garage` run"


def report(source: str, extra: str, installed: Installation, result: str) -> None:
    python, numpy = installed.value("platform", "python_version()"), installed.value("numpy", "__version__")
    print(f"| {source} | {extra} | {python} | {numpy} | {result} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--python-3.11", dest="oldest", default="python3.11", metavar="PATH")
    parser.add_argument("--python-3.13", dest="newest", default="python3.13", metavar="PATH")
    parser.add_argument("--only", choices=["base", "train"])
    options = parser.parse_args()
    os.environ.pop("PYTHONPATH", None)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        run("git", "clone", ROOT, "clone", folder=scratch)
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", "./clone", folder=scratch)
        sources = {"A wheel": next(scratch.glob("*.whl")).as_uri(), "A git URL": f"git+{(scratch / 'clone').as_uri()}"}
        print("| From | Install | Python | NumPy | Result |\n|---|---|---|---|---|")
        if options.only != "train":
            cars = (options.oldest, "numpy==1.24.*"), (options.newest, "numpy>=2")
            for (source, url), (python, numpy) in zip(sources.items(), cars, strict=True):
                car = Installation(scratch / source, python)
                car.install(f"kiang @ {url}", numpy)
                report(source, "base", car, try_base(car))
        if options.only != "base":
            laptop = Installation(scratch / "laptop", sys.executable)
            laptop.borrow("torch")
            for source, url in sources.items():
                laptop.install(f"kiang[train] @ {url}")
                report(source, "`[train]`", laptop, try_laptop(laptop))
                laptop.pip("uninstall", "--yes", "kiang")


if __name__ == "__main__":
    main()
