"""Against the real donkeycar package, with the libraries beneath its drivers faked."""

import os
import subprocess
import sys
import threading
import time
import tty
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest

import kiang
from parts.donkey_sensors import build_sensor
from parts.operators import radio
from tests.drive_process import SteadyPilot, get_going
from tests.fake_car import NEUTRAL
from vehicle.driving_config import SensorConfig
from vehicle.safety import Mode

pytest.importorskip("donkeycar")

SENSORS = """
[[sensors]]
part = "imu.IMU"
outputs = ["imu/acl_x", "imu/acl_y", "imu/acl_z"]

[[sensors]]
part = "tachometer.Tachometer"
inputs = ["throttle"]
outputs = ["enc/revolutions", "enc/timestamp"]
args.ticks_per_revolution = 10
args.encoder = {part = "tachometer.GpioEncoder", args.gpio_pin = {part = "pins.input_pin_by_id", args.pin_id = "RPI_GPIO.BCM.13"}}

[[sensors]]
part = "odometer.Odometer"
threaded = false
inputs = ["enc/revolutions"]
outputs = ["enc/distance", "enc/speed"]
args.distance_per_revolution = 0.2

[[sensors]]
part = "lidar.RPLidar2"
outputs = ["lidar/dist"]
"""  # noqa: E501


class Pigpio:
    INPUT, EITHER_EDGE = 0, 2

    def __init__(self):
        self.callbacks = {}
        self.set_mode = self.cancel = lambda *_: 0

    def pi(self):
        return self

    def callback(self, pin, edge, function):
        self.callbacks[pin] = function
        return self

    @staticmethod
    def tickDiff(start, end):
        return end - start


class Transmitter(threading.Thread):
    """Sends its three pulse widths 50 times a second while it is on."""

    def __init__(self, send):
        super().__init__(daemon=True)
        self.widths, self.on, self._send = (1500, 1500, 1000), True, send
        self.start()

    def run(self):
        while self.on:
            self._send(*self.widths)
            time.sleep(0.02)


@pytest.fixture
def pigpio(monkeypatch):
    monkeypatch.setitem(sys.modules, "pigpio", Pigpio())
    return sys.modules["pigpio"]


@pytest.mark.parametrize("receiver", ["pigpio_rc", "MM1"])
def test_a_transmitter_arms_drives_stops_and_is_missed(bench, fake_car, pigpio, monkeypatch, receiver):
    monkeypatch.setattr(radio, "HOLD_SECONDS", 0.3)
    hat, port = os.openpty()
    tty.setraw(port)
    car = bench(SteadyPilot(), f'[radio]\nreceiver = "{receiver}"\nserial_port = "{os.ttyname(port)}"\n')
    car.start(radio.Radio(car.controls, car.config.radio))

    def pulses(*widths):
        now = time.monotonic_ns() // 1000
        for pin, width in zip((26, 20, 19), widths, strict=True):
            pigpio.callbacks[pin](pin, 1, now)
            pigpio.callbacks[pin](pin, 0, now + width)

    def lines(steering, throttle, _):
        os.write(hat, f"{3000 - steering}, {throttle}\r\n".encode())  # on the hat a long pulse is left

    transmitter = Transmitter(lines if receiver == "MM1" else pulses)

    def arm():
        transmitter.widths = (2000, 1000, 1000)
        car.wait_frames(20)
        assert not car.safety.armed
        transmitter.widths = (1500, 1500, 1000)
        fake_car.wait_for(lambda: car.safety.armed)

    car.safety.set_mode(Mode.MANUAL)
    arm()
    transmitter.widths = (2000, 2000, 1000)
    fake_car.wait_for(lambda: (fake_car.steering, fake_car.throttle) == (290, NEUTRAL + 39))
    if receiver == "pigpio_rc":
        transmitter.widths = (1500, 1500, 2000)
        car.wait_to_say("Mode: pilot")
    transmitter.widths = (1000, 1500, 1000)
    car.wait_to_say("emergency stop from the transmitter")
    arm()
    transmitter.on = False
    car.wait_to_say("the transmitter went silent")


@pytest.mark.parametrize(
    ("inputs", "broken", "said"),
    [
        ('["throttle", "steering", "throttle"]', [], r"^the sensor odometer.Odometer failed in run\(\).*arguments"),
        ('["throttle"]', ["shutdown"], r"^the sensor odometer.Odometer failed in shutdown\(\).*unplugged"),
        ('["throttle"]', ["run", "shutdown"], r"failed in run\(\).*unplugged.*Then .*failed in shutdown"),
    ],
)
def test_a_failing_sensor_is_named(bench, monkeypatch, inputs, broken, said):
    for method in broken:
        monkeypatch.setattr(f"donkeycar.parts.odometer.Odometer.{method}", Mock(side_effect=ValueError("unplugged")))
    odometer = 'part = "odometer.Odometer"\nthreaded = false\noutputs = ["enc/m"]\nargs.distance_per_revolution = 1'
    car = bench(None, f"[[sensors]]\n{odometer}\ninputs = {inputs}\n")
    with pytest.raises(kiang.KiangError, match=said):
        car.drive.start(max_loop_count=2)


def test_sensors_run_in_the_loop_and_one_whose_thread_dies_is_a_fault(bench, fake_car, monkeypatch):
    from donkeycar.parts import lidar, pins

    def scans():
        while not unplugged.wait(0.01):
            yield from [(True, 15, 90.0, 1200.0), (False, 15, 10.0, 800.0)]
        raise RuntimeError("the lidar's cable came out")

    unplugged, nothing = threading.Event(), lambda *_, **__: None
    axes = {"x": 0.1, "y": 0.2, "z": 9.8}
    imu = SimpleNamespace(get_all_data=lambda: (axes, axes, 21.0))
    scanner = SimpleNamespace(iter_measurements=scans, clear_input=nothing, stop=nothing, stop_motor=nothing)
    scanner.disconnect = nothing
    monkeypatch.setitem(sys.modules, "mpu6050", SimpleNamespace(mpu6050=lambda address: imu))
    monkeypatch.setitem(sys.modules, "adafruit_rplidar", SimpleNamespace(RPLidar=lambda *_, **__: scanner))
    monkeypatch.setattr("glob.glob", lambda pattern: ["lidar"])
    monkeypatch.setattr(lidar.serial, "Serial", lambda port: SimpleNamespace(close=nothing))
    monkeypatch.setattr(lidar, "time", SimpleNamespace(sleep=nothing, time=time.time))
    gpio = Mock(getmode=nothing)
    monkeypatch.setattr(pins, "GPIO", gpio)
    for table in ("gpio_pin_edge", "gpio_pin_pull"):
        monkeypatch.setattr(pins, table, [None] * 4, raising=False)
    monkeypatch.setattr(pins, "gpio_pin_scheme", {"BCM": gpio.BCM}, raising=False)
    car = bench(SteadyPilot(), SENSORS).start()
    car.wait_frames(5)  # ticks count only once the tachometer's thread has given them a direction
    for _ in range(25):
        gpio.add_event_detect.call_args.kwargs["callback"](13)
    wanted = {"imu/acl_z": "9.80", "enc/distance": "0.50", "lidar/dist": "2 values"}
    fake_car.wait_for(lambda: wanted.items() <= car.controls.readings.items())
    get_going(fake_car, lambda: car.safety.arm(None))
    unplugged.set()
    fake_car.wait_for(lambda: car.error)
    assert "RPLidar2 has died" in str(car.error) and fake_car.throttle == NEUTRAL


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("actuator.PWMThrottle", "not one of Donkeycar's sensors"),
        ("pins.pwm_pin_by_id", "not one of Donkeycar's sensors"),
        ("imu.time", "Donkeycar has no imu.time"),
        ("IMU", "Write MODULE.CLASS"),
        ("odometer.Odometre", "did you mean Odometer"),
        ("odometer.Odometer", "distance_per_revolution"),
        ("imu.IMU", "needs the Python module mpu6050"),
    ],
)
def test_a_part_that_is_no_working_sensor_is_refused_by_name(part, message):
    with pytest.raises(kiang.KiangError, match=message):
        build_sensor(SensorConfig(part=part))


def test_loading_a_sensor_prints_nothing_and_leaves_logging_alone():
    script = (
        "import logging; from parts.donkey_sensors import import_donkey_part; import_donkey_part('tachometer');"
        "logging.getLogger('other').info('chatter')"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert result.stdout + result.stderr == ""


def test_our_pilot_is_a_part_in_a_stock_donkeycar_vehicle():
    from donkeycar import Vehicle
    from donkeycar.parts.camera import MockCamera

    pilot, vehicle = SteadyPilot(-0.5, 0.9), Vehicle()
    vehicle.add(MockCamera(), outputs=["cam/image_array"], threaded=True)
    vehicle.add(kiang.DonkeyPilot(pilot), inputs=["cam/image_array"], outputs=["pilot/angle", "pilot/throttle"])
    assert vehicle.start(rate_hz=200, max_loop_count=3)[0] == 3
    assert vehicle.mem.get(["pilot/angle", "pilot/throttle"]) == [-0.5, 0.3]
    assert np.allclose(pilot.applied, [[0, 0], [-0.5, 0.3], [-0.5, 0.3]])


@pytest.mark.parametrize(("throttle", "image"), [(np.nan, np.zeros((9, 9, 3))), (-1, np.zeros((9, 9, 3))), (1, None)])
def test_in_donkeycar_no_number_no_frame_and_a_brake_are_all_zero_throttle(throttle, image):
    assert kiang.DonkeyPilot(SteadyPilot(0, throttle)).run(image) == (0, 0)
