"""One run of `kiang drive`: the world, the loop, its operators, and the signals that end it."""

import errno
import faulthandler
import functools
import gc
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from kiang.agent_view import add_agent_view
from kiang.assembly import Drive, assemble
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.drive_console import DriveConsole, summary
from kiang.link import add_link
from kiang.pilots import load_pilot, needs_a_simulator, pilot_path
from kiang.registry import shipped_pilots
from kiang.signals import ended_by_signals
from kiang.worlds import WorldRequest, open_world
from parts import channels
from parts.lane_overlay import LaneOverlay
from parts.operators import keyboard
from parts.operators.controls import RecordWhen
from parts.operators.terminal import Terminal
from parts.safety_parts import TimedArming
from vehicle.config import CarConfig, load_config
from vehicle.driving_config import split_address
from vehicle.errors import KiangError
from vehicle.pilot import Pilot, StoredPilot
from vehicle.safety import Mode

if TYPE_CHECKING:
    from parts.operators.phone import PhonePage

PILOT_FOLDERS = ("pilots", "current/pilots")
"""Beside car.toml: the user's own, and the deployed release's. The phone page offers the pilots in them."""
_FEEDS = {"camera": channels.OVERLAID, "agent's view": channels.DECODED}
_CLOSING_SECONDS = 20.0
_SWITCH_INTERVAL = 0.001  # how long a busy thread may keep the loop waiting; Python's own is 5 ms


@dataclass(frozen=True)
class DriveOptions:
    world: str = "car"
    pilot: str | None = None
    seconds: float | None = None
    record: Path | None = None
    record_when: RecordWhen = "throttle"
    arm: bool = False
    listen: tuple[str, int] | None = None
    mode: Mode | None = None
    throttle_cap: float | None = None
    save_unfamiliar: Path | None = None


def run_drive(
    options: DriveOptions,
    request: WorldRequest,
    pilot: Pilot | None = None,
    equip: Callable[[Drive], None] = lambda drive: None,
) -> dict[str, Any]:
    """Drive until stopped, and return the summary. A fault raises KiangError, after the car has been stopped.

    `pilot` drives in place of the one that the options name, and `equip` adds parts before the start.
    """
    config = request.config or load_config()
    teachable = not (options.arm or pilot)  # a laptop's pilot must not take over a timed run, or a measurement
    pilot = pilot or (load_pilot(options.pilot) if options.pilot else None)
    request = replace(request, config=config, pilot_view=pilot.view if pilot else None)
    with (
        ExitStack() as last,
        ended_by_signals() as on_signal,
        DriveConsole() as console,
        open_world(options.world, request) as world,
    ):
        unattended = options.seconds and pilot and options.mode in (None, Mode.PILOT) and not options.listen
        flat_out = bool(world.info.waits and unattended)
        if options.arm and world.info.physical:
            config.need_calibration()
        drive = assemble(
            world,
            pilot,
            config=config,
            home=request.config_path.parent,
            record=options.record,
            record_when=options.record_when,
            paced=not flat_out,
            tell=console.tell,
        )
        on_signal.append(functools.partial(_end, drive))
        last.callback(faulthandler.cancel_dump_traceback_later)
        _set_controls(drive, options, config, request.config_path)
        view = add_agent_view(drive, options.save_unfamiliar) if options.save_unfamiliar or not flat_out else None
        if not flat_out:
            _add_operators(drive, options, config, request.config_path.parent, console)
            if teachable:
                add_link(drive, config, request.config_path.parent)
        if world.info.physical and options.arm:
            drive.add(TimedArming(drive.controls.safety, pilot))
        equip(drive)
        console.tell("Ready: disarmed" if world.info.physical else f"Driving in {world.info.name}")
        console.status = drive.controls.status
        with suppress(KeyboardInterrupt), prompt_loop():
            drive.start(options.seconds)
        if view and (advice := view.advice()):
            console.tell(advice)
    if (stop := drive.controls.safety.stopped) and stop.fault:
        raise KiangError(f"the car stopped itself: {stop.reason}")
    return summary(drive)


def _end(drive: Drive) -> None:
    """If closing then hangs, say where and exit. The actuator process writes neutral when this one goes."""
    drive.on = False
    faulthandler.dump_traceback_later(_CLOSING_SECONDS, exit=True, file=2)


def _set_controls(drive: Drive, options: DriveOptions, config: CarConfig, config_path: Path) -> None:
    controls = drive.controls
    controls.pilot_choices, controls.pilot_name = _pilot_choices(
        options.pilot, config_path.parent, controls.world.physical
    )
    controls.save_pilot = functools.partial(_save_pilot, drive, config_path.parent / PILOT_FOLDERS[0])
    if options.mode:
        controls.safety.set_mode(options.mode)
    if options.throttle_cap is not None:
        controls.safety.set_throttle_cap(options.throttle_cap)
    if controls.wheels:
        controls.save_trim = functools.partial(_save_trim, config_path)
        if not config.calibrated:
            controls.warn("calibration", "the throttle stays off until you run `kiang calibrate throttle`")


def _save_trim(config_path: Path, trim: float) -> None:
    from vehicle.config_file import save_trim

    save_trim(config_path, trim)


def _save_pilot(drive: Drive, folder: Path, pilot: Pilot) -> None:
    """Under a new name, so that no earlier tuning is lost."""
    assert isinstance(pilot, StoredPilot)
    paths = (folder / f"{pilot.kind}-{number}.pilot" for number in itertools.count(1))
    path, controls = next(path for path in paths if not path.exists()), drive.controls
    pilot.save(path)
    controls.pilot_choices = {**controls.pilot_choices, path.stem: functools.partial(load_pilot, path)}
    controls.notices.tell(f"Saved {folder.name}/{path.name}")


def _pilot_choices(given: str | None, home: Path, physical: bool) -> tuple[dict[str, Callable[[], Pilot]], str | None]:
    """The pilots on offer, and the name under which the given one is among them."""
    sources: dict[str, str | Path] = {
        **{name: path for name, path in shipped_pilots().items() if not (physical and needs_a_simulator(path))},
        **{path.stem: path for folder in PILOT_FOLDERS for path in sorted((home / folder).glob("*.pilot"))},
    }
    name = Path(given).stem if given else None
    if given and name:
        if name in sources and Path(sources[name]).resolve() != pilot_path(given).resolve():
            name = given
        sources[name] = given
    return {label: functools.partial(load_pilot, source) for label, source in sources.items()}, name


def _add_operators(drive: Drive, options: DriveOptions, config: CarConfig, home: Path, console: DriveConsole) -> None:
    """Each is imported only if it is used: the web server takes a while, and joysticks are Linux's."""
    controls = drive.controls
    if config.phone.enabled or options.listen:
        deployed = controls.world.physical and (home / ACCESS_FILE).exists()
        key = Access.load(home).phone_key if deployed else None  # so that the phone's bookmark opens every drive
        console.show_links(add_phone_page(drive, options.listen, config, key).links)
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


@contextmanager
def prompt_loop() -> Iterator[None]:
    """Keep other threads, and the garbage collector's walk over everything imported, from delaying a command."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_INTERVAL)
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
        sys.setswitchinterval(interval)
