"""The car's end of the ssh connection. Each public method is a request that the laptop may make."""

import getpass
import os
import platform
import socket
import struct
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from kiang.deployment.on_car import wire
from kiang.deployment.on_car.access import ACCESS_FILE, Access
from kiang.deployment.on_car.installer import CONFIG_FILE, Installer
from kiang.deployment.on_car.releases import Release, Releases
from kiang.deployment.on_car.system import FIRST_BOOT, SERVICE, System, first_user, is_on, refuse_if_anothers, sudo
from parts.actuator import loan
from vehicle.errors import KiangError

RECORDINGS = "recordings"


def is_empty_tub(folder: Path) -> bool:
    """The service starts a tub whenever it starts, and many never get a frame."""
    return (folder / "images").is_dir() and not any((folder / "images").iterdir())


class Agent:
    def __init__(self, requests: IO[bytes], answers: IO[bytes]) -> None:
        self._requests, self._answers = requests, answers
        self._home = loan.car_home()
        self._releases = Releases(self._home)
        self._listed: dict[str, Path] = {}

    def facts(self, files: list[str]) -> dict[str, Any]:
        """Every command begins with this."""
        refuse_if_anothers(getpass.getuser())
        history = self._releases.history()
        paths = {name: self._home / name for name in files}
        return {
            "user": getpass.getuser(),
            "host": socket.gethostname(),
            "python": "{}.{}".format(*sys.version_info),
            "machine": platform.machine(),
            "bits": 8 * struct.calcsize("P"),
            "history": history,
            "release": asdict(self._releases.read(history[0])) if history else None,
            "stored": self._releases.stored(),
            "files": {name: path.read_text("utf-8-sig", "replace") for name, path in paths.items() if path.exists()},
        }

    def service(self) -> dict[str, Any]:
        return {"status": loan.service_status()._asdict(), "lent": loan.is_wanted(), "on": is_on(SERVICE)}

    def installing_from_card(self) -> bool:
        return is_on(FIRST_BOOT)

    def need_idle(self) -> None:
        loan.refuse_if_armed()
        if loan.is_wanted():
            raise KiangError("a command on the car is using it, so it was left alone; end that, and try again")

    def system_plan(self, access: str) -> list[str]:
        return System(getpass.getuser(), self._home, Access.parse(access)).plan()

    def sudo_accepts(self, password: str | None) -> bool:
        with suppress(KiangError):
            sudo("true", password=password)
            return True
        return False

    def store(self, digest: str, size: int) -> None:
        self._releases.store.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=self._releases.store) as parcel:  # on Trixie, /tmp is memory
            wire.copy(self._requests, parcel, size)
            self.need_idle()
            self._releases.unpack(digest, parcel)

    def install(self, release: dict[str, Any], files: dict[str, str], password: str | None) -> dict[str, Any]:
        access = Access.parse(files[ACCESS_FILE]) if ACCESS_FILE in files else Access.load(self._home)
        system = System(getpass.getuser(), self._home, access, password)
        return Installer(self._home, self._say).install(
            Release.parse(release), files, None if system.is_set_up else system
        )

    def roll_back(self, name: str) -> dict[str, Any]:
        return Installer(self._home, self._say).roll_back(name)

    def list_files(self, stop_logs: str) -> dict[str, tuple[int, int]]:
        """The size and time of each file, under the name that it gets on the laptop."""
        folders = {name: self._home / name for name in (RECORDINGS, "pilots")}  # the phone page saves tuned pilots
        folders["stops"] = self._home / Path(stop_logs).expanduser()
        for manifest in self._home.glob("[!.]*/manifest.json"):  # from `kiang drive --record NAME`
            folders[f"{RECORDINGS}/{manifest.parent.name}"] = manifest.parent
        self._listed = {
            f"{name}/{path.relative_to(folder)}": path for name, folder in folders.items() for path in _files(folder)
        }
        for pattern in (CONFIG_FILE, "*-dynamics.png"):  # a car has no screen on which to look at the fit
            self._listed |= {path.name: path for path in self._home.glob(pattern)}
        stats = {name: path.stat() for name, path in self._listed.items()}
        return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}

    def fetch(self, names: list[str]) -> None:
        for number, name in enumerate(names):
            if number % 100 == 0:
                self.need_idle()  # its operator needs the Wi-Fi, and its recorder the card
            with self._listed[name].open("rb") as file:
                stat = os.fstat(file.fileno())
                wire.send(self._answers, answer=(stat.st_size, stat.st_mtime_ns))
                wire.copy(file, self._answers, stat.st_size)

    def _say(self, message: str) -> None:
        wire.send(self._answers, say=message)


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not (name.startswith(".") or is_empty_tub(Path(parent, name)))]
        yield from filter(Path.is_file, (Path(parent, name) for name in names if not name.startswith(".")))


def serve(code: int) -> None:
    """`code` is the descriptor of the zip that this runs from."""
    if getpass.getuser() == "root":
        _serve_as_first_user(code)
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    agent = Agent(requests, answers)
    with suppress(EOFError, BrokenPipeError):
        answers.write(b"\n" + wire.GREETING)
        answers.flush()
        while True:
            request = wire.receive(requests)
            try:
                wire.send(answers, answer=getattr(agent, request.pop("do"))(**request))
            except (KiangError, OSError) as error:
                wire.send(answers, error=str(error) if isinstance(error, KiangError) else f"on the car: {error}")
                return


def _serve_as_first_user(code: int) -> None:
    """The service runs as whoever installs it, which must never be root."""
    try:
        user, _ = first_user()
    except KiangError as error:
        sys.exit(str(error))
    print(f"You logged in as root, so Kiang is acting as {user}", file=sys.stderr, flush=True)
    os.fchmod(code, 0o444)
    os.set_inheritable(code, True)
    os.chdir("/")
    again = f"import sys; sys.path.insert(0, {sys.path[0]!r}); from {__name__} import serve; serve({code})"
    os.execvp("runuser", ["runuser", "-u", user, "--", sys.executable, "-I", "-c", again])
