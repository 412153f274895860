"""One program at a time may drive the car."""

import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from vehicle.errors import KiangError

_HEADER_BUS = Path("/dev/i2c-1")
_PATIENCE = 0.5  # for the actuator process of a drive that has just been killed to finish


class CarInUse(KiangError):
    pass


def claim_car() -> int:
    """A file descriptor that holds the claim until every process that has it closes it or dies."""
    if os.name != "posix":
        raise KiangError("the physical car needs Linux; to drive here, use --world sim")
    import fcntl

    path = _HEADER_BUS  # the same file for every user and service, whatever their temporary folders
    if not os.access(path, os.R_OK):
        path = Path(tempfile.gettempdir(), "kiang-car.lock")
        with suppress(FileExistsError):
            path.touch(exist_ok=False)
    descriptor = os.open(path, os.O_RDONLY)
    give_up = time.monotonic() + _PATIENCE
    while time.monotonic() < give_up:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(0.02)
    os.close(descriptor)
    raise CarInUse("the car is already in use by another `kiang drive` or `kiang calibrate`; stop that one first")
