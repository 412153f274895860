"""`kiang link`."""

import click

from kiang.console import json_option, report, say
from vehicle.errors import KiangError


@click.command("link")
@click.argument("destination", metavar="USER@HOST")
@json_option
def command(destination: str, as_json: bool) -> None:
    """Print a deployed car's phone link, its QR code, and its hotspot's password."""
    from kiang.deployment.connection import connect
    from kiang.deployment.directions import ask_directions, describe_hotspot, describe_links

    with connect(destination) as car:
        result = ask_directions(car, patience_seconds=60)
    if result["problem"]:
        say(describe_hotspot(result["hotspot"]))
        raise KiangError(f"the car has no phone page now: {result['problem']}")
    report(result, "\n".join([*describe_links(result["links"]), describe_hotspot(result["hotspot"])]), as_json)
