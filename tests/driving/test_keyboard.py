import os
import termios
import time
from unittest.mock import Mock

import pytest

from parts.operators import keyboard
from parts.operators.keyboard import Keyboard
from parts.operators.terminal import Terminal
from tests.drive_process import SteadyPilot
from tests.fake_car import CENTRE, NEUTRAL
from vehicle.safety import Mode, Safety

UP, LEFT = "\x1b[A", "\x1b[D"


class Typist:
    def __init__(self, bench):
        self.bench, self.car = bench, bench.car
        self.keys, self.terminal = os.openpty()
        bench.start(Keyboard(bench.controls, Terminal(self.terminal)))
        self.car.wait_for(lambda: not self.echoes())

    def echoes(self):
        return termios.tcgetattr(self.terminal)[3] & termios.ECHO

    def type(self, text):
        os.write(self.keys, text.encode())

    def hold(self, key, until):
        self.car.wait_for(lambda: self.type(key) or time.sleep(0.03) or until())

    def arm(self):
        self.type("\n")
        self.car.wait_for(lambda: self.bench.safety.armed)


@pytest.fixture
def typist(bench):
    return Typist(bench(SteadyPilot()))


def test_held_arrows_drive_and_steering_keeps_the_throttle(typist, fake_car):
    typist.arm()
    typist.hold(UP, until=lambda: fake_car.throttle > NEUTRAL)
    typist.hold(LEFT, until=lambda: fake_car.steering > CENTRE and fake_car.throttle > NEUTRAL)
    assert typist.bench.safety.mode is Mode.MANUAL
    typist.type(" ")
    typist.bench.wait_to_say("emergency stop from the keyboard")
    typist.bench.end()
    assert typist.echoes()


def test_the_pilot_drives_only_while_a_key_repeats(typist, fake_car):
    typist.arm()
    typist.bench.wait_frames(3)
    assert fake_car.throttle == NEUTRAL
    typist.hold("g", until=lambda: fake_car.throttle > NEUTRAL)
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
    typist.bench.wait_to_say("the keyboard went silent")


def test_keys_that_come_in_a_burst_are_dropped_except_stop(typist, fake_car):
    typist.arm()
    typist.type(UP * 20 + "+++")
    typist.bench.wait_frames(5)
    assert max(write.count for write in fake_car.writes()) == NEUTRAL and typist.bench.safety.throttle_cap == 0.3
    typist.type("ggggg \nggggg")
    typist.bench.wait_to_say("emergency stop")
    typist.bench.wait_frames(3)
    assert not typist.bench.safety.armed


def test_a_held_enter_does_not_arm_again_after_a_stop(typist):
    safety, drive = typist.bench.safety, typist.bench.drive
    typist.hold("\n", until=lambda: safety.armed)
    safety.stop("someone else's emergency stop")
    stopped = drive.ticks
    typist.hold("\n", until=lambda: drive.ticks > stopped + 10)
    assert not safety.armed


def test_a_closed_terminal_stops_the_car(typist):
    typist.arm()
    os.close(typist.keys)
    typist.bench.wait_to_say("the terminal was closed")


def test_the_command_takes_keys_from_its_terminal_and_shows_a_status_line(kiang_drive, tmp_path):
    drive = kiang_drive("--record", tmp_path / "tub", terminal=True)
    drive.wait_to_say(r"disarmed \| manual .* [1-9]\d* Hz.* 0 frames")
    drive.type("+")
    drive.wait_to_say("cap 0.35")
    drive.type("\x03")
    assert drive.wait() == 0 and "Drove" in drive.output


@pytest.mark.parametrize(
    ("script", "throttle"),
    [
        ("arm w a 0.6 a 0.05 a 0.05 d", 1),
        ("arm s 0.6 s a", -1),
        ("arm w stop 0.35 \n a", 0),
        ("arm w a stop 0.35 arm a", 0),
        ("w a 0.35 arm a", 0),
        ("arm w 0.5 a", 0),
        ("arm w a 0.6 a 0.6 a", 0),
        *[(f"arm w {key} a", 0) for key in "+[rx1g"],
    ],
)
def test_steering_keeps_a_throttle_only_through_unbroken_repeats(script, throttle, monkeypatch):
    """A script is keys, pauses in seconds, and someone else arming or stopping the car."""
    clock, terminal = Mock(return_value=0.0), Mock()
    monkeypatch.setattr(keyboard, "time", Mock(monotonic=clock))
    safety = Safety(physical=True, has_pilot=False, throttle_cap=1, tell=print, clock=clock)
    operator = Keyboard(Mock(safety=safety), terminal)
    for word in script.split(" "):
        if word == "arm":
            safety.arm(None)
        elif word == "stop":
            safety.stop("someone else's emergency stop")
        elif "." in word:
            clock.return_value += float(word)
        else:
            terminal.read.return_value = word
            operator.poll()
    decision = safety.decide(None)
    assert (abs(decision.steering), decision.throttle) == (1, throttle)
