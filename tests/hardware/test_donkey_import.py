import json
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang.donkey_import import import_myconfig
from kiang.python_settings import read_settings
from parts.actuator.wheels import Wheels
from tests.hardware.helpers import kiang
from vehicle.config import load_config
from vehicle.errors import KiangError
from vehicle.hardware_config import DONKEY_DRIVE_TRAINS

OLD = """
STEERING_CHANNEL = 3
STEERING_LEFT_PWM = 300
STEERING_RIGHT_PWM = 445
THROTTLE_FORWARD_PWM = 420
THROTTLE_STOPPED_PWM = 360
THROTTLE_REVERSE_PWM = 310
"""
TABLE = {
    "PWM_STEERING_PIN": "PCA9685.1:41.5",
    "PWM_STEERING_SCALE": 1.0,
    "PWM_STEERING_INVERTED": False,
    "PWM_THROTTLE_PIN": "PCA9685.1:41.4",
    "PWM_THROTTLE_SCALE": 1.0,
    "PWM_THROTTLE_INVERTED": False,
    "STEERING_LEFT_PWM": 471,
    "STEERING_RIGHT_PWM": 280,
    "THROTTLE_FORWARD_PWM": 250,
    "THROTTLE_STOPPED_PWM": 380,
    "THROTTLE_REVERSE_PWM": 470,
}
NEW = f"PWM_STEERING_THROTTLE = {TABLE}\n"


@pytest.fixture
def imported(tmp_path):
    def run(text, base=None):
        (tmp_path / "myconfig.py").write_text(text)
        if base:
            (tmp_path / "config.py").write_text(base)
        return import_myconfig(tmp_path / "myconfig.py")

    return run


@pytest.mark.parametrize(
    ("changes", "tolerance"),
    [
        ({}, 0),
        ({"PWM_THROTTLE_INVERTED": True, "PWM_STEERING_INVERTED": True}, 0),
        ({"PWM_THROTTLE_SCALE": 0.83, "PWM_STEERING_SCALE": 0.99, "PWM_STEERING_INVERTED": True}, 1),
    ],
)
def test_the_pulses_are_those_that_donkeycar_sends(imported, monkeypatch, changes, tolerance):
    actuator = pytest.importorskip("donkeycar.parts.actuator")
    monkeypatch.setattr(actuator, "time", Mock())
    table, theirs, ours = TABLE | changes, {}, {}

    def controller(name):
        pin = Mock(duty_cycle=lambda duty: theirs.update({name: int(4096 * duty)}))
        return actuator.PulseController(pin, table[f"PWM_{name}_SCALE"], table[f"PWM_{name}_INVERTED"])

    servo = actuator.PWMSteering(controller("STEERING"), 471, 280)
    esc = actuator.PWMThrottle(controller("THROTTLE"), max_pulse=250, zero_pulse=380, min_pulse=470)
    config = imported(f"PWM_STEERING_THROTTLE = {table}").config
    wheels = Wheels(config, lambda count: ours.update(STEERING=count), lambda count: ours.update(THROTTLE=count))
    for command in [-1, 0, 1, *np.random.default_rng(0).uniform(-1, 1, 500)]:
        servo.run(command)
        esc.run(command)
        wheels.write(command, command)
        assert ours == pytest.approx(theirs, abs=tolerance)


@pytest.mark.parametrize(
    ("text", "base", "neutral", "steering_channel", "address"),
    [
        (OLD + "PCA9685_I2C_ADDR = 0x42", None, 360, 3, 0x42),
        (NEW, None, 380, 5, 0x41),
        (OLD + NEW, None, 380, 5, 0x41),
        (OLD + NEW + "DRIVE_TRAIN_TYPE = 'I2C_SERVO'", None, 360, 3, 0x40),
        (OLD, "DRIVE_TRAIN_TYPE = 'PWM_STEERING_THROTTLE'\n" + NEW, 380, 5, 0x41),
        ("THROTTLE_STOPPED_PWM = 355", "DRIVE_TRAIN_TYPE = 'SERVO_ESC'" + OLD, 355, 3, 0x40),
        (NEW + "PWM_STEERING_THROTTLE['THROTTLE_STOPPED_PWM'] += 2 * 3", None, 386, 5, 0x41),
        (NEW + "mid = 390\nPWM_STEERING_THROTTLE.update(THROTTLE_STOPPED_PWM=int(mid - 1))", None, 389, 5, 0x41),
        ("# THROTTLE_STOPPED_PWM = 300", None, 370, 1, 0x40),
    ],
)
def test_the_set_of_values_that_donkeycar_would_use_is_imported(
    imported, text, base, neutral, steering_channel, address
):
    config = imported(text, base).config
    assert (config.throttle.neutral, config.steering.channel) == (neutral, steering_channel)
    assert (config.drive_train.kind, config.drive_train.address, config.calibrated) == ("pca9685", address, True)


@pytest.mark.parametrize("kind", DONKEY_DRIVE_TRAINS)
def test_our_defaults_are_those_of_donkeycars_own_config(imported, kind):
    template = Path(pytest.importorskip("donkeycar").__file__).with_name("templates") / "cfg_complete.py"
    alone = imported(f"DRIVE_TRAIN_TYPE = '{kind}'").config
    beside = imported(f"DRIVE_TRAIN_TYPE = '{kind}'", template.read_text()).config
    assert (alone.drive_train, alone.steering, alone.throttle) == (beside.drive_train, beside.steering, beside.throttle)


def test_the_rest_is_carried_over_or_listed(imported):
    extras = "CAMERA_VFLIP = True\nHAVE_IMU = True\nCONTROLLER_TYPE = 'pigpio_rc'\n"
    extras += "JOYSTICK_MAX_THROTTLE = 0.9\nMAX_EPOCHS = 5"
    result = imported(NEW + "STEERING_LEFT_PWM = 1\n" + extras)
    config = result.config
    assert (config.camera.flip_vertical, config.radio.receiver, config.sensors[0].part) == (
        True,
        "pigpio_rc",
        "imu.IMU",
    )
    assert result.left_behind == ["STEERING_LEFT_PWM", "JOYSTICK_MAX_THROTTLE", "MAX_EPOCHS"]
    assert config.safety.throttle_cap == 0.3
    assert imported("JOYSTICK_MAX_THROTTLE = 0.2").config.safety.throttle_cap == 0.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OLD + "if WET:\n    THROTTLE_STOPPED_PWM = 350", "line 8: THROTTLE_STOPPED_PWM is worked out by code"),
        (NEW + "PWM_STEERING_THROTTLE['THROTTLE_STOPPED_PWM'] = measure()", "line 2"),
        ("", "is empty"),
        ("from blue_car import *", "line 1"),
        ("PWM_STEERING_THROTTLE = {'STEERING_LEFT_PWM': 400}", "lacks PWM_STEERING_PIN"),
        ("DRIVE_TRAIN_TYPE = 'I2C_SERV0'", "none of Donkeycar's"),
        ("DRIVE_TRAIN_TYPE = 'PIGPIO_PWM'", "retired"),
        (NEW.replace("PCA9685.1:41.5", "PCA.5"), "is not a pin"),
        ("\n STEERING_LEFT_PWM = 400", "line 2"),
    ],
)
def test_pulses_are_never_guessed(imported, text, message):
    with pytest.raises(KiangError, match=message):
        imported(text)


pieces = [
    "A",
    "B",
    "=",
    "+=",
    "1",
    "0",
    "'x'",
    "*",
    "/",
    "-",
    "{",
    "}",
    ":",
    "[",
    "]",
    "(",
    ")",
    ",",
    "\n",
    "\nA=",
    "int",
]


@given(st.lists(st.sampled_from(pieces)).map("".join) | st.text())
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.py"
    path.write_text(text, encoding="utf-8")
    try:
        assert all(name.isupper() for name in read_settings(path, {}))
    except KiangError as error:
        assert "not valid Python" in str(error)


def test_init_never_runs_the_file_nor_loses_a_calibration(tmp_path):
    (tmp_path / "myconfig.py").write_text(OLD + "MARK = open('ran', 'w')\n")
    result = kiang("init", "--from-donkey", "myconfig.py", "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["not_carried_over"] == ["MARK"]
    assert not (tmp_path / "ran").exists()
    assert "already exists" in kiang("init", cwd=tmp_path).stderr
    assert kiang("init", "--force", cwd=tmp_path).returncode == 0
    assert not load_config(tmp_path / "car.toml").calibrated
    assert load_config(tmp_path / "car.toml.old").throttle.neutral == 360
