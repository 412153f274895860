"""`kiang drive`."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import click

from kiang.console import PATH, Choice, finite, json_option, listen_option, report, save_unfamiliar_option, seed_option
from kiang.registry import WORLDS
from kiang.world_options import world_options
from vehicle.activity import doing

if TYPE_CHECKING:
    from kiang.worlds import WorldRequest

_MODES = {"manual": "user", "pilot-steers": "local_angle", "pilot": "local"}
_DONKEYCAR_OPTIONS = {
    "--type": "a model says its own type, so leave --type out",
    "--myconfig": "you import it once with `kiang init --from-donkey FILE --out car.toml`, and give that with --config",
    "--camera": "car.toml's [camera] says which one to use",
    "--meta": "a recording notes its own camera and rate, so leave --meta out",
}


def _donkeycar_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Those of Donkeycar's `manage.py drive`: each either works, or names what has replaced it."""

    def refuse(context: click.Context, option: click.Parameter, value: str | None) -> None:
        if value is not None:
            raise click.UsageError(f"{option.opts[0]} is Donkeycar's; in Kiang {_DONKEYCAR_OPTIONS[option.opts[0]]}")

    def type_is_known(context: click.Context, option: click.Parameter, value: str | None) -> None:
        refuse(context, option, None if value in ("tflite_linear", "tflite_categorical") else value)

    for name in _DONKEYCAR_OPTIONS:
        callback = type_is_known if name == "--type" else refuse
        command = click.option(name, hidden=True, expose_value=False, callback=callback)(command)
    return click.option("--js", is_flag=True, hidden=True, expose_value=False)(command)  # a gamepad is always sought


@click.command("drive")
@click.option("--world", default="car", metavar="W", help=", ".join(WORLDS))
@click.option(
    "--pilot", "--model", metavar="P", help="A .pilot or .tflite file, or a built-in name. Without one, you drive."
)
@click.option("--seconds", type=click.FloatRange(0, min_open=True), callback=finite, help="End after this long.")
@click.option("--record", type=PATH, metavar="DIR", help="Record a Donkeycar tub here, or add to one.")
@click.option(
    "--record-when",
    type=Choice(["throttle", "always", "never"]),
    default="throttle",
    help="Record while the throttle is on, always, or not until you switch it on.",
)
@click.option("--arm", is_flag=True, help="Arm the physical car for --seconds, with no key press.")
@listen_option
@save_unfamiliar_option
@click.option("--mode", type=Choice(list(_MODES)), help="Who drives at first.  [default: pilot, if there is one]")
@click.option(
    "--throttle-cap",
    type=click.FloatRange(0, 1),
    callback=finite,
    help="The most throttle allowed.  [default: car.toml's on the car, 1 in a simulator]",
)
@world_options
@seed_option
@json_option
@_donkeycar_options
def command(mode: str | None, request: "WorldRequest", seed: int, as_json: bool, **given: Any) -> None:
    """Drive the car or a simulator, by hand or with a pilot.

    A simulator starts at once. The physical car starts disarmed: arm it from the phone page, a gamepad or the keyboard.
    """
    if given["arm"] and given["seconds"] is None:
        raise click.UsageError("--arm needs --seconds, because nobody has to be there to stop the car")
    if mode not in (None, "manual") and not given["pilot"]:
        raise click.UsageError(f"--mode {mode} needs --pilot")

    with doing("Starting"):
        from kiang.drive_summary import describe
        from kiang.driving import DriveOptions, run_drive
        from vehicle.safety import Mode

    result = run_drive(DriveOptions(mode=Mode(_MODES[mode]) if mode else None, **given), replace(request, seed=seed))
    report(result, describe(result), as_json)
