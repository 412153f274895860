"""The steps of an install that need root: apt's packages, I2C, the units and the hotspot. Each can be repeated."""

import hashlib
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from string import Template

from kiang.deployment.on_car.access import Access
from vehicle.errors import KiangError
from vehicle.files import write_file

SERVICE, FIRST_BOOT = "kiang.service", "kiang-first-boot.service"
HOTSPOT_ADDRESS = "10.42.0.1"
_APT_PACKAGES = ("python3-picamera2", "dnsmasq-base")  # the second hands out the hotspot's addresses
_GROUPS = {"i2c", "gpio", "video", "render", "input", "dialout"}
_ORDINARY_USERS = range(1000, 60000)
_HOTSPOT_FILE = "/etc/NetworkManager/system-connections/kiang-hotspot.nmconnection"
_FILES = {
    f"/etc/systemd/system/{SERVICE}": ("644", f"templates/{SERVICE}"),
    "/etc/systemd/system/kiang-hotspot.service": ("644", "templates/kiang-hotspot.service"),
    _HOTSPOT_FILE: ("600", "templates/hotspot.nmconnection"),
    "/etc/NetworkManager/conf.d/kiang.conf": ("644", "templates/wifi.conf"),
    "/etc/sudoers.d/kiang": ("440", "templates/sudoers"),
    "/usr/local/lib/kiang/hotspot.py": ("644", "hotspot.py"),
    "/usr/local/bin/kiang": ("755", "templates/command"),
}


def resource(name: str) -> str:
    return resources.files("kiang.deployment.on_car").joinpath(name).read_text(encoding="utf-8")


def output_of(*command: str | Path, given: str = "", folder: Path | None = None) -> str:
    done = subprocess.run(command, input=given, capture_output=True, text=True, cwd=folder)
    if done.returncode:
        raise KiangError("\n".join((done.stderr or done.stdout).splitlines()[-8:]) or f"status {done.returncode}")
    return done.stdout


def sudo(*command: str, password: str | None = None) -> None:
    options = ("-n",) if password is None else ("-k", "-S", "--prompt=")
    try:
        output_of("sudo", *options, *command, given="" if password is None else f"{password}\n")
    except KiangError as error:
        raise KiangError(f"`sudo {' '.join(command)}` failed on the car: {error}") from error


def is_on(unit: str) -> bool:
    """Whether systemd is running it, or is on its way to a restart."""
    state = subprocess.run(["systemctl", "is-active", unit], capture_output=True, text=True).stdout
    return state.strip() in ("active", "activating", "deactivating")


def service_user() -> str:
    """Whom the installed unit runs as. Empty if there is none."""
    query = ["systemctl", "show", "--property=User", "--value", SERVICE]
    return subprocess.run(query, capture_output=True, text=True).stdout.strip()


def refuse_if_anothers(user: str) -> None:
    """Only its owner can see whether the car is armed, and `kiang service disable` looks before it stops anything."""
    if (owner := service_user()) not in ("", user) and is_on(SERVICE):
        raise KiangError(
            f"the car runs as {owner}, not as {user}, so it was left alone; log in as {owner}, "
            f"or have {owner} hand it over with `kiang service disable`"
        )


def first_user() -> tuple[str, Path]:
    """The first user who can log in. The image's own `pi` cannot, until it has been renamed or given a password."""
    passwords = dict(line.split(":")[:2] for line in output_of("getent", "shadow").splitlines())
    for user, _, number, _, _, home, _ in (line.split(":") for line in output_of("getent", "passwd").splitlines()):
        can_log_in = passwords.get(user, "").startswith("$") or Path(home, ".ssh/authorized_keys").exists()
        if int(number) in _ORDINARY_USERS and can_log_in:
            return user, Path(home)
    raise KiangError(
        "the Pi has no user yet, and Kiang does not run as root; set one in Imager, or on the Pi's own screen"
    )


@dataclass(frozen=True)
class System:
    user: str
    home: Path
    access: Access
    password: str | None = None
    """For sudo, which asks for one on recent systems."""

    @property
    def is_set_up(self) -> bool:
        return not self.is_new and self._receipt.read_text() == self._digest()

    def plan(self) -> list[str]:
        if self.is_set_up:
            return []
        apt = [f"install {' and '.join(missing)} with apt"] if (missing := _missing_packages()) else []
        return [*apt, "switch I2C on", *(f"write {path}" for path in _FILES), f"run the service as {self.user}"]

    def prepare(self, say: Callable[[str], None]) -> None:
        if missing := _missing_packages():
            say(f"Installing {' and '.join(missing)} with apt, which takes a few minutes")
            unasked = ("env", "DEBIAN_FRONTEND=noninteractive")
            apt = (*unasked, "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300")
            with suppress(KiangError):  # after a power cut, apt refuses to run until this has; it names other trouble
                self._sudo(*unasked, "dpkg", "--configure", "-a")
            try:
                self._sudo(*apt, "update")
                self._sudo(*apt, "install", "--no-install-recommends", *missing)
            except KiangError as error:
                raise KiangError(f"{error}\nThe car needs the internet for this step, once.") from error
        refuse_if_anothers(self.user)  # again, as sending and apt may have taken minutes
        if self.is_new:  # it stays so until the service has been enabled, even if this is cut short
            self._receipt.unlink(missing_ok=True)
        say("Setting up I2C, the service and the hotspot")
        if shutil.which("raspi-config"):
            self._sudo("raspi-config", "nonint", "do_i2c", "0")
        else:
            say("Warning: there is no raspi-config, so this is not Raspberry Pi OS; switch I2C on yourself")
        if groups := _GROUPS & {line.partition(":")[0] for line in output_of("getent", "group").splitlines()}:
            self._sudo("usermod", "-aG", ",".join(sorted(groups)), self.user)
        for path, text in self._texts().items():
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
                file.write(text)
                file.flush()
                self._sudo("install", "-D", "-m", _FILES[path][0], file.name, path)
        self._sudo("sync", *_FILES)
        self._sudo("systemctl", "daemon-reload")

    def start(self, enable: bool) -> None:
        """Without `enable`, a service that its owner has disabled stays so."""
        if is_on("NetworkManager"):
            self._sudo("nmcli", "connection", "load", _HOTSPOT_FILE)
        units = (SERVICE, "kiang-hotspot.service")
        if enable:
            self._sudo("systemctl", "enable", *units)
        self._sudo("systemctl", "--no-block", "restart" if enable else "try-restart", *units)

    @property
    def is_new(self) -> bool:
        """Whether this user has never had the service, or has handed it over since."""
        return not self._receipt.exists() or service_user() != self.user

    def note_done(self) -> None:
        write_file(self._receipt, self._digest())

    @property
    def _receipt(self) -> Path:
        """Some of the files cannot be read without root, and sudo may want a password."""
        return self.home / ".service" / "set-up"

    def _digest(self) -> str:
        return hashlib.sha256(repr((_APT_PACKAGES, self._texts())).encode()).hexdigest()

    def _texts(self) -> dict[str, str]:
        values = {"user": self.user, "home": str(self.home), "hotspot_address": HOTSPOT_ADDRESS}
        values |= {"hotspot": self.access.hotspot, "password": self.access.password}
        for name, value in values.items():  # they go into files for systemd, sudo and a shell
            if not re.fullmatch(r"[\w./-]+", value, re.ASCII):
                raise KiangError(f"the car's {name} may hold only letters, digits and . _ - /")
        return {path: Template(resource(source)).substitute(values) for path, (_, source) in _FILES.items()}

    def _sudo(self, *command: str) -> None:
        sudo(*command, password=self.password)


def _missing_packages() -> list[str]:
    query = ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\\n", *_APT_PACKAGES]
    found = subprocess.run(query, capture_output=True, text=True).stdout.splitlines()
    return [package for package in _APT_PACKAGES if f"installed {package}" not in found]
