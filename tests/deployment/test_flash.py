import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kiang.deployment.wheels import SYSTEMS, WheelCache
from tests.deployment.helpers import refusal, succeed
from tests.fake_phone import FakePhone
from tests.scratch_pi import SETTINGS, SYSTEM_PYTHON, new_pilot

KERNEL = "console=serial0,115200 console=tty1 root=PARTUUID=0a1b2c3d-02 rootfstype=ext4 fsck.repair=yes rootwait"
RUN_ONCE = "systemd.run=/boot/firstrun.sh systemd.run_success_action=reboot systemd.unit=kernel-command-line.target"
BOOKWORM = {
    "cmdline.txt": f"{KERNEL} quiet init=/usr/lib/raspberrypi-sys-mods/firstboot {RUN_ONCE}",
    "firstrun.sh": "#!/bin/bash\nimager_custom set_wlan 'Café' 'secret' 'GB'\nrm -f /boot/firstrun.sh\nexit 0\n",
    "issue.txt": "Raspberry Pi reference 2025-05-13\n",
}
TRIXIE = {
    "cmdline.txt": f"{KERNEL} resize cfg80211.ieee80211_regdom=GB ds=nocloud;i=rpi-imager-1\n",
    "user-data": "#cloud-config\nusers:\n- name: driver\n",
    "network-config": "network:\n  version: 2\n",
    "meta-data": "instance-id: rpi-imager-1\n",
}


@pytest.fixture
def card(tmp_path, index, monkeypatch):
    """Makes a boot partition, on a laptop that has every wheel and no internet."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "laptop"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", "")
    monkeypatch.chdir(tmp_path)
    for python in SYSTEMS:
        shutil.copytree(index["PIP_FIND_LINKS"], WheelCache(python).folder)

    def make(files, boot=tmp_path / "boot fs"):
        boot.mkdir(parents=True)
        for name, text in ({"config.txt": "arm_64bit=1\n", "kernel8.img": ""} | files).items():
            (boot / name).parent.mkdir(exist_ok=True)
            (boot / name).write_bytes(text.encode())
        return boot

    return make


def contents(boot):
    return {path.name: path.read_bytes().decode() for path in boot.iterdir() if path.is_file()}


def test_on_bookworm_imagers_script_gains_one_line_that_outlives_the_pis_rewriting(card):
    before = contents(boot := card(BOOKWORM))
    for _ in range(2):
        succeed("flash", boot)
    script = contents(boot)["firstrun.sh"]
    assert contents(boot) | {"firstrun.sh": script.replace("sh /boot/firmware/kiang/hook.sh\n", "", 1)} == before
    kept_by_the_pi = re.split(r"(?m)^.*rm.*firstrun\.sh$", script)[0]
    assert script.startswith("#!/bin/bash\n") and "kiang/hook.sh" in kept_by_the_pi and "set_wlan" in kept_by_the_pi


@pytest.mark.parametrize("saved", ["{}", "{}\r\n", "\ufeff{}\n\n"])
def test_on_trixie_only_the_kernels_line_changes(card, saved):
    line = TRIXIE["cmdline.txt"].strip()
    before = contents(boot := card(TRIXIE | {"cmdline.txt": saved.format(line)}))
    for _ in range(2):
        succeed("flash", boot)
    hooked = f"{line} {RUN_ONCE.replace('/boot/firstrun.sh', '/boot/firmware/kiang/hook.sh')}\n"
    assert contents(boot) == before | {"cmdline.txt": hooked}


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "not a Raspberry Pi's boot partition"),
        ({"cmdline.txt": "my notes"}, "not a Raspberry Pi's boot partition"),
        (TRIXIE | {"kernel7l.img": ""}, "32-bit"),
        (BOOKWORM | {"issue.txt": "Raspberry Pi reference 2023-05-03"}, "Bookworm or Trixie"),
        ({"cmdline.txt": f"{KERNEL} systemd.run=/boot/mine.sh"}, "not Imager's"),
        ({"cmdline.txt": f"{KERNEL}\nquiet"}, "several lines"),
        (TRIXIE | {"kiang/notes.txt": "mine"}, "did not write"),
    ],
)
def test_anything_but_a_suitable_partition_is_refused_untouched(card, files, message):
    boot = card(files)
    before = contents(boot), sorted(boot.rglob("*"))
    assert message in refusal("flash", boot) and (contents(boot), sorted(boot.rglob("*"))) == before


def test_an_image_or_a_device_is_never_written_to(card, tmp_path):
    (tmp_path / "card.img").write_bytes(b"partitions")
    assert "not a folder" in refusal("flash", tmp_path / "card.img")
    assert (tmp_path / "card.img").read_bytes() == b"partitions"


def test_the_pi_installs_the_release_once_it_has_a_user_and_the_internet(stock_pi, card, tmp_path):
    pi, boot = stock_pi, card(TRIXIE, stock_pi.root / "boot/firmware")
    Path("car.toml").write_text(SETTINGS)
    flashed = succeed("flash", boot, "--pilot", new_pilot(tmp_path / "first.pilot"))

    subprocess.run([boot / "kiang/hook.sh"], env=pi.env, check=True)
    assert (boot / "cmdline.txt").read_text() == TRIXIE["cmdline.txt"]
    assert (pi.state / "kiang-first-boot.service.enabled").exists()
    unit = (pi.root / "etc/systemd/system/kiang-first-boot.service").read_text()
    command = re.search("ExecStart=(.*)", unit)[1].replace("/boot/firmware", str(boot)).split()
    assert command[0] == SYSTEM_PYTHON

    def attempt():
        return subprocess.run(command, env=pi.env, capture_output=True, text=True)

    (pi.root / "etc/passwd").write_text(
        f"pi:x:1000:1000::/absent:/bin/bash\ndriver:x:1001:1001::{pi.user_home}:/bin/sh\n"
    )
    (pi.root / "etc/shadow").write_text("pi:!:::::::\n")
    assert attempt().returncode and "no user yet" in (boot / "kiang/problem.txt").read_text()
    (pi.root / "etc/shadow").write_text("pi:!:::::::\ndriver:$y$hash:::::::\n")
    (pi.state / "offline").touch()
    assert attempt().returncode and "needs the internet" in (boot / "kiang/problem.txt").read_text()
    (pi.state / "offline").rename(pi.state / "interrupted")  # by a power cut, while apt was installing
    assert (done := attempt()).returncode == 0, done.stderr

    assert not (boot / "kiang").exists() and not (pi.state / "kiang-first-boot.service.enabled").exists()
    with FakePhone(link := pi.wait_until_ready()) as phone:
        assert phone.status["pilot"] == "first" and not phone.status["armed"]
    assert link.split("/")[-2] in flashed["hotspot"]["link"] and (pi.home / "car.toml").read_text() == SETTINGS
    assert not any(step.startswith("write") for step in succeed("deploy", "car", "--dry-run")["plan"])
