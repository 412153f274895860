"""Giving a drive its operators: the phone page, a gamepad, a radio and the keyboard."""

import errno
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from kiang.assembly import Drive
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.drive_console import DriveConsole
from parts import channels
from parts.lane_overlay import LaneOverlay
from parts.operators import keyboard
from parts.operators.terminal import Terminal
from vehicle.config import CarConfig
from vehicle.driving_config import split_address
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from parts.operators.phone import PhonePage

_FEEDS = {"camera": channels.OVERLAID, "agent's view": channels.DECODED}


def add_operators(
    drive: Drive, listen: tuple[str, int] | None, config: CarConfig, home: Path, console: DriveConsole
) -> None:
    """Each is imported only if it is used: the web server takes a while, and joysticks are Linux's."""
    controls = drive.controls
    if config.phone.enabled or listen:
        deployed = controls.world.physical and (home / ACCESS_FILE).exists()
        key = Access.load(home).phone_key if deployed else None  # so that the phone's bookmark opens every drive
        console.show_links(add_phone_page(drive, listen, config, key).links)
    if config.gamepad.enabled and sys.platform == "linux":
        from parts.operators.gamepad import Gamepad

        drive.add(Gamepad(controls, config.gamepad), threaded=True)
    if config.radio.receiver != "none" and controls.world.physical:
        from parts.operators import radio

        drive.add(radio.Radio(controls, config.radio), threaded=True)
        console.tell(radio.HELP)
    if sys.stdin and sys.stdin.isatty():
        drive.add(keyboard.Keyboard(controls, Terminal()), threaded=True)
        console.tell(keyboard.HELP)


def add_phone_page(
    drive: Drive, listen: tuple[str, int] | None, config: CarConfig, key: str | None = None
) -> "PhonePage":
    """It shows the camera beside the agent's view, which must have been added already."""
    page = drive.phone_page = _phone_page(drive, listen, config, key)
    painter = LaneOverlay(drive.controls.seat, drive.controls.world.camera)
    seen = [channels.IMAGE, channels.PERCEPT, channels.ROAD]
    drive.add(painter, seen, [channels.OVERLAID], run_condition=channels.WATCHED)
    drive.add(page, list(_FEEDS.values()), [channels.WATCHED], threaded=True)
    return page


def _phone_page(drive: Drive, listen: tuple[str, int] | None, config: CarConfig, key: str | None) -> "PhonePage":
    from parts.operators.phone import PhonePage

    host, port = listen or split_address(config.phone.listen)
    simulated_default = not listen and not drive.controls.world.physical
    try:
        return PhonePage(drive.controls, "127.0.0.1" if simulated_default else host, port, list(_FEEDS), key)
    except OSError as error:
        if simulated_default:  # several simulators may run at once
            return PhonePage(drive.controls, "127.0.0.1", 0, list(_FEEDS))
        cause = "another program has that port" if error.errno == errno.EADDRINUSE else error.strerror
        raise KiangError(f"the phone page cannot listen on {host}:{port}: {cause}; choose with --listen") from error
