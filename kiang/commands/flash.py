"""`kiang flash`."""

from pathlib import Path

import click

from kiang.console import PATH, config_option, json_option, pilots_option, report


@click.command("flash")
@click.argument("boot", metavar="DIR", type=PATH)
@pilots_option
@config_option
@json_option
def command(boot: Path, pilots: tuple[str, ...], path: Path, as_json: bool) -> None:
    """Make a freshly imaged card install Kiang at its first boot.

    DIR is where the card's `bootfs` partition is mounted. What Raspberry Pi Imager set is kept.
    """
    from kiang.deployment.directions import describe_hotspot
    from kiang.deployment.flash import flash
    from kiang.deployment.shipment import own_config

    result = flash(boot, own_config(path), pilots)
    lines = [
        f"Wrote {result['bytes'] / 1e6:.0f} MB to {result['folder']}. Eject the card, and boot the Pi where it has the "
        "internet. Some minutes later, `kiang link USER@HOST` gives the phone page.",
        describe_hotspot(result["hotspot"]),
    ]
    report(result, "\n".join(lines), as_json)
