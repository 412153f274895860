"""`kiang eval`: score a pilot in closed loop."""

from typing import Any

import click

from kiang.console import finite, json_option, report, seed_option
from kiang.world_options import world_options


@click.command("eval")
@click.argument("pilot")
@click.option("--world", default="sim", help="Where to drive. `sim` is the unseen loops.")
@click.option(
    "--episodes",
    type=click.IntRange(1, 1_000_000),
    help="Each is one lap, from rest.  [default: 100, or 5 in an outside simulator]",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 1e6, min_open=True),
    callback=finite,
    help="An episode's time limit.  [default: the world's own]",
)
@world_options
@seed_option
@json_option
def command(pilot: str, as_json: bool, **options: Any) -> None:
    """Count a pilot's clean laps, and time them."""
    from kiang.evaluation import describe, evaluate_pilot
    from kiang.pilots import load_pilot

    results = evaluate_pilot(load_pilot(pilot), **options)
    report(results, describe(results), as_json)
