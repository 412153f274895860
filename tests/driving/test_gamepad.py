import pytest

from parts.operators import gamepad
from parts.operators.gamepad import Gamepad
from tests.drive_process import SteadyPilot, get_going
from tests.fake_car import CENTRE, NEUTRAL
from tests.fake_gamepad import FakeGamepad
from vehicle.safety import Mode


@pytest.fixture
def with_gamepads(bench, fake_car):
    def start(pilot=None, settings="", **options):
        car = bench(pilot, f'[gamepad]\ndevice = "{fake_car.folder}/js*"\n{settings}', **options)
        return car.start(Gamepad(car.controls, car.config.gamepad))

    return start


def plug(bench, model="xbox", **resting):
    bench.said.clear()
    pad = FakeGamepad(bench.car.folder / "js1", model, **resting)
    bench.wait_to_say("stops")
    return pad


def test_each_make_is_plugged_in_while_running_and_races(with_gamepads, fake_car):
    bench = with_gamepads()
    FakeGamepad(fake_car.folder / "js0", "motion-sensors")
    for model in ("xbox", "xbox-bluetooth", "ps4", "f710-x", "f710-d"):
        arm, stop = ("options", "cross") if model == "ps4" else ("start", "y")
        pad = plug(bench, model)
        pad.press(arm)
        bench.wait_to_say("Armed by the gamepad")
        pad.move("right_y", -1)
        pad.move("left_x", 1)
        fake_car.wait_for(lambda: (fake_car.steering, fake_car.throttle) == (290, NEUTRAL + 39))
        pad.press(stop)
        bench.wait_to_say("emergency stop from the gamepad")
        fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
        pad.unplug()
        bench.wait_to_say("has gone")


def test_unplugging_stops_the_pilot_and_plugging_in_again_does_not_start_it(with_gamepads, fake_car):
    bench = with_gamepads(SteadyPilot())
    pad = plug(bench)
    get_going(fake_car, lambda: pad.press("start"))
    pad.unplug()
    bench.wait_to_say("Stopped: the gamepad was unplugged")
    pad = plug(bench, start=1, right_y=-0.8)
    bench.wait_frames(3)
    assert fake_car.throttle == NEUTRAL and not any("rmed" in message for message in bench.said)
    pad.press("start")
    bench.wait_to_say("let go of the sticks")


def test_buttons_set_the_mode_cap_trim_and_recording(with_gamepads, fake_car, tmp_path):
    bench = with_gamepads(SteadyPilot(), record=tmp_path / "tub")
    pad = plug(bench)
    get_going(fake_car, lambda: pad.press("start"))
    pad.press("rb")
    for _ in range(5):
        pad.move("dpad_x", 1)
        pad.move("dpad_x", 0)
    fake_car.wait_for(lambda: fake_car.throttle > NEUTRAL + 39 and fake_car.steering < CENTRE - 2)
    pad.press("b")
    bench.wait_to_say("Recording is off")
    bench.wait_frames(2)
    assert bench.controls.recorder.count > 0
    for button in ("x", "a", "guide"):
        pad.press(button)
    bench.wait_to_say("button 8 has no job")
    assert bench.controls.recorder.count == 0 and bench.safety.mode is Mode.MANUAL


def test_controls_can_be_moved(with_gamepads, fake_car):
    bench = with_gamepads(None, 'throttle = "left_y"\ninvert_throttle = true\nbuttons = {arm = "a", stop = 8}\n')
    pad = plug(bench)
    pad.press("a")
    bench.wait_to_say("Armed")
    pad.move("left_y", 1)
    fake_car.wait_for(lambda: fake_car.throttle > NEUTRAL)
    pad.press("guide")
    bench.wait_to_say("emergency stop")


def test_a_pad_that_lacks_its_stop_button_is_not_used(with_gamepads, fake_car):
    bench = with_gamepads(None, "buttons = {stop = 30}\n")
    FakeGamepad(fake_car.folder / "js0").press("start")
    bench.wait_to_say("set gamepad.buttons.stop")
    bench.wait_frames(3)
    assert not bench.safety.armed


@pytest.mark.parametrize("mode", [Mode.MANUAL, Mode.PILOT_STEERS])
def test_a_pad_that_freezes_with_the_throttle_on_stops_the_car(with_gamepads, fake_car, monkeypatch, mode):
    monkeypatch.setattr(gamepad, "FROZEN_SECONDS", 0.3)
    bench = with_gamepads(SteadyPilot())
    bench.safety.set_mode(mode)
    pad = plug(bench)
    pad.press("start")
    bench.wait_to_say("Armed")
    pad.move("right_y", -0.7)
    bench.wait_to_say("out of range")
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
