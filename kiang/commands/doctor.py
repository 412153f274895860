"""`kiang doctor`: find what is wrong with the car."""

from pathlib import Path

import click

from kiang.console import config_option, json_option, report
from vehicle.errors import KiangError

_LABELS = {"ok": ("ok", "green"), "fault": ("FAULT", "red"), "skipped": ("-", None)}


@click.command("doctor")
@config_option
@click.option("--pilot", metavar="P", help="Also check that this pilot suits the camera and keeps up with it.")
@json_option
def command(path: Path, pilot: str | None, as_json: bool) -> None:
    """Check the car, and name each fault with its fix. It writes neutral, and moves nothing."""
    from kiang.checkup import examine

    findings = []
    for finding in examine(path, pilot):
        label, colour = _LABELS[finding.result]
        click.echo(f"{click.style(f'{label:5}', fg=colour)}  {finding.check:12} {finding.message}", err=as_json)
        findings.append(finding)
    faults = [finding.check for finding in findings if finding.result == "fault"]
    if as_json or not faults:
        report({"ok": not faults, "checks": [finding._asdict() for finding in findings]}, "No faults.", as_json)
    if faults:
        raise KiangError(f"faults found in: {', '.join(faults)}; each line above gives its fix")
