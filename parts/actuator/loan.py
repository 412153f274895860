"""Borrowing the car from the service that `kiang deploy` installs. It uses the standard library alone.

Two file locks say who has the car, so a crash on either side frees it. A borrower takes `wanted` and waits until `held`
is free. The service takes `held` and then looks at `wanted`, so at least one of them sees the other.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from vehicle.errors import KiangError
from vehicle.files import write_file

POLL_SECONDS = 0.02
_LOCK_PATIENCE = 0.5  # for the actuator process of a drive that has just been killed to finish
_HANDOVER_SECONDS = 45.0  # a service that is starting answers only once its camera has

_kept: list[int] = []
"""The lock that makes the car this process's own, until it ends."""


class CarInUse(KiangError):
    pass


class ServiceStatus(NamedTuple):
    running: bool = False
    """Whether the service has the hardware."""
    armed: bool = False
    links: list[str] | None = None
    """The phone page's, once the loop is turning."""
    problem: str | None = None
    """Why it last failed, unless it has been ready since."""

    @property
    def ready(self) -> bool:
        return self.running and self.links is not None


def car_home() -> Path:
    """The folder that holds a deployed car's car.toml, recordings and releases."""
    return Path.home() / "kiang"


def settings_in_use() -> Path:
    """Those of the service's drive train. By the time that it stops, car.toml may be half edited."""
    return _folder() / "drive-train.json"


def make_room() -> None:
    """Until this has been called there is no service, and nothing to borrow."""
    _folder().mkdir(0o700, parents=True, exist_ok=True)


def lock_file(path: Path) -> int:
    """A descriptor that holds the lock until every process that has it closes it or dies."""
    import fcntl

    descriptor = os.open(path, os.O_RDONLY)
    give_up = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < give_up:
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return descriptor
        time.sleep(POLL_SECONDS)
    os.close(descriptor)
    raise CarInUse("the car is already in use by another `kiang drive` or `kiang calibrate`; stop that one first")


def borrow_car() -> None:
    """Have the service, if there is one, keep off the hardware until this process ends."""
    if not _kept and _folder().is_dir():
        _kept.append(_borrow())


@contextmanager
def borrowed() -> Iterator[None]:
    descriptor = _borrow()
    try:
        yield
    finally:
        os.close(descriptor)


@contextmanager
def held_by_service() -> Iterator[None]:
    _kept.append(_take("held"))
    try:
        yield
    finally:
        os.close(_kept.pop())


def is_wanted() -> bool:
    return _is_taken("wanted")


def refuse_if_armed() -> None:
    if (status := service_status()).running and status.armed:
        raise CarInUse("the car is armed, so it was left alone; stop it, and try again")


def service_status() -> ServiceStatus:
    try:
        published = ServiceStatus(**json.loads((_folder() / "status.json").read_text(encoding="utf-8")))
    except FileNotFoundError:
        published = ServiceStatus()
    return published._replace(running=_is_taken("held"))


def publish(**changes: Any) -> None:
    write_file(_folder() / "status.json", json.dumps(service_status()._asdict() | changes))


def _folder() -> Path:
    return car_home() / ".service"


def _take(name: str) -> int:
    (_folder() / name).touch()
    return lock_file(_folder() / name)


def _is_taken(name: str) -> bool:
    """Those who only look share the lock, so that they do not take each other for its holder."""
    import fcntl

    try:
        with (_folder() / name).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, FileNotFoundError) as error:
        return isinstance(error, BlockingIOError)
    return False


def _borrow() -> int:
    descriptor, give_up = _take("wanted"), time.monotonic() + _HANDOVER_SECONDS
    try:
        while _is_taken("held"):
            refuse_if_armed()
            if time.monotonic() > give_up:
                raise CarInUse("the service does not let go of the car; run `sudo systemctl restart kiang`")
            time.sleep(POLL_SECONDS)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor
