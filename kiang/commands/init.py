"""`kiang init`: write a car's config."""

import itertools
import textwrap
from pathlib import Path

import click

from kiang.console import PATH, json_option, report
from vehicle.errors import KiangError


@click.command("init")
@click.option("--from-donkey", "myconfig", type=PATH, metavar="myconfig.py", help="Import this. It is never run.")
@click.option("--out", type=PATH, default="car.toml", help="Where to write.")
@click.option("--force", is_flag=True, help="Replace a file that is already there, keeping it as NAME.old.")
@json_option
def command(myconfig: Path | None, out: Path, force: bool, as_json: bool) -> None:
    """Write a commented car.toml, afresh or from a Donkeycar's settings."""
    from kiang.donkey_import import Imported, import_myconfig
    from kiang.outputs import check_writable
    from vehicle.config import DEFAULT_PATH, CarConfig
    from vehicle.config_file import write_config
    from vehicle.files import write_file

    out = out / DEFAULT_PATH if out.is_dir() else out
    if out.exists() and not force:
        raise KiangError(f"{out} already exists and may hold a calibration; choose another --out, or add --force")
    if myconfig and myconfig.is_dir():
        myconfig /= "myconfig.py"
    imported = import_myconfig(myconfig) if myconfig else Imported(CarConfig(), [], [])
    config = imported.config
    check_writable(out)
    if out.exists():
        backups = (out.with_name(f"{out.name}.old{number or ''}") for number in itertools.count())
        write_file(next(backup for backup in backups if not backup.exists()), out.read_bytes())
    write_config(out, config)

    lines = [f"Wrote {out}" + (f" from {myconfig}." if myconfig else ".")]
    steering, throttle = config.steering, config.throttle
    if myconfig:
        lines.append(f"  drive train  {config.drive_train.kind}")
        if config.drive_train.has_servo:
            lines.append(f"  steering     left {steering.left}, right {steering.right}")
        if throttle.neutral:
            lines.append(
                f"  throttle     reverse {throttle.reverse}, neutral {throttle.neutral}, forward {throttle.forward}"
            )
        lines.append(f"  throttle cap {config.safety.throttle_cap}")
    if imported.left_behind:
        lines += ["Not carried over:", textwrap.indent(textwrap.fill(", ".join(imported.left_behind), 100), "  ")]
    lines += imported.notes
    steps = ["doctor", "drive"] if config.calibrated else ["calibrate steering", "calibrate throttle", "doctor"]
    option = "" if out == DEFAULT_PATH else f" --config {out}"
    lines.append("Next: " + ", then ".join(f"`kiang {step}{option}`" for step in steps) + ".")
    result = {"out": str(out), "calibrated": config.calibrated, "not_carried_over": imported.left_behind}
    report(result | {"notes": imported.notes}, "\n".join(lines), as_json)
