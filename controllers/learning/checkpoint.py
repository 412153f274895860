"""A training run, saved so that it can go on: arrays and a JSON header in one .npz, with no pickles."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from controllers.learning.learner import State
from vehicle.errors import KiangError
from vehicle.files import replacing

VERSION = 1


class Checkpoint(NamedTuple):
    header: dict[str, Any]
    state: State

    def write(self, path: Path) -> None:
        arrays: dict[str, Any] = {"header": np.array(json.dumps({"version": VERSION} | self.header)), **self.state}
        with replacing(path) as temporary:
            np.savez(temporary, **arrays)


def read_checkpoint(path: Path) -> Checkpoint | None:
    if not path.exists():
        return None
    try:
        with np.load(path) as archive:
            state = dict(archive)
        header = json.loads(str(state.pop("header")))
    except (zipfile.BadZipFile, EOFError, KeyError, ValueError) as error:
        raise KiangError(f"the checkpoint {path} is damaged ({error}); add --fresh to start again") from error
    if header["version"] > VERSION:
        raise KiangError(f"the checkpoint {path} was made by a newer Kiang; upgrade, or add --fresh to start again")
    return Checkpoint(header, state)
