"""`kiang flash`: leaves a release on a card's boot partition, and a hook that makes the Pi install it.

Both systems honour `systemd.run=` in cmdline.txt, which Raspberry Pi Imager uses for its firstrun.sh. Where it has, the
hook goes into that script instead: the Pi rewrites every /boot/ in such a cmdline.txt, and the script's last lines.
Cloud-init, which Imager uses on Trixie, runs in the ordinary boot that follows, and its files are not touched.
"""

import json
import re
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from kiang.console import say
from kiang.deployment.deploy import car_config
from kiang.deployment.directions import hotspot_of
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.deployment.on_car.first_boot import INSTALLER, ORDER
from kiang.deployment.on_car.installer import CONFIG_FILE
from kiang.deployment.on_car.system import FIRST_BOOT, resource
from kiang.deployment.packing import installer_zip
from kiang.deployment.shipment import Shipment, paired_keys
from kiang.deployment.wheels import SYSTEMS, WheelCache
from parts.link.keys import KEY_FILE
from vehicle.driving_config import split_address
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.progress import progress_bar

_HOOK = b"/boot/firmware/kiang/hook.sh"
_RUN_HOOK = b"systemd.run=%b systemd.run_success_action=reboot systemd.unit=kernel-command-line.target" % _HOOK
_FIRST_BOOKWORM = b"2023-10-10"
_SPARE_BYTES = 40_000_000  # for a new kernel, should the first boot upgrade it


def flash(boot: Path, config_text: str | None, pilots: Sequence[str], machine: str = "aarch64") -> dict[str, Any]:
    """The partition does not say which system it belongs to, so it gets the wheels of both."""
    hooked, with_hook = _hook(boot, _command_line(boot))
    folder, config, access = _own_folder(boot), car_config(config_text), Access.new()
    shipment = Shipment(pilots, config)
    releases = {python: asdict(shipment.release(WheelCache(python, machine))) for python in SYSTEMS}
    files = {ACCESS_FILE: access.text(), KEY_FILE: paired_keys(None)}
    files |= {} if config_text is None else {CONFIG_FILE: config_text}
    contents = {f"{digest}.zip": parcel for digest, parcel in shipment.parcels.items()}
    contents |= {name: resource(f"templates/{name}").encode() for name in ("hook.sh", FIRST_BOOT)}
    contents |= {INSTALLER: installer_zip(), ORDER: json.dumps({"releases": releases, "files": files}).encode()}
    size = _fill(folder, contents)
    write_file(hooked, with_hook, hooked.stat().st_mode)  # FAT may refuse a chmod
    link = f"http://car:{split_address(config.phone.listen)[1]}/{access.phone_key}/" if config.phone.enabled else None
    return {"folder": str(folder), "bytes": size, "pilot": shipment.pilot, "hotspot": hotspot_of(access, link)}


def _command_line(boot: Path) -> bytes:
    """The kernel's, which only a boot partition of a suitable system gets as far as."""
    if not boot.is_dir():
        raise KiangError(f"{boot} is not a folder; name the one where the card's `bootfs` partition is mounted")
    names = [boot / "config.txt", boot / "cmdline.txt"]
    line = names[1].read_bytes().removeprefix(b"\xef\xbb\xbf").strip() if all(map(Path.is_file, names)) else b""
    if not re.search(rb"(^|\s)root=", line):
        raise KiangError(
            f"{boot} is not a Raspberry Pi's boot partition, which has config.txt, and cmdline.txt with a root=; "
            "write the card with Raspberry Pi Imager, plug it in again, and name its `bootfs`"
        )
    if b"\n" in line:
        raise KiangError(f"{names[1]} has several lines, and a Pi reads only the first; join them")
    if any(boot.glob("kernel7*.img")):
        raise KiangError("the card has a 32-bit system, for which there is no onnxruntime; write a 64-bit one")
    issue = (boot / "issue.txt").read_bytes() if (boot / "issue.txt").exists() else b""
    if (made := re.search(rb"\d{4}-\d\d-\d\d", issue)) and made[0] < _FIRST_BOOKWORM:
        raise KiangError(f"the card's system is from {made[0].decode()}; write Raspberry Pi OS Bookworm or Trixie")
    if not re.search(rb"\s(resize\b|init=)", line):
        say("Warning: this card has been booted before. If it has Kiang already, it keeps its release and passwords")
    return line


def _hook(boot: Path, line: bytes) -> tuple[Path, bytes]:
    """The one file of the card's own that changes, and what it becomes."""
    if _HOOK in line:
        return boot / "cmdline.txt", line + b"\n"
    if b"systemd.run=" not in line:
        return boot / "cmdline.txt", b"%b %b\n" % (line, _RUN_HOOK)
    script = boot / "firstrun.sh"
    if not (re.search(rb"systemd\.run=/boot/(firmware/)?firstrun\.sh", line) and script.is_file()):
        raise KiangError(
            "cmdline.txt already runs a script that is not Imager's; boot the card, and use `kiang deploy`"
        )
    first, *rest = (row for row in script.read_bytes().splitlines(keepends=True) if _HOOK not in row)
    return script, b"".join([first, b"sh %b\n" % _HOOK, *rest])


def _own_folder(boot: Path) -> Path:
    folder = boot / "kiang"
    ours = re.compile(rf"\..*|[0-9a-f]{{32}}\.zip|hook\.sh|problem\.txt|{ORDER}|{INSTALLER}|{FIRST_BOOT}")
    if folder.exists() and not (folder.is_dir() and all(ours.fullmatch(path.name) for path in folder.iterdir())):
        raise KiangError(f"{folder} holds files that `kiang flash` did not write; move it out of the way")
    return folder


def _fill(folder: Path, contents: dict[str, bytes]) -> int:
    """Nothing is installed without the order, so that goes first and comes last. Returns the size."""
    size, earlier = sum(map(len, contents.values())), sorted(folder.glob("*"), key=lambda path: path.name != ORDER)
    free = shutil.disk_usage(folder.parent).free + sum(path.stat().st_size for path in earlier)
    if free < size + _SPARE_BYTES:
        raise KiangError(
            f"the boot partition has {free / 1e6:.0f} MB free, too little; boot it, and use `kiang deploy`"
        )
    for path in earlier:
        if path.name != "hook.sh":  # the card may be set to run it
            path.unlink(missing_ok=True)
    with progress_bar("Writing", size, layout="") as bar:
        for name in sorted(contents, key=lambda name: name == ORDER):
            write_file(folder / name, contents[name], 0o755)  # as FAT shows every file
            bar.update(len(contents[name]))
    return size
