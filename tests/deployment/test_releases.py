"""The parts of a deploy that need no ssh."""

import io
import itertools
import os
import socket
import subprocess
import sys
import tomllib
import zipfile
from contextlib import nullcontext, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from kiang.deployment import self_check
from kiang.deployment.on_car import hotspot
from kiang.deployment.on_car.releases import KEPT_RELEASES, Release, Releases, digest_of
from kiang.deployment.packing import code_zip, zipped
from kiang.deployment.service import Attendant
from kiang.deployment.wheels import SYSTEMS, pins_for
from tests.drive_process import ROOT
from vehicle.errors import KiangError
from vehicle.hardware_config import DONKEY_DRIVE_TRAINS
from vehicle.loop import Vehicle

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


class PowerCut(BaseException):
    pass


def install(home, edition):
    releases, digests = Releases(home), []
    for members in ({"code.py": edition.encode()}, {"pilot": edition.encode()}, {"x-1.data/purelib/library.py": b""}):
        digests.append(digest_of(parcel := io.BytesIO(zipped(members))))
        releases.unpack(digests[-1], parcel)
    releases.switch(releases.build(Release("3.11", [], {"x==1": digests[2]}, digests[0], {"p": digests[1]}, "p")))
    releases.prune()


def editions(home):
    """Of the current release and each earlier one, which must all be whole."""
    found = []
    for name in Releases(home).history():
        folder = home / "releases" / name
        code, library = map(Path, next(folder.glob("lib/*/site-packages/kiang.pth")).read_text().splitlines())
        assert (folder / "bin/python").exists() and (library / "library.py").exists()
        found.append((code / "code.py").read_text())
        assert Path(Releases(home).pilot(name, "p")).read_text() == found[-1]
    return found


def test_stopping_at_any_change_to_the_disk_leaves_whole_releases(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    left = [-1]

    def failing(change):
        def attempt(*arguments, **options):
            if left[0] == 0:  # and stays so: nothing gets to tidy up
                raise PowerCut
            left[0] -= 1
            return change(*arguments, **options)

        return attempt

    for name in ("mkdir", "rename", "replace", "symlink", "unlink", "rmdir"):
        monkeypatch.setattr(os, name, failing(getattr(os, name)))
    for edition in "abc":
        install(tmp_path, edition)
    for changes in itertools.count():
        before, left[0] = editions(tmp_path), changes
        with suppress(PowerCut):
            install(tmp_path, f"cut {changes}")
        finished, left[0] = left[0] > 0, -1
        assert editions(tmp_path)[:2] in (before[:2], [f"cut {changes}", before[0]])
        install(tmp_path, f"after {changes}")
        assert len(editions(tmp_path)) == KEPT_RELEASES and len(Releases(tmp_path).stored()) == 2 * KEPT_RELEASES + 1
        if finished:
            break
    assert changes > 20


def test_a_damaged_parcel_and_a_newer_release_are_refused(tmp_path):
    with pytest.raises(KiangError, match="damaged"):
        Releases(tmp_path).unpack("0" * 32, io.BytesIO(zipped({})))
    with pytest.raises(KiangError, match="upgrade Kiang"):
        Release.parse({"version": 2})


@pytest.mark.parametrize("python", SYSTEMS)
@pytest.mark.parametrize("extra", ["pi", "tflite", "donkeycar"])
def test_the_cars_pins_meet_the_projects_requirements(python, extra):
    pins = dict(pin.split("==") for pin in pins_for(python, ["pi", extra]))
    for line in PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"][extra]:
        wanted = Requirement(line)
        version = pins.get(canonicalize_name(wanted.name))
        assert version and version in wanted.specifier, f"{line}: run constraints/car.py"
    assert pins["numpy"].startswith({"3.11": "1.24.", "3.13": "2.2."}[python])  # as picamera2 was built
    assert not {"torch", "numba", "gymnasium"} & set(pins)


def drive_train(kind):
    return {"drive_train": {"kind": kind, "donkey": DONKEY_DRIVE_TRAINS[kind]}}


INPUT_PIN = {"part": "pins.input_pin_by_id", "args": {"pin_id": "PIGPIO.BCM.13"}}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (drive_train("DC_TWO_WHEEL"), "pip install --user rpi-lgpio"),
        (drive_train("VESC"), "PyVESC"),
        ({"radio": {"receiver": "pigpio_rc"}}, "--user pigpio"),
        ({"sensors": [{"part": "imu.IMU"}]}, "mpu6050-raspberrypi"),
        ({"sensors": [{"part": "tachometer.GpioEncoder", "args": {"gpio_pin": INPUT_PIN}}]}, "--user pigpio"),
        ({"sensors": [{"part": "imu.IMV"}]}, "has no imu.IMV"),
        (drive_train("MM1") | {"sensors": [{"part": "odometer.Odometer"}]}, None),
    ],
)
def test_the_self_check_fails_on_a_missing_driver_without_opening_anything(settings, message, monkeypatch):
    for name in ("import_driver", "import_donkeycar"):  # they would change this process for later tests
        monkeypatch.setattr(self_check, name, lambda: None)
    for module in ("RPi.GPIO", "pyvesc", "pigpio", "mpu6050"):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(KiangError, match=message) if message else nullcontext():
        self_check.check({}, tomlkit.dumps(settings | {"camera": {"source": "usb"}}))


def test_an_installed_kiang_sends_the_same_code_as_its_checkout(tmp_path):
    with zipfile.ZipFile(io.BytesIO(code := code_zip())) as archive:
        archive.extractall(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == set(
        PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    )
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    script = "import sys; from kiang.deployment.packing import code_zip; sys.stdout.buffer.write(code_zip())"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == code


def test_only_a_turning_loop_feeds_the_watchdog(monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.setblocking(False)
        monkeypatch.setenv("NOTIFY_SOCKET", systemd.getsockname().decode().replace("\0", "@"))

        def stall():
            with pytest.raises(BlockingIOError):
                systemd.recv(100)

        loop = Vehicle()
        loop.controls, loop.phone_page = SimpleNamespace(safety=SimpleNamespace(armed=False)), None
        monkeypatch.setattr("parts.actuator.loan.publish", lambda **_: None)
        loop.add(SimpleNamespace(run=stall))
        Attendant().join(loop)
        loop.start(max_loop_count=1)
        assert {b"READY=1", b"WATCHDOG=1"} < set(systemd.recv(100).split())


@pytest.mark.parametrize(
    ("states", "raised"),
    [
        (["disconnected"] * 8, 1),
        (["disconnected"] * 7 + ["connecting (configuring)"] + ["disconnected"] * 7, 0),
        (["connected"] * 20, 0),
    ],
)
def test_the_hotspot_rises_only_after_a_while_without_wifi(monkeypatch, states, raised):
    answers, commands = iter(states), []

    def nmcli(command, **_):
        commands.append(command)
        devices = f"wifi:{next(answers)}\nwifi-p2p:disconnected\nethernet:unavailable\n" if "device" in command else ""
        return SimpleNamespace(stdout=devices)

    monkeypatch.setattr(hotspot, "subprocess", SimpleNamespace(run=nmcli))
    monkeypatch.setattr(hotspot, "time", SimpleNamespace(sleep=lambda seconds: None))
    with pytest.raises(StopIteration):
        hotspot.main()
    assert commands.count(["nmcli", "connection", "up", "kiang-hotspot"]) == raised
