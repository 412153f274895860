"""Donkeycar's own drivers, inside the actuator process."""

import os
import pty
import signal
from importlib.util import find_spec
from pathlib import Path

import pytest

from parts.actuator.client import DriveTrain
from tests.hardware.helpers import driving
from vehicle.config import CarConfig
from vehicle.errors import KiangError
from vehicle.hardware_config import DONKEY_DRIVE_TRAINS


@pytest.fixture(autouse=True)
def fake_drivers(fake_car, monkeypatch):
    if not find_spec("donkeycar"):
        pytest.skip("needs the [donkeycar] extra")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("fake_drivers")), prepend=os.pathsep)


def config_of(kind, settings, **tables):
    train = {"kind": kind, "donkey": DONKEY_DRIVE_TRAINS[kind] | settings}
    return CarConfig.parse({"drive_train": train} | tables, "test")


def logged(path):
    return [float(line) for line in path.read_text().split()]


# Full throttle is capped to 0.3, of which an H-bridge passes nine tenths: 1105 of 4096.
@pytest.mark.parametrize(
    ("kind", "moving", "stopped"),
    [
        ("SERVO_HBRIDGE_2PIN", [332, 1105, None], [375, None, None]),
        ("SERVO_HBRIDGE_3PIN", [332, 4096, None, 1105], [375, None, None, None]),
        ("DC_STEER_THROTTLE", [1843, None, 1105, None], [None] * 4),
        ("DC_TWO_WHEEL", [1105, None, 532, None], [None] * 4),
        ("DC_TWO_WHEEL_L298N", [4096, None, 1105, 4096, None, 532], [None] * 6),
    ],
)
def test_h_bridges_run_under_the_cap_and_stop(fake_car, kind, moving, stopped):
    pins = {name: f"PCA9685.1:40.{channel}" for channel, name in enumerate(DONKEY_DRIVE_TRAINS[kind])}

    def outputs():
        return [fake_car.state.count(channel) for channel in range(len(pins))]

    with driving(config_of(kind, pins), 0.5, 1.0):
        fake_car.wait_for(lambda: outputs() == pytest.approx(moving, abs=25))
    assert outputs() == stopped


def test_an_esc_on_a_gpio_pin_is_not_twitched_as_it_starts(fake_car):
    pins = {"PWM_STEERING_PIN": "RPI_GPIO.BOARD.33", "PWM_THROTTLE_PIN": "RPI_GPIO.BOARD.12"}
    with DriveTrain(config_of("PWM_STEERING_THROTTLE", pins, throttle={"neutral": 370, "forward": 500})):
        pass
    assert {round(percent * 40.95) for percent in logged(fake_car.folder / "pin12")} == {0, 370}


def test_a_vesc_is_stopped_by_the_standby_when_the_actuator_process_hangs(fake_car):
    port = fake_car.folder / "vesc"
    with driving(config_of("VESC", {"VESC_SERIAL_PORT": str(port)}), 0.0, 1.0) as drive_train:
        fake_car.wait_for(lambda: logged(port)[-1] == pytest.approx(0.3 * 0.2))
        os.kill(drive_train.pid, signal.SIGSTOP)
        fake_car.wait_for(lambda: "was stopped" in (drive_train.stop_reason or ""))
        assert logged(port)[0] == logged(port)[-1] == 0


def test_the_robo_hat_gets_neutral_first_and_last(fake_car):
    hat, port = pty.openpty()
    received = bytearray()

    def hears(line):
        received.extend(os.read(hat, 4096))
        return line in received

    with driving(config_of("MM1", {"MM1_SERIAL_PORT": os.ttyname(port)}), 1.0, 1.0):
        fake_car.wait_for(lambda: hears(b"1000, 1650\r"))
    hears(b"")
    assert received.startswith(b"1500, 1500\r") and received.endswith(b"1500, 1500\r")
    os.close(hat)
    os.close(port)


def test_a_missing_gpio_library_is_named(fake_car):
    config = config_of("SERVO_HBRIDGE_2PIN", {"FWD_DUTY_PIN": "PIGPIO.BCM.13"})
    with pytest.raises(KiangError, match="pip install pigpio"), DriveTrain(config):
        pass
