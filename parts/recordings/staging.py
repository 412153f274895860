"""Building a folder so that it appears whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vehicle.files import sync_folder


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder, which takes the unused name `path` when the block ends cleanly."""
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    shutil.rmtree(temporary, ignore_errors=True)
    temporary.mkdir(parents=True)
    try:
        yield temporary
        temporary.rename(path)
        for parent in path.absolute().parents:  # they may be new too
            if os.access(parent, os.W_OK):
                sync_folder(parent)
    finally:
        shutil.rmtree(temporary, ignore_errors=True)
