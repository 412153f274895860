import math
import queue
import socket
import time
from contextlib import ExitStack, closing, suppress

import aiohttp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang.worlds import WorldRequest, open_world
from sim_bridge.outside import MAX_MESSAGE_BYTES
from sim_bridge.udacity.wire import MANUAL, MPH, read_telemetry
from tests.mock_simulators import IMAGE, RED_PICTURE, MockUdacity, in_background
from tests.rig import free_port
from vehicle.errors import KiangError

GO, CAR = np.array([[-0.25, 0.5]]), np.array([True])
LOCKSTEP = ("lockstep=true",)


def camera(speed="10.0000"):
    return {"steering_angle": "0.0000", "throttle": "0.0000", "speed": speed, "image": IMAGE}


def pid(cte="0.0000", speed="10.0000"):
    return camera(speed) | {"cte": cte}


def mpc(x=1.0, y=5.0, psi=math.pi / 2):
    """The road runs up the y axis."""
    return {"speed": 40, "x": x, "y": y, "psi": psi, "ptsx": [0] * 6, "ptsy": [0, 10, 20, 30, 40, 50]}


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def opened():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def dial(port, opened):
    return lambda: opened.enter_context(closing(MockUdacity(port)))


@pytest.fixture
def connect(port, dial, opened):
    def connect(fields, settings=LOCKSTEP):
        opening = in_background(open_world, f"udacity://127.0.0.1:{port}", WorldRequest(sim_set=settings))
        sim = dial()
        sim.frame(fields)
        return sim, opened.enter_context(opening.result(20))

    return connect


def step(sim, world, fields, command=GO):
    world.act(command)
    assert sim.event()[0] == "steer"
    sim.frame(fields)
    return world.observe()


@given(st.floats(-5000, 5000), st.sampled_from([",.", ".,", " ,", "\xa0,"]))
def test_numbers_are_read_in_any_locale(value, marks):
    text = f"{value:,.4f}".translate(str.maketrans(",.", marks))
    assert read_telemetry(f'42["telemetry",{{"speed":"0","cte":"{text}"}}]').offset == pytest.approx(-value, abs=1e-4)


@pytest.mark.parametrize(
    ("fields", "answer"),
    [
        (camera(), '{"steering_angle":"-0.250000","throttle":"0.500000"}'),
        (camera("10,0000"), '{"steering_angle":"-0,250000","throttle":"0,500000"}'),
        (pid("0.7500"), '{"steering_angle":-0.250000,"throttle":0.500000}'),
        (pid("0,7500", "10,0000"), '{"steering_angle":-250000E-6,"throttle":500000E-6}'),
    ],
)
def test_each_mode_is_answered_once_in_its_own_types(connect, fields, answer):
    sim, world = connect(fields)
    seen = world.observe()
    assert seen.first[0] and seen.speed[0] == pytest.approx(10 * MPH)
    assert seen.offset[0] == -0.75 if "cte" in fields else seen.offset is None
    assert np.abs(seen.frame[0].astype(int) - RED_PICTURE).max() < 5
    sim.say("2")
    assert sim.next() == "3"
    world.act(GO)
    world.act(GO)
    assert sim.next() == f'42["steer",{answer}]'
    with pytest.raises(queue.Empty):
        sim.next(0.1)
    world.close()
    assert float(str(sim.event()[1]["throttle"]).replace(",", ".")) == 0


def test_mpc_mode_gives_the_lane_in_the_cars_frame_and_draws_the_plan(connect):
    sim, world = connect(mpc(psi=math.pi / 2 + 0.1))
    seen = world.observe()
    assert seen.frame is None
    assert (seen.offset[0], seen.heading_error[0]) == pytest.approx((-1, 0.1))
    seen = step(sim, world, mpc(y=6.0))
    assert seen.progress[0] == pytest.approx(1)
    assert seen.lane[0, [0, -1]] == pytest.approx(np.array([[0, 1], [44, 1]]), abs=1e-3)
    seen.sketch.append(np.array([[1, 0.5], [2, math.nan], [3, 1.5]]))
    world.act(GO)
    answer = sim.event()[1]
    assert (answer["steering_angle"], answer["mpc_x"], answer["mpc_y"]) == (-0.25, [1, 3], [0.5, 1.5])
    assert answer["next_y"] == pytest.approx([1] * len(answer["next_x"]))


def test_mpc_mode_times_laps(connect):
    def on_ring(angle):
        waypoints = 50 * np.exp(1j * math.tau / 20 * (np.arange(6) + angle // (math.tau / 20)))
        pose = mpc(50 * math.cos(angle), 50 * math.sin(angle), (angle + math.pi / 2) % math.tau)
        return pose | {"ptsx": waypoints.real.tolist(), "ptsy": waypoints.imag.tolist(), "speed": 120}

    sim, world = connect(on_ring(0.1))
    world.observe()
    seen = [step(sim, world, on_ring(0.1 + 0.05 * number)) for number in range(1, 130)]
    assert (seen[-1].laps[0], seen[-1].lap_time[0]) == pytest.approx((1, math.tau), abs=0.01)
    assert seen[-1].progress[0] == pytest.approx(129 * 2.5, rel=0.005)
    assert max(abs(each.offset[0]) for each in seen[10:]) < 0.05


def test_without_a_reset_one_departure_is_one_crash(connect):
    sim, world = connect(mpc(x=4.5))
    world.observe()
    assert step(sim, world, mpc(x=5.5)).crashed[0]
    world.reset(CAR)
    later = [step(sim, world, mpc(x=x)) for x in (6, 5.5, 4.5, 5.5)]
    assert [(each.first[0], each.crashed[0]) for each in later] == [(1, 0), (0, 0), (0, 0), (0, 1)]


def test_a_reset_in_pid_mode_waits_for_the_new_connection(connect, dial):
    sim, world = connect(pid("4.9000"))
    world.observe()
    assert step(sim, world, pid("5.1000")).crashed[0]
    world.act(GO)
    sim.event()
    world.reset(CAR)
    observing = in_background(world.observe)
    sim.frame(pid("5.2000"))
    assert sim.event() == ["reset", {}]
    sim.frame(pid("5.3000"))
    reloaded = dial()
    reloaded.frame(pid("0.7500", "0.0000"))
    seen = observing.result(20)
    assert seen.first[0] and not seen.crashed[0] and seen.offset[0] == -0.75
    assert not step(reloaded, world, pid("0.7500")).first[0]


def test_a_car_that_is_put_back_is_not_reset_again(connect):
    sim, world = connect(pid("4.8000", "60.0000"))
    world.observe()
    ending = step(sim, world, pid("0.0000", "0.0000"))
    assert ending.crashed[0] and ending.offset[0] == -4.8
    world.reset(CAR)
    assert step(sim, world, pid("0.0000", "1.0000")).first[0]
    assert not step(sim, world, pid("0.0000", "2.0000")).first[0]


def test_reversing_has_a_negative_speed(connect):
    sim, world = connect(pid(speed="8.0000"))
    world.observe()
    moves = [(-1, 4), (-1, 1), (-1, 2), (1, 1), (1, 2)]
    speeds = [step(sim, world, pid(speed=f"{mph}.0000"), np.array([[0, go]])).speed[0] / MPH for go, mph in moves]
    assert speeds == pytest.approx([4, 1, -2, -1, 2])


def test_a_lost_first_frame_and_a_keyboard_takeover_get_manual(port, dial):
    opening = in_background(open_world, f"udacity://127.0.0.1:{port}")
    sim = dial()
    assert sim.next() == MANUAL
    sim.frame(None)
    assert sim.next() == MANUAL
    sim.frame(camera())
    with opening.result(20) as world:
        assert world.observe().first[0]


def test_the_exchange_goes_on_while_our_side_is_busy(connect):
    sim, world = connect(camera())
    world.observe()
    assert sim.next() == MANUAL
    sim.frame(camera("20.0000"))
    time.sleep(0.2)
    world.act(GO)
    assert world.observe().speed[0] == pytest.approx(20 * MPH)
    with pytest.raises(queue.Empty):
        sim.next(0.1)


def test_a_fast_simulator_is_held_to_the_rate_and_a_slow_one_is_timed(connect):
    sim, world = connect(camera(), settings=())
    world.observe()
    started = time.monotonic()
    times = [step(sim, world, camera()).time[0] for _ in range(10)]
    assert min(np.diff(times)) > 0.0499 and times[-1] - 0.05 < time.monotonic() - started
    time.sleep(0.5)
    assert step(sim, world, camera()).time[0] - times[-1] > 0.4


def test_a_web_page_cannot_pose_as_the_simulator(connect, port):
    sim, world = connect(camera())
    world.observe()
    with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
        MockUdacity(port, origin="http://page.invalid")
    assert not step(sim, world, camera()).first[0]


def test_an_oversize_message_is_refused(connect):
    sim, world = connect(camera())
    world.observe()
    with suppress(ConnectionError):  # it may be cut off while it is being sent
        sim.say("4" * (MAX_MESSAGE_BYTES + 1))
    with pytest.raises(KiangError, match="over 32 MB"):
        world.observe()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda sim: sim.close(), "closed the connection"),
        (lambda sim: sim.say('42["other",{}]'), "no frame for 1 s"),
        (lambda sim: sim.say("42[oops"), "not JSON"),
        (lambda sim: sim.say("42[]"), "not telemetry"),
        (lambda sim: sim.frame(camera("fast")), "no usable speed"),
        (lambda sim: sim.frame(camera() | {"image": "AAAA"}), "cannot be decoded"),
        (lambda sim: sim.frame(mpc() | {"ptsy": [1]}), "make no path"),
        (lambda sim: sim.frame(pid()), "from camera to PID mode"),
        (lambda sim: sim.say('42["telemetry",{"ptsx":[1,5,2,5],"x":-40,62,"y":1}]'), "decimal commas.*LC_ALL"),
    ],
)
def test_a_failing_simulator_is_a_clear_error(connect, fault, cause):
    sim, world = connect(camera(), settings=("silence_seconds=1",))
    world.observe()
    world.act(GO)
    sim.event()
    fault(sim)
    with pytest.raises(KiangError, match=cause):
        world.observe()


def test_an_absent_simulator_and_a_taken_port_are_errors(port):
    name, request = f"udacity://127.0.0.1:{port}", WorldRequest(sim_set=("wait_seconds=0.2",))
    with pytest.raises(KiangError, match="no Udacity simulator connected"):
        open_world(name, request)
    with socket.create_server(("127.0.0.1", port)), pytest.raises(KiangError, match="cannot listen"):
        open_world(name, request)
