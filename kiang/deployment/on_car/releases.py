"""The releases on a car. Each is a small environment that points into a store of unpacked zips, named by their hashes.

Nothing in use is ever changed. The one step that matters replaces the link `current`, so an interruption at any point
leaves a whole release.
"""

import hashlib
import io
import json
import os
import re
import shutil
import venv
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO, Any, Self

from parts.recordings.staging import new_folder
from vehicle.errors import KiangError
from vehicle.files import sync_folder, write_file

CURRENT = "current"
KEPT_RELEASES = 3
_VERSION = 1
_SPARE_BYTES = 100_000_000
_PARALLEL_SYNCS = 8
_WHEEL_LIBRARY = re.compile(r"^[^/]+\.data/(purelib|platlib)/(?=.)")


@dataclass(frozen=True)
class Release:
    python: str
    extras: list[str]
    wheels: dict[str, str]
    """The hash of each wheel, by its pin. These, the code and each pilot are parcels in the store."""
    code: str
    pilots: dict[str, str]
    pilot: str
    """The one that the car starts with: among `pilots`, or else built in."""
    previous: str | None = field(default=None, compare=False)
    version: int = _VERSION

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        if values["version"] > _VERSION:
            raise KiangError("the car's release was made by a newer Kiang; upgrade Kiang on this computer")
        return cls(**values)

    @property
    def parcels(self) -> set[str]:
        return {*self.wheels.values(), self.code, *self.pilots.values()}


def digest_of(parcel: IO[bytes]) -> str:
    assert isinstance(parcel, io.BufferedIOBase)
    parcel.seek(0)
    return hashlib.file_digest(parcel, "sha256").hexdigest()[:32]


class Releases:
    def __init__(self, home: Path) -> None:
        self._link, self._folder = home / CURRENT, home / "releases"
        self.store = self._folder / "store"

    @property
    def current(self) -> str | None:
        return self._link.readlink().name if self._link.is_symlink() else None

    def read(self, name: str) -> Release:
        return Release.parse(json.loads((self._folder / name / "release.json").read_text(encoding="utf-8")))

    def python(self, name: str) -> Path:
        return self._folder / name / "bin" / "python"

    def pilot(self, name: str, pilot: str) -> str:
        """What `load_pilot` takes for one of a release's pilots."""
        return str(self._folder / name / "pilots" / f"{pilot}.pilot") if pilot in self.read(name).pilots else pilot

    def history(self) -> list[str]:
        """The current release, then each that a rollback would return to."""
        names, name = [], self.current
        while name and (self._folder / name / "release.json").exists():
            names.append(name)
            name = self.read(name).previous
        return names

    def stored(self) -> list[str]:
        return [path.name for path in self.store.glob("[!.]*")]

    def unpack(self, digest: str, parcel: IO[bytes]) -> None:
        if digest_of(parcel) != digest:
            raise KiangError("a file was damaged on its way to the car; try again")
        if digest in self.stored():
            return
        with zipfile.ZipFile(parcel) as archive, new_folder(self.store / digest) as folder:
            if shutil.disk_usage(folder).free < sum(member.file_size for member in archive.infolist()) + _SPARE_BYTES:
                raise KiangError("the car's card is full; fetch its recordings with `kiang pull`, then delete them")
            for member in archive.infolist():
                member.filename = _WHEEL_LIBRARY.sub("", member.filename)
                archive.extract(member, folder)
            _sync_tree(folder)

    def build(self, release: Release) -> str:
        """Returns its name. It sees apt's packages too, behind its own."""
        if release.parcels - set(self.stored()):
            raise KiangError("another deploy ran at the same time; try again")
        name = str(max(map(int, self._names()), default=0) + 1)
        folder = self._folder / name
        venv.create(folder, system_site_packages=True, symlinks=True)
        paths = "".join(f"{self.store / digest}\n" for digest in (release.code, *release.wheels.values()))
        (next(folder.glob("lib/python*/site-packages")) / "kiang.pth").write_text(paths, encoding="utf-8")
        (folder / "pilots").mkdir()
        for pilot, digest in release.pilots.items():
            (folder / "pilots" / f"{pilot}.pilot").symlink_to(self.store / digest / "pilot")
        write_file(folder / "release.json", json.dumps(asdict(release) | {"previous": self.current}, indent=2))
        _sync_tree(folder)
        sync_folder(self._folder)
        return name

    def switch(self, name: str) -> None:
        temporary = self._link.with_name(f".{CURRENT}.tmp")
        temporary.unlink(missing_ok=True)
        temporary.symlink_to(Path(self._folder.name, name))
        temporary.replace(self._link)
        sync_folder(self._link.parent)

    def prune(self) -> None:
        """Remove old releases, and whatever interrupted deploys have left."""
        kept = self.history()[:KEPT_RELEASES]
        parcels = {digest for name in kept for digest in self.read(name).parcels}
        unwanted = [self._folder / name for name in self._names() if name not in kept]
        for path in (*unwanted, *(path for path in self.store.iterdir() if path.name not in parcels)):
            shutil.rmtree(self._folder / ".trash", ignore_errors=True)
            path.rename(self._folder / ".trash")  # so that nothing half deleted can pass for whole
        shutil.rmtree(self._folder / ".trash", ignore_errors=True)

    def _names(self) -> list[str]:
        return [path.name for path in self._folder.iterdir() if path.name.isdecimal()]


def _sync_tree(folder: Path) -> None:
    """A car's power is cut without warning. Syncs that wait together share a commit of the journal."""

    def sync(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

    with ThreadPoolExecutor(_PARALLEL_SYNCS) as pool:
        list(pool.map(sync, [folder, *(path for path in folder.rglob("*") if not path.is_symlink())]))
