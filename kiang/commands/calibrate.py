"""`kiang calibrate`: measure the car, and save what is found."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kiang.console import PATH, config_option, finite, json_option, listen_option, report, say
from kiang.controller_commands import tuning_command
from kiang.registry import CONTROLLERS
from kiang.world_options import outside_options
from vehicle.activity import doing
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from kiang.worlds import WorldRequest
    from vehicle.config import CarConfig

_MEASURED_WITH = {"steering": {"full_lock_deg", "steering_trim"}, "throttle": {"top_speed", "dead_band"}}


@click.group("calibrate")
def command() -> None:
    """Measure the car, and save the result."""


for _kind in CONTROLLERS:
    command.add_command(tuning_command(_kind))


@command.command()
@config_option
@json_option
def steering(path: Path, as_json: bool) -> None:
    """Find the servo's centre and ends."""
    _calibrate_pulses("steering", path, as_json)


@command.command()
@config_option
@json_option
def throttle(path: Path, as_json: bool) -> None:
    """Find the ESC's neutral, dead band and ends."""
    _calibrate_pulses("throttle", path, as_json)


def _calibrate_pulses(table: str, path: Path, as_json: bool) -> None:
    from calibration import pwm
    from vehicle.config import DEFAULT_PATH, load_config
    from vehicle.config_file import save_measurements

    config = load_config(None if path == DEFAULT_PATH else path)
    train = config.drive_train
    if not (train.has_servo if table == "steering" else train.has_esc):
        raise KiangError(f"the {table} of a {train.kind} drive train has no counts to calibrate; see docs/car-setup.md")
    click.confirm("Is the car on a stand, with all its wheels off the ground?", abort=True, err=True)
    say(pwm.INSTRUCTIONS)
    found = pwm.calibrate_steering(config) if table == "steering" else pwm.calibrate_throttle(config)
    summary = ", ".join(f"{name} {value}" for name, value in found.items() if value is not None)
    outdated = sorted(config.measured & _MEASURED_WITH[table])
    save_measurements(path, {table: found, "dynamics": dict.fromkeys(outdated)})
    if removed := ", ".join(f"{name} = {getattr(config.dynamics, name):g}" for name in outdated):
        summary += f"\nRemoved {removed}, which held for the old pulses; run `kiang calibrate dynamics`."
    report(found, f"Saved to [{table}] in {path}: {summary}", as_json)


def _squares(context: click.Context, parameter: click.Parameter, text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([4-9]|[1-3]\d)\s*x\s*([4-9]|[1-3]\d)\s*", text.lower())):
        raise click.BadParameter("write the squares along each side, from 4 to 39, as in 10x7")
    return int(match[1]), int(match[2])


@command.command()
@click.argument("pictures", type=PATH, nargs=-1)
@click.option("--floor", type=PATH, multiple=True, metavar="PICTURE", help="One with the board flat on the floor.")
@click.option("--board", "pdf", type=PATH, metavar="FILE.pdf", help="Only write the chessboard, for printing.")
@click.option("--squares", default="8x6", callback=_squares, help="Along each side, for another chessboard.")
@click.option("--square-mm", type=click.FloatRange(5, 500), callback=finite, default=30.0, help="As it was printed.")
@config_option
@json_option
def camera(
    pictures: tuple[Path, ...],
    floor: tuple[Path, ...],
    pdf: Path | None,
    squares: tuple[int, int],
    square_mm: float,
    path: Path,
    as_json: bool,
) -> None:
    """Find the lens, height and pitch from a chessboard.

    PICTURES are files or folders from the car's camera. Without any, it takes its own as you move the board about.
    """
    from calibration.chessboard import Board
    from kiang.measuring import calibrate_camera

    board = Board(*squares, square_mm / 1000)
    if not pdf:
        report(*calibrate_camera(_config_so_far(path), path, pictures, floor, board), as_json)
    elif pdf.suffix.lower() != ".pdf" or pictures or floor or board != Board():
        raise click.UsageError("--board writes Kiang's own chessboard, and takes only a name that ends in .pdf")
    else:
        board.write_pdf(pdf)
        report({"board": str(pdf)}, f"Wrote {pdf}. Print it at 100%, and stick it to something flat.", as_json)


@command.command()
@click.argument("recording", type=PATH, required=False, metavar="[REC]")
@click.option("--world", metavar="W", help="Where to make the guided drive.  [default: car]")
@click.option("--pilot", metavar="P", help="Who keeps to the lane.  [default: telemetry, or else pretrained]")
@click.option("--by-hand", is_flag=True, help="You drive, which needs no track.")
@click.option("--seconds", type=click.FloatRange(5, 120), callback=finite, default=30.0, help="Of driving.")
@click.option("--wheelbase", type=click.FloatRange(0.03, 6), callback=finite, metavar="METRES", help="By a ruler.")
@click.option("--plot", type=PATH, metavar="FILE.png", help="[default: NAME-dynamics.png beside NAME.toml]")
@click.option("--record", type=PATH, metavar="DIR", help="Also record the drive here.")
@click.option("--config", "path", type=PATH, help="The car's settings.  [default: car.toml]")
@listen_option
@outside_options
@json_option
def dynamics(
    recording: Path | None,
    world: str | None,
    by_hand: bool,
    seconds: float,
    wheelbase: float | None,
    plot: Path | None,
    path: Path | None,
    request: "WorldRequest",
    as_json: bool,
    **driving: Any,
) -> None:
    """Find the delay, steering, dead band, top speed and lags.

    It measures the recording REC, or else makes a short guided drive. The physical car waits for you to arm it.
    """
    if recording and (world or by_hand or any(driving.values())):
        raise click.UsageError("give a recording or the options of a guided drive, not both")
    if by_hand and driving["pilot"]:
        raise click.UsageError("give --by-hand or --pilot, not both")

    from dataclasses import replace

    with doing("Starting"):
        from kiang.measuring import calibrate_dynamics, is_of_a_physical_car, known_camera, recorded_camera
        from kiang.outputs import check_output
        from vehicle.config import DEFAULT_PATH

    named, path, world = path, path or DEFAULT_PATH, world or "car"
    config, plot = _config_so_far(path), plot or path.with_name(f"{path.stem}-dynamics.png")
    check_output(plot, [".png"])

    def refuse_for_a_physical_car(source: str) -> None:
        if config.calibrated and not named:
            raise KiangError(
                f"{path} describes a physical car, and {source}; name the file to save in, "
                f"as in --config sim.toml, or --config {path} if this is that car"
            )

    if recording:
        from calibration.drive_log import log_of
        from parts.recordings.reader import open_recording

        opened = open_recording(recording)
        if not (physical := is_of_a_physical_car(opened)):
            doubt = "does not say whether its car was a real one" if physical is None else "is a simulator's"
            refuse_for_a_physical_car(f"{recording} {doubt}")
        log = log_of(opened)
        lens, car = recorded_camera(config, opened, log), config.dynamics
    else:
        from kiang.driving import DriveOptions
        from kiang.measuring_drive import guided_drive
        from vehicle.safety import Mode

        if world.lower() != "car":
            refuse_for_a_physical_car(f"{world} is not that car")
        options = DriveOptions(world, mode=Mode.MANUAL if by_hand else None, **driving)
        log, info = guided_drive(options, replace(request, config=config, config_path=path), seconds)
        lens, car = known_camera(config, info.camera), info.car
    with doing("Fitting"):
        report(*calibrate_dynamics(config, path, log, lens, car, wheelbase, plot), as_json)


def _config_so_far(path: Path) -> "CarConfig":
    """A file that is not there yet is made when there is something to save."""
    from kiang.outputs import check_writable
    from vehicle.config import CarConfig, load_config

    check_writable(path)
    return load_config(path) if path.exists() else CarConfig()
