"""Real processes and real signals."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from parts.actuator.client import DriveTrain
from tests.fake_car import NEUTRAL
from tests.hardware.helpers import driving
from vehicle.config import load_config
from vehicle.errors import KiangError

LOOP = """
import sys, time
from pathlib import Path
from tests.hardware.helpers import driving
from vehicle.config import load_config
with driving(load_config(Path(sys.argv[1])), 0.0, 0.3):
    time.sleep(60)
"""
WRITE_NEUTRAL = [sys.executable, "-P", "-m", "parts.actuator.neutral"]


@pytest.fixture
def loop(fake_car):
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", LOOP, fake_car.config_path], cwd=root, process_group=0) as process:
        try:
            fake_car.wait_for(lambda: fake_car.throttle == 409, 30)
            yield process
        finally:
            process.kill()


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP"])
def test_neutral_after_a_signal_to_the_loops_whole_group(fake_car, loop, name):
    actuator = fake_car.writes()[-1].pid
    os.killpg(loop.pid, getattr(signal, name))
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
    assert fake_car.writes()[-1].pid == actuator != loop.pid
    loop.kill()
    fake_car.wait_for(lambda: has_ended(actuator))


def test_the_process_outlives_the_loop_to_get_neutral_over_a_failed_bus(fake_car, loop):
    fake_car.fail_bus()
    loop.kill()
    time.sleep(0.5)
    fake_car.mend_bus()
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)


def test_a_second_driver_is_refused_and_disturbs_nothing(fake_car, loop):
    with pytest.raises(KiangError, match="already in use"):
        DriveTrain(load_config(fake_car.config_path))
    refused = subprocess.run([*WRITE_NEUTRAL, fake_car.config_path], capture_output=True, text=True)
    assert refused.returncode and "already in use" in refused.stderr
    assert len({write.pid for write in fake_car.writes()}) == 1


def test_the_neutral_command_stops_a_car_whose_processes_all_died(fake_car, loop):
    actuator = fake_car.writes()[-1].pid
    fake_car.fail_bus()  # so that neither can write neutral when it sees the other go
    os.kill(actuator, signal.SIGKILL)
    loop.kill()
    fake_car.wait_for(lambda: has_ended(actuator) and has_ended(loop.pid))
    fake_car.mend_bus()
    subprocess.run([*WRITE_NEUTRAL, fake_car.config_path], check=True)
    assert fake_car.throttle == NEUTRAL
    assert fake_car.writes()[-1].pid not in (actuator, loop.pid)


@pytest.mark.parametrize("name", ["SIGKILL", "SIGSTOP", "SIGTERM"])
def test_losing_the_actuator_process_ends_at_neutral_with_a_fault(fake_car, name):
    with driving(load_config(fake_car.config_path), 0.0, 0.3) as drive_train:
        fake_car.wait_for(lambda: fake_car.throttle == 409)
        os.kill(drive_train.pid, getattr(signal, name))
        fake_car.wait_for(lambda: "actuator process" in (drive_train.stop_reason or ""))
        assert (fake_car.throttle, drive_train.applied, drive_train.armed) == (NEUTRAL, (0, 0), False)
        fake_car.wait_for(lambda: has_ended(drive_train.pid))
        with pytest.raises(KiangError, match="actuator process"):
            drive_train.send(0, 0.3, time.monotonic())


def test_cap_and_trim_change_while_driving_and_closing_leaves_neutral(fake_car):
    with driving(load_config(fake_car.config_path), 0.0, 1.0) as drive_train:
        fake_car.wait_for(lambda: drive_train.applied == (0, 0.3))
        drive_train.throttle_cap, drive_train.steering_trim = 0.5, -0.2
        fake_car.wait_for(lambda: (fake_car.throttle, fake_car.steering) == (435, 392))
        with pytest.raises(KiangError, match="between 0 and 1"):
            drive_train.throttle_cap = float("nan")
    assert fake_car.throttle == NEUTRAL
    assert has_ended(drive_train.pid)
    drive_train.disarm()
    with DriveTrain(load_config(fake_car.config_path)) as again:
        assert not again.armed


def test_closing_over_a_dead_bus_says_that_the_wheels_may_be_turning(fake_car):
    with pytest.raises(KiangError, match="cut the power"), driving(load_config(fake_car.config_path), 0.0, 0.3):
        fake_car.wait_for(lambda: fake_car.throttle == 409)
        fake_car.fail_bus()


def test_the_process_imports_nothing_large():
    code = "import sys, parts.actuator.process; print({'numpy', 'pydantic', 'cv2', 'click'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).strip() == "set()"
