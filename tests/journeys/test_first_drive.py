"""docs/guides/first-drive.md, on a scratch Pi whose fake hardware drives a simulated car."""

import re
import subprocess
from urllib.parse import urlsplit

import kiang
from tests.deployment.helpers import refusal
from tests.deployment.test_flash import TRIXIE
from tests.guides import Guide
from tests.journeys.car_owner import ESC, SERVO, SETTINGS, STAND_INS, drive_until, new_pi, over_ssh
from tests.live_scene import Floor, live_scene
from tests.scratch_pi import DESTINATION


def imaged_card(pi):
    (boot := pi.root / "boot/firmware").mkdir(parents=True)
    for name, text in (TRIXIE | {"config.txt": "arm_64bit=1\n"}).items():
        (boot / name).write_text(text)
    (pi.root / "etc").mkdir()
    (pi.root / "etc/passwd").write_text(f"driver:x:1000:1000::{pi.user_home}:/bin/sh\n")
    (pi.root / "etc/shadow").write_text("driver:$y$hash:::::::\n")
    return boot


def boot_from(card, pi):
    subprocess.run([card / "kiang/hook.sh"], env=pi.env, check=True)
    (installing := pi.state / "kiang-first-boot.service.active").touch()
    assert "still installing" in refusal("link", DESTINATION)
    unit = (pi.root / "etc/systemd/system" / installing.stem).read_text()
    command = re.search("ExecStart=(.*)", unit)[1].replace("/boot/firmware", str(card))
    subprocess.run(command.split(), env=pi.env, check=True)


def test_from_a_fresh_card_to_the_shipped_pilot(tmp_path):
    (laptop := tmp_path / "work").mkdir()
    (laptop / "car.toml").write_text(SETTINGS)
    (left, centre, right), (neutral, full) = SERVO, ESC
    with new_pi(tmp_path, "aarch64") as pi:
        card, floor = imaged_card(pi), Floor(pi.car, SERVO, ESC)
        with Guide("first-drive", laptop, STAND_INS | {"/Volumes/bootfs": card}) as guide:
            hotspot = guide.run("kiang flash", "--json")["hotspot"]
            boot_from(card, pi)
            bookmark = guide.run("kiang link", "--json")["links"][0]
            assert urlsplit(bookmark).path == urlsplit(hotspot["link"]).path

            said = over_ssh(guide, "doctor", status=1)
            assert "kiang calibrate steering" in said and "faults found in: calibration" in said
            over_ssh(guide, "calibrate steering", typed=["y", centre, "", left, "", right, ""])
            assert not any(write.count for write in pi.car.writes())
            over_ssh(guide, "calibrate throttle", typed=["y", neutral, "", neutral + 10, "", full, "", "n"])
            assert "No faults" in over_ssh(guide, "doctor --pilot pretrained")

            link = pi.wait_until_ready()
            assert urlsplit(link).path == urlsplit(bookmark).path and pi.car.throttle == neutral
            with live_scene(pi.car, floor):
                driven_from = len(pi.car.writes())
                drive_until(link, lambda: floor.metres > 0.3, mode="user", throttle=1)
                status = drive_until(link, lambda: floor.metres > 6)
            assert status["pilot"] == "pretrained" and status["stop_reason"]
            fastest = max(write.count for write in pi.car.writes()[driven_from:])
            assert fastest <= neutral + 10 + 0.3 * (full - neutral - 10) + 1
            pi.car.wait_for(lambda: pi.car.throttle == neutral)

            assert "--config pulled" in guide.run("kiang pull")
    (tub,) = laptop.glob("pulled/*/recordings/*")
    assert set(kiang.open_recording(tub).modes) == {"user", "local"}
