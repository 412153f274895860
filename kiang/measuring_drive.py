"""The guided drive of `kiang calibrate dynamics`. It is an ordinary drive, so every safety rule holds."""

from dataclasses import replace

from calibration.drive_log import DriveLog
from calibration.guided_drive import Logbook, Prober
from kiang.assembly import Drive
from kiang.console import say
from kiang.driving import DriveOptions, run_drive
from kiang.pilots import load_pilot
from kiang.worlds import WorldRequest, world_kind
from parts import channels
from vehicle.errors import KiangError
from vehicle.safety import Mode
from vehicle.world import WorldInfo

_PATIENCE = 3  # a simulated car that will not move is given this many times as long
_BY_PILOT = (
    "Put the car on its track and arm it. It will weave along the lane for {seconds:g} s, changing speed, "
    "and then stop. Be ready to stop it yourself."
)
_BY_HAND = (
    "Drive forwards for {seconds:g} s. Flick the steering left and right all the time, "
    "and hold a low, a middling and a high throttle in turn, for a second or two each."
)


def guided_drive(options: DriveOptions, request: WorldRequest, seconds: float) -> tuple[DriveLog, WorldInfo]:
    """It ends after `seconds` of driving. Without a pilot, telemetry steers if there is any, and else `pretrained`."""
    name = None if options.mode is Mode.MANUAL else options.pilot or "pretrained"
    prober = Prober(load_pilot(name), prefer_telemetry=not options.pilot) if name else None
    drives: list[Drive] = []
    logbook = Logbook(seconds, done=lambda: setattr(drives[0], "on", False))

    def equip(drive: Drive) -> None:
        drives.append(drive)
        controls = drive.controls
        if controls.world.physical and request.config:
            request.config.need_calibration()
        if prober:
            prober.throttle_cap = lambda: controls.safety.throttle_cap
        if controls.world.physical or not prober:
            controls.notices.tell((_BY_PILOT if prober else _BY_HAND).format(seconds=seconds))
        controls.save_trim = None  # the measurement holds for the trim that is in the file
        if wheels := controls.wheels:
            trim = wheels.steering_trim
            logbook.extra_trim = lambda: wheels.steering_trim - trim
        drive.add(logbook, [channels.OBSERVATION, channels.STEERING, channels.THROTTLE])

    attended = not prober or world_kind(options.world).physical
    options = replace(options, pilot=name, seconds=None if attended else _PATIENCE * seconds)
    try:
        run_drive(options, request, prober, equip)
    except KiangError as error:
        if not logbook.full:  # a stop in its last moments must not cost the whole drive
            raise
        say(f"Warning: {error}")
    return logbook.log(), drives[0].controls.world
