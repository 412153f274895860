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
    from vehicle.config import DEFAULT_PATH

    if out and out.is_file():  # before anyone is asked for a password
        raise click.UsageError(f"--out {out} is a file; name a folder")
    with connect(destination) as car:
        result = pull(car, out)
    megabytes, config = result["bytes"] / 1e6, Path(result["folder"], DEFAULT_PATH)
    text = f"Copied {result['files']} files ({megabytes:.1f} MB) to {result['folder']}; "
    text += f"{result['unchanged']} were there already."
    if config.exists() and config.resolve() != DEFAULT_PATH.resolve():
        text += f"\nTo simulate this car, work in that folder, or give --config {config}."
    report(result, text, as_json)
