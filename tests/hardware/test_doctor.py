import json
import os
import shutil
import struct
import sys
import time
from unittest.mock import Mock

import numpy as np
import pytest

from kiang import checkup
from tests.fake_car import CALIBRATED, NEUTRAL
from tests.fake_hardware import fake_state as fake
from tests.hardware.helpers import kiang
from tests.pilots import blind_pilot_file
from vehicle.pilot import Pilot
from vehicle.view import View


@pytest.fixture(autouse=True)
def healthy_computer(fake_car, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=10**10))
    monkeypatch.setattr(checkup.health, "temperature", lambda: 50.0)


def faults(car, pilot=None):
    return {check: message for check, result, message in checkup.examine(car.config_path, pilot) if result == "fault"}


def test_a_healthy_car_has_no_faults_and_does_not_move(fake_car):
    assert faults(fake_car) == {}
    assert {write.count for write in fake_car.writes()} == {NEUTRAL}


@pytest.mark.parametrize(
    ("switch", "value", "check", "fix"),
    [
        (fake.BUS_OFF, 1, "drive train", "raspi-config"),
        (fake.ADDRESS, 0x41, "drive train", "answers at 0x41: set drive_train.address"),
        (fake.BUS_FAILING, 1, "drive train", "check the SDA"),
        (fake.CAMERA_MISSING, 1, "camera", "ribbon"),
    ],
)
def test_a_hardware_fault_is_named_with_its_fix(fake_car, switch, value, check, fix):
    fake_car.set(switch, value)
    assert fix in faults(fake_car)[check]


def test_faults_of_the_computer_are_all_found_at_once(fake_car, tmp_path, monkeypatch):
    (tmp_path / "picamera2.py").write_text("raise ValueError('numpy.dtype size changed')")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "vcgencmd").write_text(f"#!{sys.executable}\nprint('throttled=0x50000')")
    (tmp_path / "vcgencmd").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(checkup, "struct", Mock(struct, calcsize=lambda _: 4))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: Mock(free=2 * 10**8))
    found = faults(fake_car)
    expected = {"system": "32-bit", "power": "under-voltage since boot", "disk": "200 MB", "camera": "simplejpeg"}
    assert found.keys() == expected.keys()
    assert all(words in found[check] for check, words in expected.items())


def test_a_real_pilot_keeps_up(fake_car, tmp_path):
    pytest.importorskip("torch")
    assert faults(fake_car, str(blind_pilot_file(tmp_path / "new.pilot"))) == {}


class SlowPilot(Pilot):
    view = View()

    def start(self, world):
        pass

    def decide(self, observation, percept, applied):
        time.sleep(0.1)
        return np.zeros((1, 2))


def test_a_pilot_that_is_too_slow_or_learned_another_view(fake_car, monkeypatch):
    monkeypatch.setattr("kiang.pilots.load_pilot", lambda _: SlowPilot())
    assert "frames come every 33 ms" in faults(fake_car, "slow")["pilot"]
    fake_car.config_path.write_text(CALIBRATED + "[camera]\nsensor_crop = 'centre'")
    assert "full view" in faults(fake_car, "slow")["pilot"]


def test_the_command_fails_on_a_fault(fake_car):
    fake_car.config_path.write_text("[steering]\nlfet = 1")
    result = kiang("doctor", "--json", "--config", fake_car.config_path)
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (1, False)
    assert "did you mean left" in report["checks"][-1]["message"]
