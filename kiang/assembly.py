"""Puts the vehicle loop together for a world and a pilot."""

from collections.abc import Callable, Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from kiang.registry import PARTS
from parts import channels
from parts.donkey_sensors import sensor_part
from parts.operators.controls import Controls, Notices, Readout, RecordWhen
from parts.pilot_parts import Encoder, PilotSeat, Policy
from parts.recordings.recorder import Recorder
from parts.safety_parts import Supervisor, Watchdog
from parts.scoreboard import Scoreboard
from parts.stop_log import StopLog
from parts.world_ends import Marshal, WorldActuator, WorldCamera
from vehicle.driving_config import DrivingConfig
from vehicle.errors import KiangError
from vehicle.loop import TIME_SUFFIX, Vehicle
from vehicle.pilot import Pilot
from vehicle.safety import Safety
from vehicle.world import World

if TYPE_CHECKING:
    from parts.operators.phone import PhonePage

_CAPTURE_TIME = channels.OBSERVATION + TIME_SUFFIX
_APPLIED = [channels.STEERING, channels.THROTTLE]
_PILOTED = [channels.PILOT_STEERING, channels.PILOT_THROTTLE]
_MANUAL = [channels.MODE, channels.USER_STEERING, channels.USER_THROTTLE]
MOMENT = [channels.IMAGE, _CAPTURE_TIME, *_MANUAL, *_PILOTED, *_APPLIED]
_OWN_CHANNELS = [value for name, value in vars(channels).items() if name.isupper()]


class Drive(Vehicle):
    """A vehicle loop, with the controls through which people and added parts watch, steer and stop it."""

    def __init__(self, world: World, controls: Controls) -> None:
        super().__init__(world.now)
        self.controls = controls
        self.phone_page: PhonePage | None = None
        self.channels.update(dict.fromkeys(_APPLIED, 0.0) | {channels.WATCHED: False})


def assemble(
    world: World,
    pilot: Pilot | None = None,
    *,
    config: DrivingConfig | None = None,
    home: Path = Path(),
    record: Path | None = None,
    record_when: RecordWhen = "throttle",
    paced: bool = False,
    put_back: bool = True,
    tell: Callable[[str], None] | None = None,
) -> Drive:
    """The loop, not yet started, on the world's clock. It has no operators, so it opens no socket or terminal.

    `home` is the folder of car.toml. `paced` holds a world that waits to the wall clock. `put_back` resets a car that
    has crashed. `tell` gets every message for the driver, on any thread, and must not block.
    """
    config, info, notices = config or DrivingConfig(), world.info, Notices(tell)
    wheels = world.drive_train
    cap = config.safety.throttle_cap if info.physical else 1.0
    safety = Safety(
        physical=info.physical, has_pilot=pilot is not None, throttle_cap=cap, tell=notices.tell, wheels=wheels
    )
    controls = Controls(info, safety, PilotSeat(pilot), Scoreboard(notices.tell), notices, wheels, record_when)
    controls.review_pilot = lambda pilot: world.view_mismatch(pilot.view)
    if pilot:
        pilot.start(info)
        controls.review(pilot)

    # From the frame to the wheels. Everything else comes after, and so delays no command.
    drive = Drive(world, controls)
    drive.add(WorldCamera(world, paced), outputs=[channels.OBSERVATION, channels.IMAGE, channels.CAPTURED])
    drive.add(Encoder(controls.seat), [channels.OBSERVATION], [channels.PERCEPT])
    drive.add(Policy(controls.seat), [channels.OBSERVATION, channels.PERCEPT, *_APPLIED], _PILOTED)
    drive.add(Supervisor(safety), _PILOTED, [channels.DECISION, *_MANUAL])
    drive.add(WorldActuator(world, wheels), [channels.DECISION, _CAPTURE_TIME], _APPLIED)

    drive.add(controls.scoreboard, [channels.OBSERVATION, channels.CAPTURED], [channels.DEPARTED])
    for name in PARTS:
        part = resolve_name(name)(controls)
        _refuse_own_channels(name, part.outputs)
        _add_with_readout(drive, part, part.inputs, part.outputs, threaded=hasattr(part, "run_threaded"))
    if put_back:
        drive.add(Marshal(world), [channels.OBSERVATION], run_condition=channels.DEPARTED)
    if info.physical:
        _add_car_parts(drive, config, home)
    drive.add(controls, [channels.DECISION], [channels.RECORDING])
    if record:
        controls.recorder = Recorder(record, info)
        drive.add(controls.recorder, [*MOMENT, channels.RECORDING, channels.OBSERVATION])
    return drive


def _add_car_parts(drive: Drive, config: DrivingConfig, home: Path) -> None:
    controls = drive.controls
    stop_log = StopLog(home / Path(config.safety.stop_logs).expanduser(), controls.world, controls.notices.tell)
    controls.safety.on_stop.append(stop_log.save)
    drive.add(Watchdog(controls.safety), threaded=True)
    drive.add(stop_log, MOMENT)
    for sensor in config.sensors:
        _refuse_own_channels(f"sensors: {sensor.part}", sensor.outputs)
        _add_with_readout(drive, sensor_part(sensor), sensor.inputs, sensor.outputs, sensor.threaded)


def _refuse_own_channels(writer: str, outputs: Sequence[str]) -> None:
    if taken := set(outputs) & set(_OWN_CHANNELS):
        raise KiangError(f"{writer} cannot output {min(taken)}, which the loop itself writes")


def _add_with_readout(
    drive: Drive, part: object, inputs: Sequence[str], outputs: Sequence[str], threaded: bool
) -> None:
    drive.add(part, inputs, outputs, threaded)
    if outputs:
        drive.add(Readout(drive.controls, outputs), outputs)
