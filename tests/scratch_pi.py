"""A Pi in a folder, behind a real sshd on loopback. Its hardware, its root commands and its systemd are fakes."""

import configparser
import getpass
import io
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sysconfig
import threading
import time
import urllib.request
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from kiang.deployment.wheels import pins_for
from kiang.pilots import load_pilot
from tests.fake_car import CALIBRATED, FAKE_MODULES, FakeCar

SSHD, SYSTEM_PYTHON = "/usr/sbin/sshd", "/usr/bin/python3"
DESTINATION = "car"
SETTINGS = (
    f"{CALIBRATED}\n[camera]\nfps = 15\n[gamepad]\nenabled = false\n"
    '[phone]\nlisten = "127.0.0.1:0"\n[link]\nlisten = "127.0.0.1:0"\n'
)
_TOO_STRICT = "Requires-Python: <3.11\nRequires-Dist: absent\n"  # the pins are final, whatever a wheel says
_ROOT_COMMANDS = "sudo apt-get dpkg dpkg-query raspi-config usermod getent runuser install sed sync systemctl nmcli"


def empty_wheels(folder):
    """A package index in a folder, whose wheels have the pinned names and nothing in them."""
    folder.mkdir(parents=True)
    for pin in {pin for python in ("3.11", "3.13") for pin in pins_for(python, ["pi", "tflite", "donkeycar"])}:
        name, version = pin.replace("-", "_").split("==")
        with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
            info = f"{name}-{version}.dist-info"
            wheel.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{_TOO_STRICT}"
            )
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
    return {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(folder)}


def new_pilot(path):
    """A pilot file unlike that at any other path."""
    pilot = load_pilot("pretrained")
    pilot.made = {"for": str(path)}
    pilot.save(path)
    return path


class ScratchPi(ExitStack):
    """With `laptop` in its environment, ssh reaches it as DESTINATION."""

    def __init__(self, folder):
        super().__init__()
        self.folder, self.root = Path(folder), Path(folder, "root")
        self.user_home = self.root / "home/driver"
        self.home, self.state = self.user_home / "kiang", self.root / "run"
        self.car = self.enter_context(FakeCar(self.folder / "hardware"))
        for made in (self.user_home, self.state, self.root / "bin", self.root / "python", self.folder / "laptop"):
            made.mkdir(parents=True)
        for name in _ROOT_COMMANDS.split():
            (self.root / "bin" / name).symlink_to(FAKE_MODULES / "root_commands.sh")
        self.env = self.car.variables | {
            "HOME": str(self.user_home),
            "LOGNAME": "driver",
            "FAKE_ROOT": str(self.root),
            "PATH": f"{self.root}/bin:{self.root}/usr/local/bin:/usr/bin:/bin",
            "PYTHONPATH": f"{self.root}/python:{FAKE_MODULES}",
            "OPENBLAS_NUM_THREADS": "1",
        }
        self.wifi = self.enter_context(Wifi(self._sshd_command()))
        self.systemd = self.enter_context(Systemd(self))
        self.laptop = self._laptop_variables()

    def lend_libraries(self):
        """This environment's packages stand in for those of empty wheels. They come behind a release's own."""
        site = Path(sysconfig.get_path("purelib", "posix_user", {"userbase": self.user_home / ".local"}))
        site.mkdir(parents=True)
        (site / "lent.pth").write_text(sysconfig.get_path("purelib"))

    @property
    def commands(self):
        return (self.state / "commands").read_text().splitlines()

    @property
    def release(self):
        return (self.home / "current").readlink().name if (self.home / "current").is_symlink() else None

    def wait_until_ready(self, after=None):
        """Returns the phone page's link, once a service answers on it. Each start has its own port."""

        def link():
            with suppress(OSError, TypeError):
                found = json.loads((self.home / ".service/status.json").read_text())["links"][0]
                if found != after:
                    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(found, timeout=10):
                        return found
            time.sleep(0.05)
            return None

        return self.car.wait_for(link, 90)

    def kiang(self, *arguments, **options):
        """Starts the command that a person who has logged in would."""
        pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE) | {"stderr": subprocess.STDOUT, "text": True}
        return subprocess.Popen([self.root / "usr/local/bin/kiang", *arguments], env=self.env, **pipes, **options)

    def _sshd_command(self):
        for key in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key], check=True)
        variables = " ".join(f'"{name}={value}"' for name, value in self.env.items())
        (self.folder / "sshd_config").write_text(
            f"HostKey {self.folder}/host_key\nAuthorizedKeysFile {self.folder}/user_key.pub\nSetEnv {variables}\n"
            "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\nKexAlgorithms curve25519-sha256\n"
        )
        command = [SSHD, "-i", "-f", self.folder / "sshd_config", "-E", self.folder / "sshd.log"]
        if (
            os.getuid() == 0 and not Path("/run/sshd").exists()
        ):  # root's sshd wants that folder, so it gets its own /run
            script = 'mount -t tmpfs -o mode=755 none /run && mkdir /run/sshd && exec "$@"'
            return ["unshare", "--mount", "sh", "-c", script, "sh", *command]
        return command

    def _laptop_variables(self):
        """ssh finds its config by the account and not by HOME, so a wrapper names ours."""
        laptop = self.folder / "laptop"
        (laptop / "known_hosts").write_text(f"{DESTINATION} {(self.folder / 'host_key.pub').read_text()}")
        (laptop / "ssh_config").write_text(
            f"HostName 127.0.0.1\nPort {self.wifi.port}\nUser {getpass.getuser()}\nHostKeyAlias {DESTINATION}\n"
            f"IdentityFile {self.folder}/user_key\nIdentityAgent none\nUserKnownHostsFile {laptop}/known_hosts\n"
            "BatchMode yes\n"
        )
        (laptop / "ssh").write_text(f'#!/bin/sh\nexec {shutil.which("ssh")} -F {laptop}/ssh_config "$@"\n')
        (laptop / "ssh").chmod(0o755)
        return {"PATH": f"{laptop}:{os.environ['PATH']}", "XDG_CONFIG_HOME": str(laptop)}


class Wifi(ExitStack):
    """Carries each connection to an sshd of its own, and can be cut."""

    def __init__(self, sshd):
        super().__init__()
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.port = self._listener.getsockname()[1]
        self.sent, self.limit = 0, None
        """Bytes from the laptop, and the count of them at which it cuts by itself."""
        self._sshd, self._ends, self._servers, self._seen = sshd, [], [], []
        self.callback(self._listener.shutdown, socket.SHUT_RDWR)
        self.callback(self.cut, kill=True)
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self, kill=False):
        """With `kill`, whatever the connection had started on the car dies on the spot."""
        for server in self._servers:
            if server.poll() is None:
                with suppress(psutil.NoSuchProcess):
                    self._seen += psutil.Process(server.pid).children(recursive=True)
        for process in self._seen if kill else ():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    @property
    def busy(self):
        """Whether anything that a cut connection started is still running."""
        with suppress(psutil.NoSuchProcess):
            return any(process.is_running() and process.status() != psutil.STATUS_ZOMBIE for process in self._seen)
        return True

    def _accept(self):
        with suppress(OSError):
            while True:
                laptop = self.enter_context(self._listener.accept()[0])
                car, far_end = socket.socketpair()
                with far_end:
                    self._servers.append(subprocess.Popen(self._sshd, stdin=far_end, stdout=far_end))
                laptop.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._ends = [laptop, self.enter_context(car)]
                for ends in ((laptop, car, True), (car, laptop, False)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, target, counted):
        with suppress(OSError):
            while data := source.recv(io.DEFAULT_BUFFER_SIZE * 8):
                self.sent += len(data) * counted
                if self.limit is not None and self.sent > self.limit:
                    self.limit = None
                    self.cut()
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)


class Systemd(ExitStack):
    """Runs the installed kiang.service as its file says, for as long as the fake systemctl has it active."""

    def __init__(self, pi):
        super().__init__()
        self.process, self.exits, self.fed = None, [], 0
        self._pi, self._ended = pi, threading.Event()
        self._notices = self.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self._notices.bind("")
        self._notices.settimeout(0.02)
        thread = threading.Thread(target=self._supervise, daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(self._ended.set)

    @property
    def family(self):
        with suppress(psutil.NoSuchProcess):
            return [main := psutil.Process(self.process.pid), *main.children(recursive=True)]
        return []

    def reboot(self):
        runs, active = len(self.exits), self._pi.state / "kiang.service.active"
        active.unlink()
        self._pi.car.wait_for(lambda: len(self.exits) > runs, 60)
        if (self._pi.state / "kiang.service.enabled").exists():
            active.touch()

    def _is_wanted(self):
        return not self._ended.is_set() and (self._pi.state / "kiang.service.active").exists()

    def _supervise(self):
        while not self._ended.wait(0.02):
            if self._is_wanted():
                unit = configparser.ConfigParser(interpolation=None)
                unit.read(self._pi.root / "etc/systemd/system/kiang.service")
                with (self._pi.folder / "journal").open("ab") as journal:
                    self._run(unit["Service"], journal)

    def _run(self, unit, journal):
        options = {"cwd": unit["WorkingDirectory"], "stdin": subprocess.DEVNULL, "stdout": journal, "stderr": journal}
        address = self._notices.getsockname().decode().replace("\0", "@")
        notifying = {"NOTIFY_SOCKET": address, "WATCHDOG_USEC": f"{unit['WatchdogSec']}000000"}
        options["start_new_session"] = True
        self.process = subprocess.Popen(shlex.split(unit["ExecStart"]), env=self._pi.env | notifying, **options)
        while self.process.poll() is None and self._is_wanted():
            with suppress(TimeoutError):
                self.fed += b"WATCHDOG=1" in self._notices.recv(1000).split()
        if self.process.poll() is None:
            assert unit["KillMode"] == "control-group"
            for process in (family := self.family):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(signal.SIGTERM)
            self.process.wait()
            psutil.wait_procs(family[1:], 1)
        subprocess.run(shlex.split(unit["ExecStopPost"].lstrip("-")), env=self._pi.env, **options)
        self.exits.append(self.process.returncode)
        if self.process.returncode and unit["Restart"] == "on-failure":
            time.sleep(float(unit["RestartSec"]))
        elif self._is_wanted():
            (self._pi.state / "kiang.service.active").unlink()
