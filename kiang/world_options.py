"""The options of every command that opens a world."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kiang.console import PATH, finite
from vehicle.activity import doing

if TYPE_CHECKING:
    from kiang.worlds import WorldRequest


def world_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command receives them as `request`, a `WorldRequest` to which it adds its own wishes."""

    @click.option(
        "--config", type=PATH, metavar="FILE", help="The car's settings and measurements.  [default: car.toml, if any]"
    )
    @outside_options
    @functools.wraps(command)
    def run(*given: Any, config: Path | None, request: "WorldRequest", **options: Any) -> Any:
        return command(*given, request=request.with_config(config), **options)

    return run


def outside_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Only those for an outside simulator: the `request` says nothing of car.toml."""

    @click.option(
        "--max-cte",
        type=click.FloatRange(0, 1e6, min_open=True),
        callback=finite,
        metavar="METRES",
        help="How far from the centre line ends an episode in an outside simulator.  [default: Donkey 1, Udacity 5]",
    )
    @click.option("--sim-path", type=PATH, metavar="FILE", help="Start this Donkey or Udacity simulator, and end it.")
    @click.option(
        "--sim-set",
        multiple=True,
        metavar="NAME=VALUE",
        help="Change a setting of the outside simulator, such as camera.width=320 or body.style=f1.",
    )
    @functools.wraps(command)
    def run(*given: Any, max_cte: float | None, sim_path: Path | None, sim_set: tuple[str, ...], **options: Any) -> Any:
        with doing("Starting"):
            from kiang.worlds import WorldRequest

        return command(*given, request=WorldRequest(max_cte=max_cte, sim_path=sim_path, sim_set=sim_set), **options)

    return run
