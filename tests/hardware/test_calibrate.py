import signal
import subprocess

import pytest

from tests.fake_car import CALIBRATED, NEUTRAL
from tests.hardware.helpers import KIANG, kiang
from vehicle.config import load_config


def calibrate(car, what, *answers):
    return kiang("calibrate", what, "--config", car.config_path, input="\n".join(answers) + "\n")


def test_steering_finds_a_reversed_servo_and_keeps_comments(fake_car):
    fake_car.config_path.write_text("# Blue car\n" + CALIBRATED + "[dynamics]\nsteering_trim = 0.1\ndelay = 0.1\n")
    centre, left, right = ["++", "-2", ""], ["", "left", "1500", "300", ""], ["350", "", "455", ""]
    result = calibrate(fake_car, "steering", "y", *centre, *left, *right)
    for objection in ("must differ from the centre", "whole number", "Counts run from", "must be above the centre"):
        assert objection in result.stderr
    servo = load_config(fake_car.config_path).steering
    assert (servo.left, servo.centre, servo.right) == (300, 383, 455)
    assert fake_car.config_path.read_text().startswith("# Blue car\n")
    assert load_config(fake_car.config_path).measured == {"delay"}
    assert {write.count for write in fake_car.writes(channel=1)} <= {375, 385, 383, 300, 350, 455}
    assert {write.count for write in fake_car.writes()} == {NEUTRAL}


def test_throttle_calibrates_a_new_car_and_leaves_it_at_the_new_neutral(fake_car):
    fake_car.config_path.write_text("")
    result = calibrate(fake_car, "throttle", "y", "365", "", "380", "", "480", "", "y", "350", "", "250", "", "n")
    assert result.returncode == 0, result.stderr
    esc = load_config(fake_car.config_path).throttle
    assert (esc.reverse, esc.reverse_start, esc.neutral, esc.forward_start, esc.forward) == (250, 350, 365, 380, 480)
    assert {380, 480, 350, 250} <= {write.count for write in fake_car.writes()}
    assert fake_car.throttle == 365


def test_nothing_moves_unless_the_wheels_are_off_the_ground(fake_car):
    assert calibrate(fake_car, "throttle", "").returncode
    assert fake_car.writes() == []


@pytest.mark.parametrize("ending", ["SIGINT", "SIGKILL", "end of input"])
def test_however_it_ends_the_car_is_at_neutral_and_the_file_is_unchanged(fake_car, ending):
    command = [*KIANG, "calibrate", "throttle", "--config", fake_car.config_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        process.stdin.write(b"y\n420\n")
        fake_car.wait_for(lambda: fake_car.throttle == 420, 30)
        if ending.startswith("SIG"):
            process.send_signal(getattr(signal, ending))
    assert process.returncode
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
    assert fake_car.config_path.read_text() == CALIBRATED


@pytest.mark.parametrize(("answers", "left_at"), [(["y"], None), (["y", "380"], None), (["y", "365", "", "400"], 365)])
def test_giving_up_on_a_new_car_leaves_no_pulse_but_a_confirmed_neutral(fake_car, answers, left_at):
    fake_car.config_path.write_text("")
    assert calibrate(fake_car, "throttle", *answers).returncode
    assert 370 in {write.count for write in fake_car.writes()}
    assert fake_car.throttle == left_at
