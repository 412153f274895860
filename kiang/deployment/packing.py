"""Zips of this Kiang's own files. They are the same for a checkout and an installed wheel, and on any computer."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import kiang

_ROOT = Path(kiang.__file__).parents[1]
_PACKAGES = ("kiang", "calibration", "sim_bridge", "parts", "controllers", "srl", "vehicle")
_INSTALLER_HELPERS = ("parts/actuator/loan.py", "parts/recordings/staging.py", "vehicle/errors.py", "vehicle/files.py")


def zipped(members: Mapping[str, bytes]) -> bytes:
    """The same members always give the same bytes."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(members):
            entry = zipfile.ZipInfo(name)
            entry.create_system = 3
            archive.writestr(entry, members[name])
    return buffer.getvalue()


def code_zip() -> bytes:
    return zipped({name: content for package in _PACKAGES for name, content in _files_in(package).items()})


def installer_zip() -> bytes:
    """What a stock system runs: over ssh, or as a program at first boot."""
    members = _files_in("kiang/deployment/on_car") | {name: (_ROOT / name).read_bytes() for name in _INSTALLER_HELPERS}
    packages = {f"{folder}/__init__.py": b"" for name in members for folder in PurePosixPath(name).parents[:-1]}
    program = b"from kiang.deployment.on_car.first_boot import main\n\nmain()\n"
    return zipped(packages | members | {"__main__.py": program})


def _files_in(folder: str) -> dict[str, bytes]:
    paths = (path.relative_to(_ROOT) for path in (_ROOT / folder).rglob("*") if path.is_file())
    wanted = (path for path in paths if not any(part.startswith((".", "__pycache__")) for part in path.parts))
    return {path.as_posix(): (_ROOT / path).read_bytes() for path in wanted}
