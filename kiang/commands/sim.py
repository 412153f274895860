"""`kiang sim`: the built-in simulator, for other programs."""

from contextlib import suppress
from pathlib import Path

import click

from kiang.console import PATH, say, seed_option


@click.group("sim")
def command() -> None:
    """Offer the built-in simulator to other programs."""


@command.command()
@click.option("--host", default="127.0.0.1", help="Where to listen. Anyone who can reach it can drive.")
@click.option("--port", type=click.IntRange(0, 65535), default=9091, help="0 picks a free one.")
@click.option("--track", help="A track's name or file, for every scene.  [default: by the scene's name]")
@click.option(
    "--dial", is_flag=True, help="Connect to the host and port instead, as gym-donkeycar 1.0 from PyPI needs."
)
@click.option("--config", type=PATH, metavar="FILE", help="Simulate this car and lens.  [default: car.toml, if any]")
@seed_option
def serve(host: str, port: int, track: str | None, dial: bool, config: Path | None, seed: int) -> None:
    """Stand in for the Donkey simulator, so that Donkeycar and gym-donkeycar need no Unity download."""
    import asyncio

    from sim_bridge.donkey import server
    from vehicle.camera import Camera
    from vehicle.car import Car
    from vehicle.config import load_config

    settings = load_config(config)
    offer = server.Offer(track, seed, settings.car_over(Car()), settings.camera_over(None) or Camera(), say)
    with suppress(KeyboardInterrupt):
        asyncio.run((server.dial if dial else server.listen)(offer, host, port))
