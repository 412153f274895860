"""`kiang eval`: score a pilot in closed loop."""

import click

from kiang.console import json_option, report, seed_option


@click.command("eval")
@click.argument("pilot")
@click.option("--world", default="sim", help="Where to drive. `sim` is the unseen loops.")
@click.option("--episodes", type=click.IntRange(1, 1_000_000), default=100, help="Each is one lap, from rest.")
@seed_option
@json_option
def command(pilot: str, world: str, episodes: int, seed: int, as_json: bool) -> None:
    """Count a pilot's clean laps, and time them."""
    from kiang.evaluation import describe, evaluate_pilot
    from kiang.pilots import load_pilot

    results = evaluate_pilot(load_pilot(pilot), world, episodes, seed)
    report(results, describe(results), as_json)
