"""`kiang pull`."""

from pathlib import Path

import click

from kiang.console import PATH, json_option, report


@click.command("pull")
@click.argument("destination", metavar="USER@HOST")
@click.option("--out", type=PATH, metavar="DIR", help="Where they go.  [default: pulled/ and the car's host name]")
@json_option
def command(destination: str, out: Path | None, as_json: bool) -> None:
    """Bring a deployed car's recordings, stop logs, car.toml and saved pilots back, if they are new."""
    from kiang.deployment.connection import connect
    from kiang.deployment.pull import pull

    with connect(destination) as car:
        result = pull(car, out)
    text = "Copied {files} files ({megabytes:.1f} MB) to {folder}; {unchanged} were there already."
    report(result, text.format(**result, megabytes=result["bytes"] / 1e6), as_json)
