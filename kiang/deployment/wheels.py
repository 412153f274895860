"""The car's wheels, downloaded once and kept on the laptop.

They are pinned, because pip would resolve them for the laptop's own system and Python, whatever the car's.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import click

from kiang.console import say
from vehicle.errors import KiangError


class OperatingSystem(NamedTuple):
    name: str
    glibc_minor: int


SYSTEMS = {"3.11": OperatingSystem("Bookworm", 36), "3.13": OperatingSystem("Trixie", 41)}
"""By the version of their Python."""
_OLDEST_GLIBC_MINOR = 17


def pins_for(python: str, extras: Iterable[str]) -> list[str]:
    pins = json.loads(Path(__file__).with_name("pins.json").read_text(encoding="utf-8"))[python]
    return sorted({pin for extra in extras for pin in pins[extra]})


class WheelCache:
    def __init__(self, python: str, machine: str = "aarch64") -> None:
        self.python, self._machine = python, machine
        # Not the system's cache folder, which may be emptied on the way to the track.
        self.folder = Path(click.get_app_dir("kiang"), "wheels", f"{machine}-python{python}")

    def missing(self, pins: Iterable[str]) -> list[str]:
        cached = self._cached()
        return [pin for pin in pins if pin not in cached]

    def fetch(self, pins: list[str]) -> dict[str, Path]:
        """The wheel of each pin. Only those that are not here yet need the internet."""
        if missing := self.missing(pins):
            say(f"Downloading {len(missing)} packages for {SYSTEMS[self.python].name}, to keep in {self.folder}")
            self._download(missing)
        cached = self._cached()
        return {pin: cached[pin] for pin in pins}

    def _cached(self) -> dict[str, Path]:
        parts = {path: path.name.lower().split("-") for path in self.folder.glob("*.whl")}
        return {f"{re.sub('[_.]+', '-', name)}=={version}": path for path, (name, version, *_) in parts.items()}

    def _download(self, pins: list[str]) -> None:
        minors = range(SYSTEMS[self.python].glibc_minor, _OLDEST_GLIBC_MINOR - 1, -1)
        tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
        target = [f"--python-version={self.python}", *(f"--platform={tag}_{self._machine}" for tag in tags)]
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            _pip("download", f"--dest={folder}", *target, *pins)
            if sources := [str(path) for path in Path(folder).iterdir() if path.suffix != ".whl"]:
                _pip("wheel", f"--wheel-dir={folder}", *sources)
            for wheel in Path(folder).glob("*.whl"):
                if re.search(f"(-any|manylinux.*_{self._machine}).whl$", wheel.name):  # not built for the laptop
                    wheel.replace(self.folder / wheel.name)
        if missing := self.missing(pins):
            raise KiangError(f"the package index has no wheel of {', '.join(missing)} for {self._machine}")


def _pip(action: str, *arguments: str) -> None:
    """Its lines about each package are the progress."""
    as_pinned = ("--no-deps", "--ignore-requires-python")
    command = [sys.executable, "-m", "pip", action, *as_pinned, "--disable-pip-version-check", "--retries=2"]
    with subprocess.Popen([*command, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as pip:
        assert pip.stdout
        lines = []
        for line in pip.stdout:
            lines.append(line.decode(errors="replace").strip())
            if lines[-1].startswith(("Collecting", "Building wheel for")):
                say(f"  {lines[-1]}")
    if pip.returncode:
        raise KiangError(
            f"the car's packages could not be downloaded ({lines[-1]}). This computer needs the internet for that, once"
        )
