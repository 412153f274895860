"""Real processes and real signals. How long each stop takes is measured by benchmarks/stop_times.py."""

import json
import os
import signal
import time

import pytest

import kiang
from parts.link.keys import KEY_FILE, own_keys
from tests.drive_process import get_going
from tests.fake_car import NEUTRAL
from tests.fake_phone import FakePhone


@pytest.fixture
def moving(kiang_drive, fake_car):
    drive = kiang_drive("--pilot", "steady")
    with FakePhone(drive.link) as phone:
        get_going(fake_car, lambda: phone.send("arm"))
        yield drive, phone


def stop_logs(car):
    return sorted((car.folder / "stops").glob("*/stop.json"))


def twice(drive):
    drive.signal(signal.SIGINT)
    time.sleep(0.01)
    drive.signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("end", "reason"),
    [
        (twice, "Ctrl-C"),
        (lambda drive: drive.signal(signal.SIGTERM), "SIGTERM"),
        (lambda drive: drive.signal(signal.SIGHUP), "SIGHUP"),
    ],
)
def test_a_signal_ends_the_drive_in_good_order(moving, fake_car, end, reason):
    drive, _ = moving
    end(drive)
    assert drive.wait() == 0 and "Drove" in drive.output
    assert fake_car.writes()[0].count == fake_car.throttle == NEUTRAL
    assert json.loads(stop_logs(fake_car)[-1].read_text())["reason"] == reason


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda drive: drive.break_pilot("raise"), "the pilot broke"),
        (lambda drive: drive.break_pilot("nan"), "not a command"),
        (lambda drive: drive.break_pilot("hang"), "stuck for 5 s in decide_or_fail()"),
        (lambda drive: drive.car.freeze_camera(), "camera"),
        (lambda drive: os.kill(drive.car.writes()[-1].pid, signal.SIGKILL), "actuator process died"),
    ],
    ids=["raise", "nan", "hang", "frozen-camera", "dead-actuator"],
)
def test_a_fault_stops_the_car_is_logged_and_exits_non_zero(moving, fake_car, fault, message):
    drive, _ = moving
    fault(drive)
    assert drive.wait() == 1 and message in drive.output
    assert fake_car.throttle == NEUTRAL
    log = stop_logs(fake_car)[-1]
    assert json.loads(log.read_text())["fault"]
    assert kiang.open_recording(log.parent).frame(0).shape == (120, 160, 3)


def test_killing_the_process_group_stops_the_car(moving, fake_car):
    os.killpg(moving[0].process.pid, signal.SIGKILL)
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)


def test_a_suspended_drive_stops_and_stays_stopped_whatever_queued_up(moving, fake_car):
    drive, phone = moving
    drive.signal(signal.SIGSTOP)
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
    stopped = len(fake_car.writes())
    phone.send("arm")
    time.sleep(0.4)
    drive.signal(signal.SIGCONT)
    drive.wait_to_say("Not armed")
    assert {write.count for write in fake_car.writes()[stopped - 1 :]} == {NEUTRAL}
    get_going(fake_car, lambda: phone.send("arm"))


def test_a_second_drive_is_refused_and_leaves_the_first_alone(kiang_drive, fake_car):
    first = kiang_drive()
    first.wait_to_say("Ready")
    second = kiang_drive()
    assert second.wait() == 1 and "already" in second.output
    assert first.process.poll() is None and len({write.pid for write in fake_car.writes()}) == 1


def test_arm_drives_under_the_cap_for_the_seconds_given_and_lets_no_laptop_in(kiang_drive, fake_car):
    own_keys(fake_car.config_path.with_name(KEY_FILE))
    drive = kiang_drive("--pilot", "steady", "--arm", "--seconds", 0.4, "--throttle-cap", 0.2)
    drive.wait()
    assert "can teach" not in drive.output and "link://" not in drive.output
    counts = [write.count for write in fake_car.writes()]
    assert counts[0] == counts[-1] == NEUTRAL and max(counts) == NEUTRAL + 0.2 * 130


def test_arm_is_refused_on_an_uncalibrated_car(kiang_drive, fake_car):
    fake_car.config_path.write_text("")
    drive = kiang_drive("--pilot", "steady", "--arm", "--seconds", 1)
    assert drive.wait() == 1 and "kiang calibrate throttle" in drive.output
    assert fake_car.throttle is None


def test_an_unattended_run_that_stalled_exits_non_zero(kiang_drive, fake_car):
    drive = kiang_drive("--pilot", "steady", "--arm", "--seconds", 2)
    drive.wait_to_say("Armed")
    drive.break_pilot("hang")
    drive.wait_to_say("Stopped")
    drive.mend_pilot()
    assert drive.wait() == 1 and "the car stopped itself" in drive.output
