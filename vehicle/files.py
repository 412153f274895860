"""Writing a file so that an interruption leaves the earlier one whole."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def at_home(name: str | Path) -> Path:
    """With a leading `~` expanded. pathlib's own method raises on a name such as ~draft.csv."""
    return Path(os.path.expanduser(name))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same suffix. When the block ends cleanly it is synced and renamed to `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.stem}.{os.getpid()}.tmp{path.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
        sync_folder(path.parent)
    finally:
        temporary.unlink(missing_ok=True)


def final_name(name: str) -> str:
    """For an error about a temporary file or folder: the name that it was to take."""
    return re.sub(rf"\.([^/\\]+)\.{os.getpid()}\.tmp", r"\1", name)


def write_file(path: Path, content: str | bytes, mode: int = 0o666) -> None:
    """Whole or not at all, with text as UTF-8. The file has `mode` before it has any content."""
    with replacing(path) as temporary:
        temporary.touch(mode)
        if isinstance(content, str):
            temporary.write_text(content, encoding="utf-8")
        else:
            temporary.write_bytes(content)


def sync_folder(folder: Path) -> None:
    """Make the names in `folder` survive a power cut. Windows cannot open a folder, and journals them itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
