"""Installs what `kiang flash` left on the boot partition: the system's part as root, and the release as the user."""

import json
import shutil
import sys
from pathlib import Path

from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.deployment.on_car.installer import Installer
from kiang.deployment.on_car.releases import Release, Releases
from kiang.deployment.on_car.system import FIRST_BOOT, System, first_user, output_of, sudo
from parts.actuator.loan import car_home
from vehicle.errors import KiangError

ORDER, INSTALLER = "order.json", "installer.pyz"


def as_root(folder: Path) -> None:
    """On a failure systemd tries again, and the reason is left where a laptop can read it."""
    try:
        user, user_home = first_user()
        home = user_home / car_home().name
        system = System(user, home, Access.parse(_order(folder)["files"][ACCESS_FILE]))
        if not Releases(home).current:
            system.prepare(print)
            print(output_of("runuser", "-u", user, "--", sys.executable, "-I", folder / INSTALLER, "as-user", user))
        system.start(enable=True)
    except (KiangError, OSError) as error:
        (folder / "problem.txt").write_text(f"{error}\n", encoding="utf-8")
        raise
    sudo("systemctl", "disable", FIRST_BOOT)
    shutil.rmtree(folder)  # it holds the car's secrets


def as_user(folder: Path, user: str) -> None:
    order, installer = _order(folder), Installer(car_home(), print)
    release = Release.parse(order["releases"].get("{}.{}".format(*sys.version_info)) or _wrong_system())
    for digest in release.parcels:
        with (folder / f"{digest}.zip").open("rb") as parcel:
            installer.releases.unpack(digest, parcel)
    installer.install(release, order["files"], None)
    System(user, car_home(), Access.load(car_home())).note_done()


def _order(folder: Path) -> dict:
    return json.loads((folder / ORDER).read_text(encoding="utf-8"))


def _wrong_system() -> dict:
    raise KiangError("this card was prepared for another Raspberry Pi OS; run `kiang deploy` instead")


def main() -> None:
    folder = Path(sys.argv[0]).parent
    try:
        as_user(folder, sys.argv[2]) if sys.argv[1] == "as-user" else as_root(folder)
    except (KiangError, OSError) as error:
        sys.exit(str(error))
