"""The container of pilots and encoders: a zip of a versioned JSON manifest and ONNX graphs, with no pickles."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from vehicle.errors import KiangError
from vehicle.files import replacing

MAX_BYTES = 256 * 2**20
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
        with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
            for name, content in members.items():
                archive.writestr(zipfile.ZipInfo(name), content)


def read_bundle(path: Path, *kinds: str) -> Bundle:
    """Read a file of one of `kinds`, the first of which is what errors call it."""
    if not path.is_file():
        raise KiangError(f"there is no {kinds[0]} file at {path}")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
                raise KiangError(f"{path} holds more than {MAX_BYTES >> 20} MB, the limit for a {kinds[0]} file")
            manifest = json.loads(archive.read(_MANIFEST))
            names = [name for name in archive.namelist() if name.endswith((".onnx", ".tflite"))]
            graphs = {name.removesuffix(".onnx"): archive.read(name) for name in names}
        kind, version = manifest.pop("format").removeprefix("kiang-"), int(manifest.pop("version"))
    except PermissionError:
        raise
    except (zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError) as error:
        raise KiangError(f"{path} is damaged, or is not a Kiang {kinds[0]} file ({error}); copy it again") from error
    except (KeyError, AttributeError, TypeError) as error:
        raise KiangError(f"{path} is not a Kiang {kinds[0]} file: it has no manifest of ours") from error
    if kind not in kinds:
        raise KiangError(f"{path} is a file of the kind '{kind}', and this needs a {kinds[0]} file")
    if version > VERSIONS[kind]:
        raise KiangError(
            f"{path} was made by a newer Kiang: its format is version {version}, and this Kiang reads up to "
            f"{VERSIONS[kind]}. Upgrade Kiang."
        )
    return Bundle(kind, manifest, graphs)
