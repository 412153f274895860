"""Arrays that may be larger than memory."""

import math
import tempfile
import weakref
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

MOST_IN_MEMORY = 64 * 2**20


def roomy_array(count: int, shape: tuple[int, ...], kind: DTypeLike, folder: Path) -> "np.ndarray | DiskArray":
    """For `count` items of this shape: in memory if they are few, and otherwise in a nameless file in `folder`."""
    fits = count * math.prod(shape) * np.dtype(kind).itemsize <= MOST_IN_MEMORY
    return np.empty((count, *shape), kind) if fits else DiskArray(shape, kind, folder)


class DiskArray:
    """It is read and not mapped: a mapping counts against limits on memory, and fetches far more than was wanted."""

    def __init__(self, shape: tuple[int, ...], kind: DTypeLike, folder: Path) -> None:
        self._shape, self._kind = shape, np.dtype(kind)
        self._item_bytes = math.prod(shape) * self._kind.itemsize
        self._file = tempfile.TemporaryFile(dir=folder, buffering=self._item_bytes)  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def __setitem__(self, numbers: slice, items: np.ndarray) -> None:
        self._file.seek(numbers.start * self._item_bytes)
        self._file.write(np.ascontiguousarray(items, self._kind).data)

    def __getitem__(self, numbers: np.ndarray) -> np.ndarray:
        content = bytearray()
        for start in (numbers.ravel() * self._item_bytes).tolist():
            self._file.seek(start)
            content += self._file.read(self._item_bytes)
        return np.frombuffer(content, self._kind).reshape(*numbers.shape, *self._shape)
