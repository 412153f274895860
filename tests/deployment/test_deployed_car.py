"""A car that has been set up, through a real sshd."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
import segno

import kiang
from parts.link.keys import KEY_FILE, Keys, laptop_keys
from tests.deployment.helpers import refusal, run_kiang, succeed
from tests.drive_process import get_going
from tests.fake_car import NEUTRAL
from tests.fake_hardware.fake_state import CAMERA_MISSING
from tests.fake_phone import FakePhone
from tests.scratch_pi import DESTINATION, SETTINGS, new_pilot


def drive_off(pi, phone):
    def arm():
        phone.sticks["throttle"] = 0
        time.sleep(0.1)
        phone.send("arm")
        time.sleep(0.1)
        phone.sticks["throttle"] = 1

    get_going(pi.car, arm)


def test_a_stock_system_becomes_a_car_that_is_ready_at_boot(pi):
    assert any(line.startswith("apt-get") and "python3-picamera2" in line for line in pi.commands)
    assert "raspi-config nonint do_i2c 0" in pi.commands
    assert (pi.state / "kiang.service.enabled").exists() and (pi.state / "kiang-hotspot.service.enabled").exists()
    assert "include-system-site-packages = true" in (pi.home / "current/pyvenv.cfg").read_text()
    assert (pi.home / "car.toml").read_text() == SETTINGS and pi.first_result["step_ms"]["pretrained"] > 0
    with FakePhone(pi.link) as phone:
        assert not phone.status["armed"] and phone.status["mode"] == "user" and pi.car.throttle == NEUTRAL
        assert "pretrained" in phone.status["pilots"] and not {"rays", "traffic"} & set(phone.status["pilots"])
    fed = pi.systemd.fed
    pi.car.wait_for(lambda: pi.systemd.fed > fed + 1, 60)
    car_keys, own = Keys.load(pi.home / KEY_FILE), Keys.load(laptop_keys())
    assert own.public in car_keys.trusted and car_keys.public in own.trusted
    assert "A paired laptop can teach this car" in (pi.folder / "journal").read_text()
    hotspot = pi.root / "etc/NetworkManager/system-connections/kiang-hotspot.nmconnection"
    assert f"psk={pi.first_result['hotspot']['password']}\n" in hotspot.read_text()
    assert not any(path.stat().st_mode & 0o077 for path in (hotspot, pi.home / KEY_FILE, pi.home / "access.json"))


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="it needs systemd")
def test_systemd_accepts_the_units(pi):
    first_boot = Path(kiang.__file__).with_name("deployment") / "on_car/templates/kiang-first-boot.service"
    units = [*(pi.root / "etc/systemd/system").iterdir(), first_boot]
    verdict = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert len(units) == 3 and verdict.returncode == 0 and "kiang" not in verdict.stdout + verdict.stderr
    assert "\nUser=driver\n" in (pi.root / "etc/systemd/system/kiang.service").read_text()


def test_a_pilot_is_added_offline_and_rolled_back_and_the_cars_own_files_stay(pi, tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    earlier, commands, name = pi.release, len(pi.commands), "it's $(touch x); fast"
    (tmp_path / "other.toml").write_text("\ufeff" + SETTINGS.replace("370", "380"), newline="\r\n")
    pilots = ["--pilot", new_pilot(tmp_path / f"{name}.pilot"), "--pilot", new_pilot(tmp_path / "pid.pilot")]
    result = succeed("deploy", DESTINATION, *pilots, "--config", tmp_path / "other.toml")
    assert result["differences"] == [{"setting": "throttle.neutral", "car": 370, "here": 380}]
    assert (pi.home / "car.toml").read_text() == SETTINGS
    assert all(line.startswith(("systemctl is-active", "systemctl show")) for line in pi.commands[commands:])
    assert urlsplit(result["links"][0]).path == urlsplit(pi.link).path
    with FakePhone(result["links"][0]) as phone:
        assert phone.status["pilot"] == name and {"my-pid", "pid", "pretrained"} < set(phone.status["pilots"])

    plan = succeed("deploy", DESTINATION, "--pilot", new_pilot(tmp_path / "b.pilot"), "--remove", "my-pid", "--dry-run")
    assert plan["pilots"] == ["b", name] and {"add the pilot b", "remove the pilot my-pid"} < set(plan["plan"])
    assert pi.release == result["release"] != earlier

    result = succeed("deploy", DESTINATION, "--rollback")
    with FakePhone(result["links"][0]) as phone:
        assert pi.release == earlier and name not in phone.status["pilots"]


def test_a_pilot_too_slow_for_the_car_is_not_switched_to(pi, tmp_path):
    slow_processor, earlier = pi.root / "python/sitecustomize.py", pi.release
    slow_processor.write_text("import time\nreal = time.perf_counter\ntime.perf_counter = lambda: 1000 * real()\n")
    try:
        said = refusal("deploy", DESTINATION, "--pilot", new_pilot(tmp_path / "heavy.pilot"))
    finally:
        slow_processor.unlink()
    assert "heavy is too slow" in said and f"keeps release {earlier}" in said and pi.release == earlier
    pi.wait_until_ready(after=pi.link)


def test_a_release_whose_service_does_not_start_is_undone(pi, tmp_path):
    earlier = pi.release
    pi.car.unplug_camera()
    try:
        said = refusal("deploy", DESTINATION, "--pilot", new_pilot(tmp_path / "unlucky.pilot"))
        assert "the service cannot start" in refusal("link", DESTINATION)
    finally:
        pi.car.set(CAMERA_MISSING, 0)
    assert f"went back to release {earlier}" in said and "camera" in said and pi.release == earlier


@pytest.mark.parametrize("kilobytes", [1, 30, 900, 2000])
def test_a_connection_that_is_cut_leaves_the_service_running(pi, tmp_path, kilobytes):
    earlier, pi.wifi.limit = pi.release, pi.wifi.sent + 1000 * kilobytes
    said = refusal("deploy", DESTINATION, "--pilot", new_pilot(tmp_path / "cut.pilot"))
    assert "was lost" in said or "could not be used" in said
    assert pi.release == earlier and pi.wait_until_ready() == pi.link


def test_an_armed_car_is_left_alone(pi):
    def on_the_car(*arguments):
        return pi.kiang(*arguments).communicate()[0]

    for intrude in (
        lambda: run_kiang("deploy", DESTINATION).output,
        lambda: run_kiang("pull", DESTINATION, "--out", time.time()).output,
        lambda: on_the_car("drive", "--seconds", "0.1"),
    ):
        for _ in range(5):  # on a busy machine, a late frame may rightly disarm the car first
            with FakePhone(link := pi.wait_until_ready()) as phone:
                drive_off(pi, phone)
                pi.car.wait_for(lambda: json.loads((pi.home / ".service/status.json").read_text())["armed"])
                if "the car is armed" in (said := intrude()):
                    break
        assert "the car is armed" in said and pi.wait_until_ready() == link


def test_another_user_gets_the_car_only_once_it_has_been_handed_over(pi):
    unit, login = pi.root / "etc/systemd/system/kiang.service", pi.user_home / ".bashrc"
    (guests_home := pi.root / "home/guest").mkdir()
    ours = unit.read_text()
    login.write_text(f"export LOGNAME=guest HOME={guests_home}\n")
    try:
        with FakePhone(pi.link) as phone:
            drive_off(pi, phone)
            for command in ("deploy", "link", "pull"):
                assert "runs as driver, not as guest" in refusal(command, DESTINATION)
        assert unit.read_text() == ours and not list(guests_home.iterdir()) and pi.wait_until_ready() == pi.link
        runs = len(pi.systemd.exits)
        pi.car.wait_for(lambda: "is off" in pi.kiang("service", "disable").communicate()[0], 60)
        pi.car.wait_for(lambda: len(pi.systemd.exits) > runs, 60)
        assert "run the service as guest" in succeed("deploy", DESTINATION, "--dry-run")["plan"]
    finally:
        login.unlink()
    unit.write_text(ours.replace("driver", "guest"))  # as if the guest had deployed, and then handed it back
    assert succeed("deploy", DESTINATION)["links"] and unit.read_text() == ours


def test_commands_borrow_the_car_and_hand_it_back(pi, tmp_path, monkeypatch):
    process = pi.systemd.process
    monkeypatch.setitem(pi.env, "HOME", str(tmp_path))  # as under sudo
    assert "No faults" in pi.kiang("doctor").communicate()[0]
    pi.wait_until_ready(after=pi.link)
    assert pi.systemd.process is process and process.poll() is None


def test_neutral_is_written_when_everything_is_killed_and_the_service_comes_back_disarmed(pi):
    with FakePhone(pi.link) as phone:
        drive_off(pi, phone)
        family, runs = pi.systemd.family, len(pi.systemd.exits)
        (pi.home / "car.toml").write_text("[half edited")
        for end in ("suspend", "kill"):
            for process in family:
                getattr(process, end)()
    pi.car.wait_for(lambda: len(pi.systemd.exits) > runs, 60)
    last = pi.car.writes()[-1]
    (pi.home / "car.toml").write_text(SETTINGS)
    assert last.count == NEUTRAL and last.pid not in [process.pid for process in family]
    with FakePhone(link := pi.wait_until_ready(after=pi.link)) as phone:
        assert not phone.status["armed"] and urlsplit(link).path == urlsplit(pi.link).path


def test_one_command_frees_the_car_for_donkeycar_and_a_deploy_does_not_undo_it(pi):
    runs = len(pi.systemd.exits)
    assert "The service is off" in pi.kiang("service", "disable").communicate()[0]
    try:
        pi.car.wait_for(lambda: len(pi.systemd.exits) > runs, 60)
        assert "kiang service enable" in succeed("deploy", DESTINATION)["problem"]
        assert not (pi.state / "kiang.service.enabled").exists() and pi.systemd.process.poll() is not None
    finally:
        pi.kiang("service", "enable").communicate()
    granted = (pi.root / "etc/sudoers.d/kiang").read_text()
    assert all(f"/usr/bin/{line}\n" in granted for line in pi.commands if "--now" in line)


def test_the_links_qr_code_scans(pi):
    said = run_kiang("link", DESTINATION).stdout
    assert pi.link in said and pi.first_result["hotspot"]["password"] in said
    rows = [line for line in said.splitlines() if line.startswith(("█", "▀"))]
    light = np.array([[glyph in half for glyph in row] for row in rows for half in ("█▀", "█▄")])
    light = light[: segno.make(pi.link, error="l", micro=False).symbol_size(border=2)[0]]
    picture = np.kron(np.pad(light, 2, constant_values=True), np.full((8, 8), 255, np.uint8))
    assert cv2.QRCodeDetector().detectAndDecode(picture)[0] == pi.link


def test_a_drive_is_pulled_once_and_the_laptops_edits_are_kept(pi, tmp_path):
    with FakePhone(pi.link) as phone:
        while not phone.status["recorded"]:
            drive_off(pi, phone)
            time.sleep(0.3)
        phone.send("stop")
    pi.kiang("drive", "--seconds", "0.1", "--record", "by hand; $x", "--record-when", "always").communicate()
    pi.wait_until_ready(after=pi.link)

    new_pilot(pi.home / "pilots/tuned.pilot")
    first = succeed("pull", DESTINATION, "--out", tmp_path)
    tubs = list((tmp_path / "recordings").iterdir())
    assert tmp_path / "recordings/by hand; $x" in tubs and sum(len(kiang.open_recording(tub)) > 0 for tub in tubs) > 1
    assert list(tmp_path.glob("stops/*/stop.json")) and (tmp_path / "car.toml").read_text() == SETTINGS
    assert (tmp_path / "pilots/tuned.pilot").exists() and not list(tmp_path.rglob(KEY_FILE))

    (tmp_path / "car.toml").write_text("# mine")
    assert succeed("pull", DESTINATION, "--out", tmp_path)["files"] == 0 < first["files"]
    assert (tmp_path / "car.toml").read_text() == "# mine"

    os.utime(pi.home / "car.toml")
    (image := next(tmp_path.glob("recordings/*/images/*.jpg"))).write_bytes(b"")
    assert succeed("pull", DESTINATION, "--out", tmp_path)["files"] == 2 and image.stat().st_size
    assert [(tmp_path / name).read_text() for name in ("car.toml", "car.toml.old")] == [SETTINGS, "# mine"]


def test_a_pull_that_is_cut_goes_on_from_where_it_was(pi, tmp_path, monkeypatch):
    folder = pi.home / "stops/many"
    folder.mkdir(parents=True)
    for number in range(40):
        (folder / f"{number}.jpg").write_bytes(os.urandom(200_000))
    with monkeypatch.context() as patch:
        patch.setattr(
            os, "utime", lambda path, ns: (path.with_name("1.jpg").exists() and pi.wifi.cut(kill=True)) or None
        )
        said = refusal("pull", DESTINATION, "--out", tmp_path)
    again = succeed("pull", DESTINATION, "--out", tmp_path)
    assert "was lost" in said and again["unchanged"] and again["files"]
    assert all(path.read_bytes() == (tmp_path / "stops/many" / path.name).read_bytes() for path in folder.iterdir())
    shutil.rmtree(folder)
