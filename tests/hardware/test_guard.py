"""The actuator's rules, on a made-up clock, through the real Adafruit driver down to the chip's registers."""

import math

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from parts.actuator.guard import Guard
from parts.actuator.protocol import MAX_COMMAND_AGE, Request, pack_config, unpack_config
from parts.actuator.reversing import Reversing
from parts.actuator.wheels import open_at_neutral
from tests.fake_car import CENTRE, NEUTRAL
from tests.fake_hardware import fake_state as fake
from vehicle.config import CarConfig

FRAME = 1 / 30
THROTTLE = {"neutral": NEUTRAL, "forward": 500, "reverse": 220, "arming_seconds": 0}


class Bench:
    def __init__(self, calibrating=False, **tables):
        config = unpack_config(pack_config(CarConfig.parse({"throttle": THROTTLE} | tables, "test")))
        self.now = 100.0
        self.guard = Guard(open_at_neutral(config, 0.2), self.now, calibrating)
        self.ask("limits", 0.3, config.steering.trim)

    def ask(self, kind, *values, age=0.0):
        self.wait(FRAME, [Request(1, kind, self.now + FRAME - age, values)])
        return self

    def wait(self, seconds, requests=()):
        self.now += seconds
        self.guard.step(requests, self.now)
        self.guard.check_board(self.now)

    def drive(self, throttle, steering=0.0, frames=1, reverse=False, age=0.0):
        for _ in range(frames):
            self.ask("command", steering, throttle, reverse, age=age)
        return self


def counts_since(car, start):
    """The throttle's counts, without repeats."""
    counts = [write.count for write in car.writes()[start:]]
    return [count for count, before in zip(counts, [None, *counts], strict=False) if count != before]


def test_starts_at_neutral_and_ignores_commands_until_armed(fake_car):
    bench = Bench().drive(1.0, steering=1.0, frames=3)
    assert counts_since(fake_car, 0) == [NEUTRAL]
    assert fake_car.steering == CENTRE
    assert fake_car.state.memory[fake.PRESCALE] == 101
    bench.ask("arm").drive(0.2, steering=-1.0)
    assert (fake_car.throttle, fake_car.steering) == (396, 460)


def test_cap_clips_both_ways_and_changes_at_once(fake_car):
    bench = Bench().ask("arm").drive(1.0)
    assert (fake_car.throttle, bench.guard.status.throttle) == (409, 0.3)
    assert bench.ask("limits", 0.1, 0.0).guard.status.throttle == 0.1
    assert fake_car.throttle == 383
    bench.ask("limits", 0.5, 0.0).drive(-1.0)
    assert fake_car.throttle == 295


def test_stale_command_stops_the_car_until_it_is_armed_again(fake_car):
    bench = Bench().ask("arm").drive(0.3, age=0.1)
    bench.wait(MAX_COMMAND_AGE - 0.11)
    assert fake_car.throttle == 409
    bench.wait(0.02)
    assert fake_car.throttle == NEUTRAL
    assert "no fresh command" in bench.drive(0.3).guard.status.stop_reason
    assert fake_car.throttle == NEUTRAL
    assert bench.ask("arm").drive(0.3).guard.status.stop_reason is None
    assert fake_car.throttle == 409


@pytest.mark.parametrize("age", [lambda frame: frame * FRAME, lambda frame: -1e6 if frame == 0 else 1.0])
def test_neither_a_repeated_frame_nor_a_time_in_the_future_keeps_the_car_going(fake_car, age):
    bench = Bench().ask("arm")
    for frame in range(6):
        bench.drive(0.3, age=age(frame))
    assert counts_since(fake_car, 0) == [NEUTRAL, 409, NEUTRAL]


def test_only_the_newest_of_a_burst_is_written(fake_car):
    bench = Bench().ask("arm")
    start = len(fake_car.writes())
    burst = [(1.0, 0.3), (0.05, 0.2), (0.01, 0.1), (0.03, 0.25)]
    bench.wait(0, [Request(1, "command", bench.now - age, (0, throttle, 0)) for age, throttle in burst])
    assert [write.count for write in fake_car.writes()[start:]] == [383]


def test_a_late_request_to_arm_is_dropped(fake_car):
    Bench().ask("arm", age=0.5).drive(0.3)
    assert fake_car.throttle == NEUTRAL


@pytest.mark.parametrize("command", [(math.nan, 0.2), (0.0, math.nan), (0.0, math.inf)])
def test_a_command_that_is_not_a_number_stops_the_car(fake_car, command):
    bench = Bench().ask("arm").drive(0.3).ask("command", *command, False).drive(0.3)
    assert fake_car.throttle == NEUTRAL
    assert "finite" in bench.guard.status.stop_reason


def test_uncalibrated_car_steers_but_its_esc_gets_no_pulse(fake_car):
    bench = Bench(throttle={}).ask("arm").drive(0.3, steering=1.0, frames=40)
    assert {write.count for write in fake_car.writes()} == {None}
    assert (fake_car.steering, bench.guard.status.throttle) == (290, 0)


def test_raw_counts_are_for_calibration_only(fake_car):
    Bench().ask("arm").ask("counts", 400, 500)
    assert fake_car.throttle == NEUTRAL
    bench = Bench(calibrating=True).ask("arm").ask("counts", 400, 500)
    assert fake_car.throttle == 500
    bench.wait(0.2)
    assert fake_car.throttle == NEUTRAL


def test_esc_sees_only_neutral_while_it_arms_and_a_restart_skips_the_wait(fake_car):
    throttle = THROTTLE | {"arming_seconds": 1}
    bench = Bench(throttle=throttle).ask("arm").drive(0.3, frames=26)
    assert counts_since(fake_car, 0) == [NEUTRAL]
    bench.drive(0.3, frames=4).ask("disarm")
    assert counts_since(fake_car, 0) == [NEUTRAL, 409, NEUTRAL]
    Bench(throttle=throttle).ask("arm").drive(0.3)
    assert fake_car.throttle == 409


def test_trim_centre_reversed_servo_and_dead_band(fake_car):
    servo = {"left": 300, "centre": 380, "right": 480, "trim": 0.1}
    bench = Bench(steering=servo, throttle=THROTTLE | {"forward_start": 400}).ask("arm")
    seen = []
    for steering, throttle in [(0, 0.01), (1, 0.1), (-0.6, 0)]:
        bench.drive(throttle, steering)
        seen.append((fake_car.steering, fake_car.throttle))
    assert seen == [(390, NEUTRAL), (480, 410), (340, NEUTRAL)]


def test_a_few_failed_writes_are_ridden_out_even_at_the_start(fake_car):
    fake_car.set(fake.FAILING_WRITES, 2)
    bench = Bench().ask("arm")
    fake_car.set(fake.FAILING_WRITES, 2)
    assert bench.drive(0.3, frames=3).guard.status.trouble is None
    assert fake_car.throttle == 409


def test_a_dead_bus_disarms_and_neutral_is_written_when_it_returns(fake_car):
    bench = Bench().ask("arm").drive(0.3)
    fake_car.fail_bus()
    status = bench.drive(0.3, frames=5).ask("arm").guard.status
    assert (status.armed, status.throttle) == (False, 0.3)
    assert "cut the power" in status.trouble
    fake_car.mend_bus()
    bench.wait(0.025)
    assert (fake_car.throttle, bench.guard.status.trouble) == (NEUTRAL, None)


@pytest.mark.parametrize("upset", [lambda car: car.brown_out(), lambda car: car.set(fake.MODE1, 0)])
def test_a_reset_chip_is_set_up_again(fake_car, upset):
    bench = Bench().ask("arm").drive(0.3)
    upset(fake_car)
    bench.drive(0.2)
    assert (fake_car.throttle, fake_car.state.memory[fake.PRESCALE]) == (396, 101)


@pytest.mark.parametrize("forward", [0.3, 0.05])
def test_held_brake_stays_a_brake_and_a_second_pull_reverses(fake_car, forward):
    bench = Bench().ask("arm").drive(forward)
    start = len(fake_car.writes())
    bench.drive(-0.3, frames=90, reverse=True)
    assert counts_since(fake_car, start) == [325]
    bench.drive(0, reverse=True).drive(-0.3, frames=30, reverse=True)
    assert counts_since(fake_car, start) == [325, NEUTRAL, 325]


def test_a_pull_at_rest_taps_its_way_into_reverse(fake_car):
    bench = Bench().ask("arm").drive(0.3).drive(0, frames=60)
    start = len(fake_car.writes())
    bench.drive(-0.3, frames=30, reverse=True)
    assert counts_since(fake_car, start) == [325, NEUTRAL, 325]


def test_an_esc_without_a_brake_coasts_until_the_second_pull(fake_car):
    bench = (
        Bench(throttle=THROTTLE | {"reversing": "direct"}).ask("arm").drive(0.3).drive(-0.3, frames=90, reverse=True)
    )
    assert counts_since(fake_car, 0) == [NEUTRAL, 409, NEUTRAL]
    bench.drive(0).drive(-0.3, reverse=True)
    assert fake_car.throttle == 325


throttles = st.sampled_from([-1, -0.3, -0.1, -0.07, -0.01, 0, 0.01, 0.07, 0.1, 0.3])


@settings(max_examples=400)
@given(
    st.lists(st.tuples(throttles, st.sampled_from([0.05, 0.3, 1]), st.sampled_from([FRAME, 2]))), st.floats(0, 0.099)
)
def test_a_pilot_never_puts_a_double_tap_esc_into_reverse(steps, dead_band):
    reversing, esc, now = Reversing(has_brake=True, neutral_band=0.1), "will reverse", 0.0
    for throttle, cap, seconds in steps:
        now += seconds
        sent = reversing.filter(max(-cap, min(throttle, cap)), cap, False, now)
        assert abs(sent) <= cap
        if sent > dead_band:
            esc = "will brake"
        elif sent < -dead_band:
            assert esc != "will reverse"
            esc = "braking"
        elif esc == "braking":
            esc = "will reverse"


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["arm", "disarm", "command", "command"]), st.floats(), st.floats(-1, 1))))
def test_the_throttle_is_within_the_cap_and_neutral_unless_armed(fake_car, requests):
    bench = Bench()
    for kind, throttle, age in requests:
        bench.ask(kind, 0.0, throttle, True, age=age / 4)
        assert 325 <= fake_car.throttle <= 409
        assert bench.guard.status.armed or fake_car.throttle == NEUTRAL
