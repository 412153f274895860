"""`kiang pair`."""

from pathlib import Path

import click

from kiang.console import PATH, json_option, report


@click.command("pair")
@click.argument("folder", type=PATH, default=".")
@json_option
def command(folder: Path, as_json: bool) -> None:
    """Make the keys for link:// without `kiang deploy`.

    Run it on the laptop. It writes the car's keys in FOLDER, for you to move beside the car's car.toml.
    """
    from parts.link.keys import laptop_keys, pair

    path = pair(folder.parent if folder.is_file() else folder)
    text = f"Wrote the car's keys to {path}. Keep them secret, in the folder of the car.toml that `kiang drive` reads."
    report({"car": str(path), "laptop": str(laptop_keys())}, text, as_json)
