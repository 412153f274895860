"""`kiang drive`."""

import math
from typing import Any

import click

from kiang.console import PATH, json_option, report, seed_option

_MODES = {"manual": "user", "pilot-steers": "local_angle", "pilot": "local"}


def _address(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    from vehicle.driving_config import split_address

    try:
        return None if text is None else split_address(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def _finite(context: click.Context, parameter: click.Parameter, number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number")
    return number


@click.command("drive")
@click.option("--world", default="car", metavar="W", help="car, sim, sim:TRACK, replay:REC, or another world.")
@click.option("--pilot", metavar="P", help="A .pilot file or a built-in name. Without one, you drive.")
@click.option("--seconds", type=click.FloatRange(0, min_open=True), callback=_finite, help="End after this long.")
@click.option("--record", type=PATH, metavar="DIR", help="Record a Donkeycar tub here, or add to one.")
@click.option(
    "--record-when",
    type=click.Choice(["throttle", "always", "never"]),
    default="throttle",
    help="Record while the throttle is on, always, or not until you switch it on.",
)
@click.option("--arm", is_flag=True, help="Arm the physical car for --seconds, with no key press.")
@click.option("--listen", metavar="HOST:PORT", callback=_address, help="Where to serve the phone page. Port 0 is any.")
@click.option("--config", type=PATH, metavar="FILE", help="The car's settings.  [default: car.toml]")
@click.option("--mode", type=click.Choice(list(_MODES)), help="Who drives at first.  [default: pilot, if there is one]")
@click.option(
    "--throttle-cap",
    type=click.FloatRange(0, 1),
    callback=_finite,
    help="The most throttle allowed.  [default: car.toml's on the car, 1 in a simulator]",
)
@seed_option
@json_option
def command(mode: str | None, seed: int, as_json: bool, **given: Any) -> None:
    """Drive the car or a simulator, by hand or with a pilot.

    A simulator starts at once. The physical car starts disarmed: arm it from the phone page, a gamepad or the keyboard.
    """
    if given["arm"] and given["seconds"] is None:
        raise click.UsageError("--arm needs --seconds, because nobody has to be there to stop the car")
    if mode not in (None, "manual") and not given["pilot"]:
        raise click.UsageError(f"--mode {mode} needs --pilot")

    from kiang.drive_console import describe
    from kiang.driving import DriveOptions, run_drive
    from kiang.worlds import WorldRequest
    from vehicle.safety import Mode

    result = run_drive(DriveOptions(mode=Mode(_MODES[mode]) if mode else None, **given), WorldRequest(seed=seed))
    report(result, describe(result), as_json)
