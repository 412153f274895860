"""docs/extending.md, followed to the letter in a mirror of the source tree."""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.guides import commands_in

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
PACKAGES = ("kiang", "calibration", "sim_bridge", "parts", "controllers", "srl", "vehicle")
SMALLER = {"calibrate": ["--effort", "0.01"]}

# One process does it all, which saves its imports.
USER = """
import json, sys
from pathlib import Path
from click.testing import CliRunner
import kiang
from kiang.cli import main
from kiang.garage import pilots
from kiang.garage.api import Named

said = {}
for line, arguments in json.load(sys.stdin).items():
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    said[line] = json.loads(result.stdout.splitlines()[-1]) if "--json" in arguments else result.stdout

said["garage"] = {row["name"]: row for row in pilots.list_pilots(pilots.OnTrack(track="oval"))["pilots"]}
Path("downloaded.pilot").write_bytes(pilots.download(Named(name="pursuit")).body)
with kiang.open_world("sim:oval") as world:
    drive = kiang.assemble(world, kiang.load_pilot("downloaded.pilot"))
    drive.start(max_loop_count=2)
said["phone"] = drive.controls.status()
print(json.dumps(said))
"""


def write_in_mirror(mirror, name, text):
    """Folders on the way become real ones. All else stays a link, so the simulator's compiled code is reused."""
    for folder in reversed(Path(name).parents[:-1]):
        if (mirror / folder).is_symlink():
            (mirror / folder).unlink()
            (mirror / folder).mkdir()
            for path in (ROOT / folder).glob("[!.]*"):
                if path.name != "__pycache__":
                    (mirror / folder / path.name).symlink_to(path)
    (mirror / name).unlink(missing_ok=True)
    (mirror / name).write_text(text, encoding="utf-8")


@pytest.fixture(scope="module")
def said(tmp_path_factory):
    mirror, folder = tmp_path_factory.mktemp("checkout"), tmp_path_factory.mktemp("workspace")
    for package in PACKAGES:
        (mirror / package).symlink_to(ROOT / package)
    files = re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.DOTALL)
    lines = re.findall(r"```diff\n (.*\n)\+(.*\n)```", PAGE)
    assert len(files) == len(lines) == 3
    registry = (ROOT / "kiang" / "registry.py").read_text(encoding="utf-8")
    for after, line in lines:
        registry = registry.replace(after, after + line)
    for name, text in (*files, ("kiang/registry.py", registry)):
        write_in_mirror(mirror, name, text)

    commands = {shlex.join(words): [*words[1:], *SMALLER.get(words[1], []), "--json"] for words in commands_in(PAGE)}
    commands |= {f"kiang {words}": words.split() for words in ("--help", "drive --help", "tune --help")}
    environment = os.environ | {"PYTHONPATH": str(mirror)}
    done = subprocess.run(
        [sys.executable, "-P", "-c", USER],
        input=json.dumps(commands),
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    said = json.loads(done.stdout.splitlines()[-1])
    return lambda beginning: next(value for line, value in said.items() if line.startswith(beginning))


def test_the_examples_work_wherever_the_page_says(said):
    """One test, as xdist would otherwise follow the page once in each worker."""
    assert said("kiang eval pursuit")["clean"] == 4
    assert {row["name"]: row["laps"] for row in said("kiang race")["standings"]} == {"pursuit": 1, "pid": 1}
    assert said("kiang calibrate")["after"]["clean"] > 0
    assert said("kiang drive --pilot tuned.pilot")["laps"] >= 1
    assert all("pursuit" in said(f"kiang {words}") for words in ("--help", "tune --help"))
    assert said("garage")["pursuit"]["deploy"] and "look_ahead" in said("phone")["gains"]

    assert said("kiang eval pid --world skidpad")["clean"] == 2
    drive = said("kiang drive --pilot mpc --world skidpad")
    assert (drive["frames"], drive["departures"]) == (100, 0)
    assert all("skidpad" in said(f"kiang {words}") for words in ("--help", "drive --help"))

    assert "LightMeter" in [row["part"] for row in said("kiang drive --pilot pretrained")["timings"]]
    assert 0.1 < float(said("phone")["readings"]["light"]) < 1
