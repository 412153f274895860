"""The container of pilots and encoders: a zip of a versioned JSON manifest and ONNX graphs, with no pickles."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vehicle.errors import KiangError
from vehicle.files import replacing
from vehicle.settings import nearest_file

MAX_BYTES, MAX_MANIFEST_BYTES = 256 * 2**20, 32 * 2**20
VERSIONS = {"pilot": 1, "encoder": 1}
_MANIFEST = "manifest.json"


class Bundle(NamedTuple):
    kind: str
    manifest: dict[str, Any]
    graphs: Mapping[str, bytes]

    def write(self, path: Path) -> None:
        header = {"format": f"kiang-{self.kind}", "version": VERSIONS[self.kind]}
        members = {_MANIFEST: json.dumps(header | self.manifest, indent=2).encode()}
        members |= {name if name.endswith(".tflite") else f"{name}.onnx": graph for name, graph in self.graphs.items()}
        _check_size(path, sum(map(len, members.values())), len(members[_MANIFEST]))
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)


def read_bundle(path: Path, *kinds: str) -> Bundle:
    """Read a file of one of `kinds`, the first of which is what errors call it."""
    wanted = kinds[0]
    if not path.is_file():
        raise KiangError(f"there is no {wanted} file at {path}{nearest_file(path)}")
    try:
        graphs = _unzip(path)
        manifest = json.loads(graphs.pop(_MANIFEST))
        kind, version = manifest.pop("format").removeprefix("kiang-"), int(manifest.pop("version"))
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError, OverflowError) as error:
        raise KiangError(f"{path} is damaged, or is not a Kiang {wanted} file ({error}); copy it again") from error
    except (KeyError, AttributeError, TypeError) as error:
        raise KiangError(f"{path} is not a Kiang {wanted} file: it has no manifest of ours") from error
    if kind not in kinds:
        raise KiangError(f"{path} is a file of the kind '{kind}', and this needs the kind '{wanted}'")
    if version > VERSIONS[kind]:
        raise KiangError(
            f"{path} was made by a newer Kiang: its format is version {version}, and this Kiang reads up to "
            f"{VERSIONS[kind]}. Upgrade Kiang."
        )
    if not isinstance(manifest.get("made", {}), dict):
        raise KiangError(f"{path} is damaged: its record of how it was made is not a table")
    return Bundle(kind, manifest, graphs)


def _unzip(path: Path) -> dict[str, bytes]:
    """The manifest and the graphs. No member is unpacked further than the size that it states."""
    _check_size(path, path.stat().st_size, 0)
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        _check_size(path, sum(member.file_size for member in members), archive.getinfo(_MANIFEST).file_size)
        contents = {}
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # others ignore that size
                raise KiangError(f"{path} was zipped with a method other than deflate; use the file that Kiang wrote")
            if member.filename == _MANIFEST or member.filename.endswith((".onnx", ".tflite")):
                with archive.open(member) as file:
                    contents[member.filename.removesuffix(".onnx")] = file.read(member.file_size)
        return contents


def _check_size(path: Path, total: int, manifest: int) -> None:
    if total > MAX_BYTES:
        raise KiangError(f"{path} holds more than {MAX_BYTES >> 20} MB, the limit for a pilot or an encoder")
    if manifest > MAX_MANIFEST_BYTES:
        raise KiangError(f"the manifest of {path} is over {MAX_MANIFEST_BYTES >> 20} MB, which is the limit")
