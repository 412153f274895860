"""What commands share: common options, and where their words go."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from vehicle.files import at_home


class _UsersPath(click.ParamType):
    """A shell leaves `~` alone in quotes and after `=`, and turns a variable that is not set into an empty name."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Path:
        if not str(value).strip():
            self.fail("the name is empty", param, ctx)
        return at_home(value)


class Choice(click.Choice):
    """In any case of letters. A misspelt choice names the nearest."""

    def __init__(self, choices: Iterable[str]) -> None:
        super().__init__(choices, case_sensitive=False)

    def get_invalid_choice_message(self, value: Any, ctx: click.Context | None) -> str:
        from vehicle.settings import nearest

        return f"there is no {value!r}; {nearest(value, self.choices)}"


PATH = _UsersPath()

config_option = click.option("--config", "path", type=PATH, default="car.toml", help="The car's settings.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
seed_option = click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="The same seed gives the same run.")
pilots_option = click.option(
    "--pilot", "pilots", multiple=True, metavar="P", help="A pilot to add. The car starts with the first one given."
)
set_option = click.option("--set", "overrides", multiple=True, metavar="NAME=VALUE", help="Change one setting.")
preset_option = click.option(
    "--preset", type=PATH, metavar="FILE", help="Settings that `kiang tune` found. Other options go over them."
)


def _address(context: click.Context, parameter: click.Parameter, text: str | None) -> tuple[str, int] | None:
    from vehicle.driving_config import split_address

    try:
        return None if text is None else split_address(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


listen_option = click.option(
    "--listen", metavar="HOST:PORT", callback=_address, help="Where to serve the phone page. Port 0 is any."
)
save_unfamiliar_option = click.option(
    "--save-unfamiliar", type=PATH, metavar="DIR", help="Record the frames that the encoder reconstructs badly here."
)


def finite(context: click.Context, parameter: click.Parameter, number: float | None) -> float | None:
    """A callback for options, because click's ranges let NaN through."""
    if number is not None and not math.isfinite(number):
        raise click.BadParameter(f"{number} is not a finite number")
    return number


effort_option = click.option(
    "--effort", type=click.FloatRange(0, 1000, min_open=True), callback=finite, default=1.0, help="Scales the training."
)


def say(message: str) -> None:
    """Progress and warnings go to standard error, leaving standard output to the result."""
    click.echo(message, err=True)


def report(result: Mapping[str, Any], text: str, as_json: bool) -> None:
    click.echo(json.dumps(result, allow_nan=False) if as_json else text)
