import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vehicle.errors import KiangError
from vehicle.safety import INPUT_LIFETIME, SIMULATED_STOP, Mode, Operator, Safety, Sticks

PHONE, GAMEPAD, KEYBOARD = Operator("phone"), Operator("gamepad"), Operator("keyboard", patience=2)
PILOT = Sticks(0.5, 0.9)
CENTRED = Sticks()


class Rules(Safety):
    def __init__(self, physical=True, has_pilot=True, cap=0.3):
        self.now, self.said = 0.0, []
        super().__init__(
            physical=physical, has_pilot=has_pilot, throttle_cap=cap, tell=self.said.append, clock=lambda: self.now
        )

    def armed_by(self, operator, mode=Mode.PILOT):
        self.set_mode(mode)
        self.report(operator, CENTRED)
        assert self.arm(operator)
        return self

    def command(self):
        return self.decide(PILOT)[:2]


def test_a_car_starts_disarmed_and_a_simulator_at_once():
    assert Rules().command() == (0, 0)
    assert Rules(physical=False, cap=1).command() == PILOT


@pytest.mark.parametrize(
    ("mode", "command"), [(Mode.MANUAL, (-0.2, 0.06)), (Mode.PILOT_STEERS, (0.5, 0.06)), (Mode.PILOT, (0.5, 0.3))]
)
def test_each_mode_drives_and_its_emergency_stop_latches(mode, command):
    rules = Rules().armed_by(PHONE, mode)
    rules.report(PHONE, Sticks(-0.2, 0.2))
    assert rules.command() == pytest.approx(command)
    rules.stop("emergency stop")
    for other in Mode:
        rules.now += 5
        rules.set_mode(other)
        rules.report(PHONE, Sticks(0, 1))
        assert rules.command() == (0, 0)
    assert rules.stopped.reason == "emergency stop"


def test_arming_needs_everyones_sticks_centred():
    rules = Rules()
    rules.report(GAMEPAD, Sticks(0, 0.4))
    assert not rules.arm(PHONE)
    assert "gamepad" in rules.said[-1]
    rules.report(GAMEPAD, CENTRED)
    assert rules.arm(PHONE)


@pytest.mark.parametrize(("mode", "sticks"), [(Mode.PILOT, Sticks(0, -1)), (Mode.PILOT_STEERS, Sticks(-1, 0))])
def test_the_pilot_does_not_come_back_when_whoever_took_over_lets_go(mode, sticks):
    rules = Rules().armed_by(PHONE, mode)
    rules.report(GAMEPAD, sticks)
    assert rules.command() == (sticks.steering, 0.3 * sticks.throttle)
    rules.report(GAMEPAD, CENTRED)
    assert rules.command() == (0, 0)
    assert rules.armed and rules.mode is Mode.MANUAL


def test_a_pad_plugged_in_off_centre_moves_nothing_until_it_has_been_centred():
    rules, pad = Rules().armed_by(PHONE, Mode.MANUAL), Operator("gamepad", may_rest_off_centre=True)
    for sticks, throttle in [(Sticks(0, 1), 0), (CENTRED, 0), (Sticks(0, 1), 0.3)]:
        rules.report(pad, sticks)
        assert rules.command() == (0, throttle)


def test_a_brake_from_anyone_beats_the_throttle_of_whoever_armed():
    rules = Rules().armed_by(PHONE, Mode.MANUAL)
    rules.report(GAMEPAD, Sticks(1, 1))
    rules.report(PHONE, Sticks(0, 0.5))
    assert rules.command() == (0, 0.15)
    rules.report(GAMEPAD, Sticks(0, -1))
    assert rules.command() == (0, -0.3)


def test_losing_a_spectator_does_not_stop_the_car_but_losing_the_driver_does():
    rules = Rules().armed_by(PHONE)
    rules.report(GAMEPAD, CENTRED)
    rules.leave(GAMEPAD, "unplugged")
    assert rules.command() == (0.5, 0.3)
    rules.leave(PHONE, "gone")
    assert rules.command() == (0, 0)


def test_a_heartbeat_that_comes_after_a_silence_does_not_undo_it():
    rules = Rules().armed_by(PHONE)
    rules.now += INPUT_LIFETIME + 0.01
    rules.report(PHONE, CENTRED)
    assert rules.command() == (0, 0)
    assert rules.stopped.reason == "the phone went silent"


def test_input_that_is_late_or_out_of_order_is_dropped():
    rules = Rules().armed_by(PHONE, Mode.MANUAL)
    rules.report(GAMEPAD, Sticks(0, 1), sent=-0.4)
    rules.report(PHONE, Sticks(0, 1), sent=-0.1)
    assert rules.command() == (0, 0)


def test_input_dated_in_the_future_lasts_no_longer():
    rules = Rules().armed_by(PHONE)
    rules.report(PHONE, CENTRED, sent=1000)
    rules.now += 1
    assert rules.command() == (0, 0)


def test_a_keyboard_gets_throttle_only_while_keys_repeat():
    rules = Rules()
    assert rules.arm(KEYBOARD) and rules.command()[1] == 0
    for pause, armed in [(0.6, True), (2.1, False)]:
        rules.report(KEYBOARD, CENTRED)
        assert rules.command()[1] == 0.3
        rules.now += pause
        assert rules.command()[1] == 0 and rules.armed == armed


def test_a_stop_clears_by_itself_in_a_simulator():
    rules = Rules(physical=False, cap=1)
    rules.stop("emergency stop")
    assert rules.command() == (0, 0)
    rules.now += SIMULATED_STOP
    assert rules.command() == PILOT


def test_without_a_pilot_the_mode_stays_manual():
    rules = Rules(has_pilot=False)
    rules.set_mode(Mode.PILOT)
    assert rules.mode is Mode.MANUAL and "--pilot" in rules.said[-1]


def test_nobody_can_arm_a_drive_that_has_ended():
    rules = Rules().armed_by(PHONE)
    rules.close("the drive ended", fault=False)
    assert not rules.arm(PHONE)


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_a_pilot_that_gives_no_number_is_a_fault(bad):
    with pytest.raises(KiangError, match="not a command"):
        Rules().armed_by(PHONE).decide(Sticks(0, bad))


_operators = st.sampled_from([PHONE, GAMEPAD, KEYBOARD])
_sticks = st.just(CENTRED) | st.builds(Sticks, st.floats(), st.floats())
_events = st.one_of(
    st.tuples(st.just("report"), _operators, _sticks),
    st.tuples(st.just("drive"), _operators),
    st.tuples(st.just("leave"), _operators, st.just("gone")),
    st.tuples(st.just("stop"), st.just("emergency stop")),
    st.tuples(st.just("set_mode"), st.sampled_from(Mode)),
    st.tuples(st.just("set_throttle_cap"), st.floats()),
    st.tuples(st.just("wait"), st.floats(0, 1)),
)


@given(st.lists(_events, min_size=20, max_size=60))
def test_whatever_happens_throttle_needs_a_live_operator_who_armed_since_the_last_stop(events):
    rules, driver, heard = Rules(), None, {}
    for name, *arguments in events:
        if name == "wait":
            rules.now += arguments[0]
        elif name == "drive":
            rules.report(arguments[0], CENTRED)
            if not rules.armed and rules.arm(arguments[0]):
                driver = arguments[0]
        else:
            getattr(rules, name)(*arguments)
        if name in ("report", "drive"):
            heard[arguments[0]] = rules.now
        if name == "stop" or (name == "leave" and arguments[0] is driver):
            driver = None
        steering, throttle = rules.command()
        assert abs(steering) <= 1 and abs(throttle) <= rules.throttle_cap <= 1
        assert throttle == 0 or (driver and rules.now - heard[driver] <= INPUT_LIFETIME)
