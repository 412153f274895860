"""Checks on the files that a command is asked to write, made before the work rather than after it."""

from collections.abc import Sequence
from pathlib import Path

from vehicle.errors import KiangError

PLOTS, VIDEOS = (".png", ".svg", ".pdf"), (".webm",)


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    if path.is_dir():
        raise KiangError(f"{path} is a folder; name the file to write")
    if path.suffix.lower() not in suffixes:
        raise KiangError(f"cannot write {path.name}; end its name with {' or '.join(suffixes)}")
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise KiangError(f"{path} is one of this command's inputs, and would be lost; name another file to write")
    path.parent.mkdir(parents=True, exist_ok=True)
