import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang import Car, KiangError
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Starts, Variety


def drive(commands, **car):
    """Speeds and poses after each of `commands`, which are (steering, throttle, seconds)."""
    car = Car(**{"battery_sag": 0} | car)
    world = Simulator("oval", frames=False, car=car, variety=Variety.none(), starts=Starts(0, 0))
    world.observe()
    seen = []
    for steering, throttle, seconds in commands:
        for _ in range(round(20 * seconds)):
            world.act(np.array([[steering, throttle]]))
            seen.append(world.observe())
    return np.array([o.speed[0] for o in seen]), np.array([o.pose[0] for o in seen])


def turn_rate(poses):
    return 20 * (poses[-1, 2] - poses[-2, 2])


def test_flat_out_is_the_top_speed_less_what_the_battery_loses():
    assert drive([(0, 1, 3)])[0][-1] == pytest.approx(3.5, abs=0.01)
    assert drive([(0, 1, 15)], battery_sag=0.2)[0][-1] == pytest.approx(2.8, abs=0.02)


def test_throttle_in_the_dead_band_moves_nothing():
    assert drive([(1, 0.07, 1)])[0].max() == 0


def test_a_slow_car_turns_right_on_the_circle_that_its_geometry_gives():
    speeds, poses = drive([(1, 0.2, 2)])
    assert speeds[-1] / turn_rate(poses) == pytest.approx(-0.2 / np.tan(np.radians(25)), rel=0.04)


@pytest.mark.parametrize("grip", [0.4, 0.8])
def test_a_fast_car_slides_rather_than_turn_harder_than_its_grip(grip):
    _, poses = drive([(0, 1, 2), (-1, 1, 2)], grip=grip)
    accelerations = np.hypot(*np.diff(poses[40:, :2], n=2, axis=0).T) * 400
    assert 0.6 * grip * 9.81 < accelerations.max() < 1.05 * grip * 9.81


def test_trim_pulls_the_car_to_one_side():
    assert turn_rate(drive([(0, 0.3, 2)], steering_trim=0.1)[1]) == pytest.approx(turn_rate(drive([(0.1, 0.3, 2)])[1]))


def test_commands_act_after_their_delay_and_lag():
    speeds, _ = drive([(0, 0.3, 2)], delay=0.2, motor_lag=0.5)
    assert speeds[3] == 0 < speeds[4]
    assert speeds[13] / (3.5 * 0.22 / 0.92) == pytest.approx(1 - np.exp(-1), abs=0.01)
    quick, slow = (turn_rate(drive([(0, 0.3, 2), (1, 0.3, 0.2)], servo_lag=lag)[1]) for lag in (0.01, 0.3))
    assert abs(slow) < 0.5 * abs(quick)


def test_a_held_brake_stops_sooner_than_coasting_and_does_not_reverse():
    coasting, braking = (drive([(0, 0.5, 2), (0, throttle, 2)])[0][40:] for throttle in (0, -1))
    assert braking.sum() < 0.6 * coasting.sum() and braking.min() >= -1e-9 and braking[-1] == pytest.approx(0)
    assert drive([(0, -1, 1)])[0][-1] < -1


@given(st.lists(st.tuples(st.floats(-2, 2), st.floats(-2, 2), st.just(0.25)), min_size=1, max_size=12))
def test_no_commands_can_fling_the_car(commands):
    _, poses = drive(commands)
    assert np.hypot(*np.diff(poses[:, :2], axis=0).T).max() * 20 < 3.8


def test_a_command_that_is_not_a_number_is_refused():
    with pytest.raises(KiangError, match="finite"):
        drive([(np.nan, 0, 1)])
