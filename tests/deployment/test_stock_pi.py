"""What can go wrong before there is a release."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang.deployment.connection import connect, ssh_command
from tests.deployment.helpers import refusal, succeed
from tests.scratch_pi import DESTINATION, SETTINGS
from tests.tflite_models import write_model
from vehicle.errors import KiangError


def test_a_dry_run_shows_the_plan_with_the_extras_that_are_needed_and_changes_nothing(stock_pi, tmp_path):
    write_model(tmp_path / "old.tflite")
    (tmp_path / "radio.toml").write_text(f'{SETTINGS}[radio]\nreceiver = "pigpio_rc"\n')
    before = sorted(tmp_path.rglob("*"))
    options = ("--pilot", tmp_path / "old.tflite", "--config", tmp_path / "radio.toml", "--dry-run")
    plan = "\n".join(succeed("deploy", DESTINATION, *options)["plan"])
    assert all(step in plan for step in ("python3-picamera2", "I2C", "[donkeycar,pi,tflite]", "pilot old", "car.toml"))
    assert set(tmp_path.rglob("*")) - set(before) == {stock_pi.state / "commands", tmp_path / "sshd.log"}
    assert all(line.startswith(("dpkg-query", " ", "systemctl show")) for line in stock_pi.commands)


def test_each_missing_thing_is_named(stock_pi, tmp_path, monkeypatch):
    (tmp_path / "broken.pilot").write_text("no zip")
    assert "no pilot file" in refusal("deploy", DESTINATION, "--pilot", "absent.pilot")
    assert "damaged" in refusal("deploy", DESTINATION, "--pilot", tmp_path / "broken.pilot")
    assert "no earlier release" in refusal("deploy", DESTINATION, "--rollback")
    assert "no release yet" in refusal("link", DESTINATION)
    assert "nothing of Kiang's" in refusal("pull", DESTINATION)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    assert "needs the internet" in refusal("deploy", DESTINATION)
    assert not stock_pi.home.exists()


def test_a_host_whose_key_has_changed_is_refused(stock_pi, tmp_path, capfd):
    (tmp_path / "laptop/known_hosts").write_text(f"{DESTINATION} {(tmp_path / 'user_key.pub').read_text()}")
    assert "could not be used" in refusal("deploy", DESTINATION)
    assert "Host key verification failed" in capfd.readouterr().err


def test_sudo_may_want_a_password_and_login_scripts_may_chatter(stock_pi):
    (stock_pi.state / "password").write_text("it's $ecret")
    (stock_pi.user_home / ".bashrc").write_text("printf 'Welcome'\n")
    assert "run this in a terminal" in refusal("deploy", DESTINATION)
    with connect(DESTINATION) as car:
        assert [car.ask("sudo_accepts", password=word) for word in ("wrong", "it's $ecret")] == [False, True]


def test_whoever_logs_in_as_root_deploys_as_the_first_ordinary_user(stock_pi, capfd):
    etc = stock_pi.root / "etc"
    etc.mkdir()
    (stock_pi.user_home / ".bashrc").write_text("export LOGNAME=root HOME=/absent\n")
    (etc / "passwd").write_text(f"root:x:0:0::/absent:/bin/sh\ndriver:x:1000:1000::{stock_pi.user_home}:/bin/sh\n")
    (etc / "shadow").write_text("root:$y$hash:::::::\ndriver:!:::::::\n")
    assert "could not be used" in refusal("deploy", DESTINATION) and "does not run as root" in capfd.readouterr().err
    (etc / "shadow").write_text("root:$y$hash:::::::\ndriver:$y$hash:::::::\n")
    assert "run the service as driver" in succeed("deploy", DESTINATION, "--dry-run")["plan"]
    assert "acting as driver" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("destination", "arguments"),
    [
        ("pi@car.local", ["--", "pi@car.local"]),
        ("my_car", ["--", "my_car"]),
        ("pi@10.42.0.1:2222", ["-p", "2222", "--", "pi@10.42.0.1"]),
        ("ssh://pi@[fe80::1%wlan0]:22", ["-p", "22", "--", "pi@fe80::1%wlan0"]),
    ],
)
def test_addresses_as_people_write_them(destination, arguments):
    assert ssh_command(destination)[-len(arguments) - 1 : -1] == arguments


@given(st.text("ab@:-.[]$`;' \n", max_size=8))
def test_no_address_becomes_an_option_or_reaches_a_shell(destination):
    try:
        *_, login, remote = ssh_command(destination)
    except KiangError as error:
        assert "USER@HOST" in str(error)
    else:
        assert remote == ssh_command("car")[-1] and not login.startswith("-") and not set(login) & set("$`;' \n")
