"""Checks on the files that a command is asked to write, made before the work rather than after it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from kiang.pilots import FOREIGN_FORMATS
from vehicle.bundle import read_bundle
from vehicle.errors import KiangError

PLOTS, VIDEOS = (".png", ".svg", ".pdf"), (".webm",)


def check_output(path: Path, suffixes: Sequence[str], inputs: Sequence[Path] = ()) -> None:
    if path.suffix.lower() not in suffixes and not path.is_dir():
        raise KiangError(f"cannot write {path.name}; end its name with {' or '.join(suffixes)}")
    check_writable(path)
    if path.exists() and any(given.exists() and path.samefile(given) for given in inputs):
        raise KiangError(f"{path} is one of this command's inputs, and would be lost; name another file to write")


def check_trained_output(path: Path, kind: str) -> None:
    """A pilot or an encoder may have any name that it can be loaded by, and replaces only one of its own kind."""
    if path.suffix.lower() in FOREIGN_FORMATS:
        raise KiangError(f"Kiang does not write {path.suffix} files; use --out {path.with_suffix(f'.{kind}')}")
    check_writable(path)
    if path.exists() and path.suffix != f".{kind}":
        try:
            read_bundle(path, kind)
        except KiangError:
            raise KiangError(f"--out {path} is no {kind} file, and would be lost; choose another name") from None


def check_writable(path: Path) -> None:
    """Makes its folder, and tries a file there."""
    try:
        str(path).encode()
        if path.is_dir():
            raise KiangError(f"{path} is a folder; name the file to write")
        if blocking := next((parent for parent in path.parents if parent.is_file()), None):
            raise KiangError(f"cannot write {path}, because {blocking} is a file and not a folder")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.trial").close()
    except OSError as error:
        raise KiangError(f"cannot write {path}: {error.strerror}") from None
    except UnicodeEncodeError:
        raise KiangError(f"cannot write {str(path)!a}, whose name is not UTF-8; choose another") from None
