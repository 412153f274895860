"""The independent simulator, where KIANG_EVIDENCE and KIANG_RIG_PYTHON say that it is."""

import os
import subprocess
import tomllib
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.rig import Rig

_PYTHON, _FOLDER = os.environ["KIANG_RIG_PYTHON"], Path(os.environ["KIANG_EVIDENCE"], "rig")
WORLDS = sorted(path.stem for path in _FOLDER.glob("worlds/*.toml"))


def running_rig(kind: str, *options: object) -> "closing[Rig]":
    return closing(Rig(_PYTHON, _FOLDER, kind, *options))


def world_file(world: str) -> dict[str, Any]:
    return tomllib.loads((_FOLDER / "worlds" / f"{world}.toml").read_text())


def record_reference(world: str, tub: Path, seconds: int) -> None:
    """A drive by the rig's own human-like driver."""
    options = [_FOLDER / "worlds" / f"{world}.toml", "--reference", "--record-tub", tub, "--seconds", str(seconds)]
    subprocess.run([_PYTHON, "-B", _FOLDER / "donkey_rig.py", *options], check=True, capture_output=True)
