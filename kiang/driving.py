"""One run of `kiang drive`: the world, the loop, and the signals that end it."""

import faulthandler
import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from kiang.agent_view import add_agent_view
from kiang.assembly import Drive, assemble
from kiang.drive_console import DriveConsole
from kiang.drive_operators import add_operators
from kiang.drive_pilots import offer_pilots
from kiang.drive_summary import summary
from kiang.link import add_link
from kiang.pilots import load_pilot
from kiang.signals import ended_by_signals
from kiang.worlds import WorldRequest, open_world
from parts.operators.controls import RecordWhen
from parts.safety_parts import TimedArming
from vehicle.config import CarConfig, load_config
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.safety import Mode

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
            add_operators(drive, options.listen, config, request.config_path.parent, console)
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
    offer_pilots(drive, options.pilot, config_path.parent)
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
