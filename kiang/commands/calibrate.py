"""`kiang calibrate`: measure the car, and save what is found."""

from pathlib import Path

import click

from kiang.console import config_option, json_option, report, say
from vehicle.errors import KiangError


@click.group("calibrate")
def command() -> None:
    """Measure the car, and save the result."""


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
    from vehicle.config_file import update_config

    config = load_config(None if path == DEFAULT_PATH else path)
    train = config.drive_train
    if not (train.has_servo if table == "steering" else train.has_esc):
        raise KiangError(f"the {table} of a {train.kind} drive train has no counts to calibrate; see docs/car-setup.md")
    click.confirm("Is the car on a stand, with all its wheels off the ground?", abort=True, err=True)
    say(pwm.INSTRUCTIONS)
    found = pwm.calibrate_steering(config) if table == "steering" else pwm.calibrate_throttle(config)
    summary = ", ".join(f"{name} {value}" for name, value in found.items() if value is not None)
    try:
        update_config(path, {table: found})
    except (OSError, KiangError) as error:
        raise KiangError(f"could not save ({error}); put these in [{table}] by hand: {summary}") from error
    report(found, f"Saved to [{table}] in {path}: {summary}", as_json)
