"""The drive that systemd keeps running on the car. It lends the hardware out, and then starts afresh."""

import os
import re
import secrets
import shutil
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from kiang.deployment.on_car.agent import RECORDINGS, is_empty_tub
from kiang.deployment.on_car.releases import Releases
from parts.actuator import loan
from parts.actuator.protocol import pack_config
from vehicle.errors import KiangError
from vehicle.files import write_file

if TYPE_CHECKING:
    from kiang.assembly import Drive

_FEEDING_SECONDS = 1.0
_STARTING_MICROSECONDS = 90_000_000
_WATCH_SECONDS = 0.05
_ADDRESS_SECONDS = 2.0


def run_service() -> None:
    home = loan.car_home()
    os.chdir(home)
    attendant = Attendant()
    with loan.held_by_service():
        loan.publish(armed=False, links=None)
        if not loan.is_wanted():
            try:
                _drive(home, attendant)
            except Exception as error:
                if not attendant.lent:
                    loan.publish(problem=str(error) if isinstance(error, KiangError | OSError) else repr(error))
                    raise
            if attendant.lent:
                _start_afresh()  # which frees the lock together with any device that a driver has kept open
            return
    loan.settings_in_use().unlink(missing_ok=True)  # the borrower may find another neutral
    while loan.is_wanted():
        attendant.feed_watchdog()
        time.sleep(loan.POLL_SECONDS)
    _start_afresh()


def _start_afresh() -> NoReturn:
    """The interpreter's path leads through `current`, so this runs the newest release on the newest car.toml."""
    _notify(f"WATCHDOG_USEC={_STARTING_MICROSECONDS}")
    os.execv(sys.executable, sys.orig_argv)


def _drive(home: Path, attendant: "Attendant") -> None:
    from kiang.driving import DriveOptions, run_drive
    from kiang.worlds import WorldRequest
    from vehicle.config import load_config
    from vehicle.safety import Mode

    config = load_config()
    write_file(loan.settings_in_use(), pack_config(config))
    releases = Releases(home)
    name = releases.history()[0]
    options = DriveOptions(
        pilot=releases.pilot(name, releases.read(name).pilot),
        record=_new_tub(Path(RECORDINGS)),
        mode=Mode.MANUAL,  # whoever arms a car that has just been switched on must not set it off
    )
    run_drive(options, WorldRequest(config=config), equip=attendant.join)


def _new_tub(folder: Path) -> Path:
    """A Pi's date repeats after a power cut, so the name alone would not be unique."""
    for unused in filter(is_empty_tub, folder.glob("????-??-??_??-??_????")):
        shutil.rmtree(unused)
    return folder / f"{time.strftime('%Y-%m-%d_%H-%M')}_{secrets.token_hex(2)}"


class Attendant:
    """A threaded part. The loop feeds systemd's watchdog through it, and its thread answers those who want the car."""

    def __init__(self) -> None:
        self.lent = False
        self._fed = -_FEEDING_SECONDS
        self._ended = threading.Event()
        self._watching = threading.Lock()

    def join(self, drive: "Drive") -> None:
        self._drive, self._page = drive, drive.phone_page
        drive.add(self, threaded=True)

    def feed_watchdog(self) -> None:
        if time.monotonic() - self._fed >= _FEEDING_SECONDS:
            self._fed = time.monotonic()
            _notify(f"READY=1\nWATCHDOG=1\nWATCHDOG_USEC={os.environ.get('WATCHDOG_USEC', 0)}")

    run_threaded = feed_watchdog

    def update(self) -> None:
        safety, published, links, looked = self._drive.controls.safety, None, None, -_ADDRESS_SECONDS
        with self._watching:
            while not self._ended.wait(_WATCH_SECONDS):
                if loan.is_wanted():
                    with safety.lock:
                        if not safety.armed:
                            safety.close("the car was lent", fault=False)
                            self.lent, self._drive.on = True, False
                if self._drive.ticks and time.monotonic() - looked > _ADDRESS_SECONDS:
                    links, looked = self._page.links if self._page else [], time.monotonic()
                if links is not None and published != (state := (safety.armed, links)):
                    published = state
                    loan.publish(armed=state[0], links=links, problem=None)

    def shutdown(self) -> None:
        self._ended.set()
        with self._watching:
            pass


def _notify(message: str) -> None:
    """sd_notify(3). It never waits, because the loop calls it."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, suppress(BlockingIOError):
            systemd.sendto(message.encode(), socket.MSG_DONTWAIT, re.sub("^@", "\0", address))
