"""One program at a time may drive the car."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from parts.actuator.loan import borrow_car, lock_file
from vehicle.errors import KiangError

_HEADER_BUS = Path("/dev/i2c-1")


def claim_car() -> int:
    """A file descriptor that holds the claim until every process that has it closes it or dies."""
    if os.name != "posix":
        raise KiangError("the physical car needs Linux; to drive here, use --world sim")
    borrow_car()
    path = _HEADER_BUS  # the same file for every user and service, whatever their temporary folders
    if not os.access(path, os.R_OK):
        path = Path(tempfile.gettempdir(), "kiang-car.lock")
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
    return lock_file(path)
