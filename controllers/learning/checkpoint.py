"""A training run, saved so that it can go on."""

import zipfile
from pathlib import Path

from controllers.learning.messages import Message
from vehicle.errors import KiangError
from vehicle.files import replacing
from vehicle.run_folder import run_folder

VERSION = 1


def checkpoint_path(out: Path) -> Path:
    return run_folder(out) / "checkpoint.npz"


def write_checkpoint(out: Path, checkpoint: Message) -> None:
    with replacing(checkpoint_path(out)) as temporary, temporary.open("wb") as file:
        checkpoint._replace(header={"version": VERSION} | checkpoint.header).write(file)


def read_checkpoint(out: Path) -> Message | None:
    """Of the run that makes `out`."""
    if not (path := checkpoint_path(out)).exists():
        return None
    try:
        with path.open("rb") as file:
            checkpoint = Message.read(file)
        version = checkpoint.header["version"]
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise KiangError(f"the checkpoint {path} is damaged; add --fresh to start again") from error
    if version > VERSION:
        raise KiangError(f"the checkpoint {path} was made by a newer Kiang; upgrade, or add --fresh to start again")
    return checkpoint
