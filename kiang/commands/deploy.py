"""`kiang deploy`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from kiang.console import config_option, json_option, pilots_option, report


@click.command("deploy")
@click.argument("destination", metavar="USER@HOST")
@pilots_option
@click.option("--remove", "removed", multiple=True, metavar="NAME", help="Take a deployed pilot off the car.")
@config_option
@click.option("--rollback", is_flag=True, help="Return to the release before the current one.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@json_option
def command(
    destination: str,
    pilots: tuple[str, ...],
    removed: tuple[str, ...],
    path: Path,
    rollback: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Install or update Kiang on a Raspberry Pi over ssh, so that the car is ready at boot.

    It never overwrites the car's car.toml or recordings, and leaves an armed car alone.
    """
    if rollback and (pilots or removed):
        raise click.UsageError("--rollback returns to the earlier release's pilots, so it takes no --pilot or --remove")

    from kiang.deployment.connection import connect
    from kiang.deployment.deploy import deploy, roll_back
    from kiang.deployment.directions import ask_directions
    from kiang.deployment.shipment import own_config
    from kiang.pilots import FOREIGN_FORMATS, pilot_path, read_pilot

    config = None if rollback else own_config(path)
    for pilot in pilots:  # before anyone is asked for a password
        if not ((file := pilot_path(pilot)).is_file() and file.suffix.lower() in FOREIGN_FORMATS):
            read_pilot(file)
    with connect(destination) as car:
        result = roll_back(car, dry_run) if rollback else deploy(car, config, pilots, removed, dry_run)
        if not dry_run:
            result |= ask_directions(car) | ({"problem": result["problem"]} if result["problem"] else {})
    report(result, "\n".join(_describe(result, destination, path)), as_json)


def _describe(result: dict[str, Any], destination: str, path: Path) -> Iterator[str]:
    from kiang.deployment.directions import describe_hotspot, describe_links

    if result.get("differences"):
        yield f"The car keeps its own car.toml, which differs from {path}:"
        for row in result["differences"]:
            car, here = ("not set" if row[side] is None else json.dumps(row[side]) for side in ("car", "here"))
            yield f"  {row['setting']}: {car} on the car, {here} here"
    if "release" not in result:
        yield "Nothing was changed. This would:"
        yield from (f"  {step}" for step in result["plan"])
        return
    timings = ", ".join(f"{name} takes {ms:.1f} ms a frame" for name, ms in result["step_ms"].items())
    yield f"The car has release {result['release']}: {timings}."
    yield from describe_links(result["links"])
    yield describe_hotspot(result["hotspot"])
    if result["problem"]:
        yield f"Warning: {result['problem']}"
    if not result.get("calibrated", True):
        yield f"The throttle stays off until you log in to {destination} and run `kiang calibrate throttle`."
