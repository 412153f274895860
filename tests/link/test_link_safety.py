"""What a laptop can and cannot do to the car."""

import json
import os
import time
from socket import create_connection

import numpy as np
import pytest
import zmq
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from zmq.utils.monitor import recv_monitor_message

from controllers.learning.messages import Message
from controllers.learning.plain_actor import PlainActor, flattened
from kiang.link import add_link
from kiang.worlds import WorldRequest, open_world
from parts.link import tuition
from parts.link.keys import KEY_FILE, Keys, laptop_keys, own_keys, trust
from parts.link.protocol import MAX_REQUEST_BYTES, Request
from parts.link.tuition import Tuition
from parts.link.turnstile import MOST_CONNECTIONS
from sim_bridge.link.connection import Connection
from tests.fake_laptop import ENCODER, SHAPE, FakeLaptop, steady_weights
from tests.training import wait_until
from vehicle.driving_config import DrivingConfig
from vehicle.errors import KiangError
from vehicle.safety import Mode

FLAT_OUT = steady_weights(steering=0.5, throttle=50, log_std=50)
QUIET = -30


class Raw:
    def __init__(self, fields):
        self.model_dump_json = lambda: json.dumps(fields)


def test_the_link_cannot_arm_the_car_change_its_mode_or_raise_its_cap(car, laptop):
    car.safety.set_mode(Mode.MANUAL)
    assert laptop.ask(FLAT_OUT).header["state"] == "waiting"
    request = Request(terms=laptop.terms).model_dump(mode="json")
    for wish in ({"arm": True}, {"throttle_cap": 1}, {"terms": request["terms"] | {"throttle_cap": 1}}):
        assert "does not understand" in laptop.send(Raw(request | wish)).header["end"]
    assert not car.step(5).any()
    assert (car.safety.armed, car.safety.mode, car.safety.throttle_cap) == (False, Mode.MANUAL, 0.3)

    car.safety.set_mode(Mode.PILOT)
    car.safety.arm(None)
    assert car.step(10)[:, 1] == pytest.approx(0.3)
    car.safety.stop("emergency stop")
    laptop.ask(FLAT_OUT)
    assert not car.step(5).any()


@pytest.mark.parametrize("wish", ["lookout=false", "least_confidence=0"])
def test_the_link_cannot_turn_the_lookout_off(car, resources, wish):
    resources(FakeLaptop(car.port, policy=SHAPE.overridden([wish]))).ask(FLAT_OUT)
    car.safety.arm(None)
    assert car.step(2)[-1, 1] > 0
    car.picture = lambda number: np.random.default_rng(number).integers(0, 256, (120, 160, 3), np.uint8)
    assert car.step(10)[-1, 1] == 0
    assert "sees no track" in car.safety.stopped.reason


def test_no_weights_are_taken_once_learning_has_ended(car, laptop):
    laptop.ask(steady_weights())
    laptop.ask(steady_weights(steering=0.2), stage="finished")
    car.safety.arm(None)
    assert "has ended" in laptop.ask(FLAT_OUT).header["end"]
    assert car.step(3)[:, 0] == pytest.approx(np.tanh(0.2))


def test_an_oversized_request_is_cut_off_unread(car, laptop):
    connection = laptop.car.connection
    connection.ask(Request(), bytes(MAX_REQUEST_BYTES + 1))
    replies = []
    wait_until(lambda: replies.append(connection.reply(0.1)) or not connection.asking)
    assert not any(replies)
    assert laptop.ask(FLAT_OUT).header["state"] == "waiting"


def paired_socket(context, car):
    mine, socket = own_keys(laptop_keys()), context.socket(zmq.DEALER)
    socket.linger, socket.rcvtimeo, socket.reconnect_ivl = 0, 60_000, -1
    socket.curve_secretkey, socket.curve_publickey = mine.secret.encode(), mine.public.encode()
    socket.curve_serverkey = mine.trusted[0].encode()
    socket.connect(f"tcp://127.0.0.1:{car.port}")
    return socket


def test_a_request_of_many_small_frames_is_cut_off_too(car, laptop):
    with zmq.Context() as context, paired_socket(context, car) as socket:
        with socket.get_monitor_socket(zmq.EVENT_DISCONNECTED) as events:
            socket.send_multipart([b"", *[bytes(MAX_REQUEST_BYTES // 100)] * 200])
            assert events.poll(60_000)
        assert not socket.poll(0)
    assert laptop.ask(FLAT_OUT).header["state"] == "waiting"


def test_requests_are_answered_at_the_cars_pace_however_fast_they_come(car, monkeypatch):
    monkeypatch.setattr(tuition, "_LONGEST_WAIT_SECONDS", 600)
    with zmq.Context() as context, paired_socket(context, car) as socket:
        for request in (b"{}", b"nonsense", b"{}"):
            socket.send_multipart([b"", request, b""])
        for _ in range(2):
            socket.recv_multipart()
            assert not socket.poll(100)
            wait_until(lambda: car.step().any() or socket.poll(300))
        socket.recv_multipart()


def test_a_connection_carries_any_number_of_whole_requests_and_only_so_many_are_let_in(car, resources):
    with zmq.Context() as context, paired_socket(context, car) as socket:
        for _ in range(3):
            socket.send_multipart([b"", b"{}", bytes(MAX_REQUEST_BYTES // 2)])
            assert "world" in Message.unpacked(socket.recv_multipart()[1]).header
        crowd = [resources(create_connection(("127.0.0.1", car.port), 60)) for _ in range(MOST_CONNECTIONS)]
        assert [bool(each.recv(1)) for each in crowd] == [True] * (MOST_CONNECTIONS - 1) + [False]


def test_the_pilot_of_an_armed_car_is_not_replaced(car, laptop):
    car.safety.arm(None)
    deployed = car.controls.seat.next
    assert laptop.ask(FLAT_OUT).header == {"state": "armed"}
    car.step()
    assert car.controls.seat.next is deployed
    assert car.controls.status()["readings"] == {"learner": "waiting for a stop"}
    car.safety.stop("emergency stop")
    laptop.ask(FLAT_OUT)
    assert car.controls.pilot_name == "learner"


def test_exploration_is_smooth_however_much_noise_is_asked_for(car, laptop):
    laptop.ask(steady_weights(log_std=50))
    car.safety.arm(None)
    steering = []
    for _ in range(20):
        laptop.ask()
        steering += car.step(10)[:, 0].tolist()
    assert 0.2 < np.std(steering) < 0.45
    assert np.corrcoef(steering[1:], steering[:-1])[0, 1] > 0.65


@pytest.mark.parametrize(
    ("flat", "says"),
    [
        (flattened(steady_weights())[:-4], "expects 428 weights"),
        (flattened(steady_weights()) * 2, "expects 428 weights"),
        (flattened(steady_weights(np.nan)), "diverged"),
        (flattened(steady_weights(1e30)), "diverged"),
    ],
    ids=["short", "long", "nan", "huge"],
)
def test_bad_weights_are_refused_and_the_last_good_ones_drive_on(car, laptop, flat, says):
    laptop.ask(steady_weights(steering=0.2, log_std=QUIET))
    car.safety.arm(None)
    assert says in laptop.ask(flat).header["end"]
    assert car.step(20)[:, 0] == pytest.approx(np.tanh(0.2))
    (warning,) = car.controls.status()["warnings"]
    assert says in warning and "out of reach" not in warning
    laptop.ask(steady_weights(steering=-0.2, log_std=QUIET))
    assert car.step(1)[0, 0] == pytest.approx(np.tanh(-0.2)) and not car.controls.status()["warnings"]


@given(st.integers(0, 1000), st.floats(-100, 100), st.floats(-1e3, 1e3))
def test_any_weights_that_are_accepted_give_finite_actions(seed, largest, reading):
    actor = PlainActor(SHAPE.overridden(["hidden=64,64,64,64"]), ENCODER)
    actor.take((largest * np.random.default_rng(seed).random(actor.count)).astype("<f4").tobytes())
    assert np.isfinite(actor(np.full((1, *actor.input_shape), reading, np.float32))).all()


@pytest.mark.parametrize(
    ("terms", "says"),
    [
        ({"encoder": "f" * 16}, "no pilot on the car has this encoder"),
        ({"policy": SHAPE.overridden(["hidden=4096,4096"])}, "make policy.hidden smaller"),
        ({"policy": SHAPE.overridden(["speedometer=true"])}, "with no speed"),
        ({"policy": SHAPE.overridden(["observe=rays"])}, "sees one latent"),
    ],
)
def test_a_pilot_that_the_car_cannot_run_is_refused(car, resources, terms, says):
    assert says in resources(FakeLaptop(car.port, **terms)).ask(FLAT_OUT).header["end"]
    assert car.controls.pilot_name is None


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.binary(max_size=40) | st.sampled_from([b"{}", b'{"version": 2}', b'{"terms": {}}']), max_size=3))
def test_no_request_ends_the_drive(car, frames):
    assert Message.unpacked(Tuition(car.controls, car.home / "log").answer(frames)).header.keys() <= {"end", "world"}
    assert not car.step().any()


def test_one_laptop_teaches_at_a_time(car, laptop, resources):
    laptop.ask(FLAT_OUT)
    other = resources(FakeLaptop(car.port))
    assert "already learning" in other.ask(FLAT_OUT).header["end"]
    laptop.ask(stage="finished")
    assert other.ask(FLAT_OUT).header["state"] == "waiting"


def test_the_operator_can_go_back_to_the_deployed_pilot(car, laptop):
    laptop.ask(FLAT_OUT)
    car.controls.choose_pilot("pretrained")
    wait_until(lambda: car.controls.pilot_name == "pretrained")
    assert "chose another pilot" in laptop.ask(FLAT_OUT).header["end"]
    assert car.controls.pilot_name == "pretrained"


@pytest.mark.parametrize("client", ["no keys", "its own keys", "withdrawn keys"])
def test_a_client_without_the_key_gets_nothing(car, client):
    keys = Keys.load(car.home / KEY_FILE)
    mine = own_keys(laptop_keys() if client == "withdrawn keys" else car.home / "stranger.json")
    if client == "withdrawn keys":
        Keys(secret=keys.secret).save(car.home / KEY_FILE)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket, socket.get_monitor_socket() as events:
        socket.linger, events.rcvtimeo = 0, 60_000
        if client != "no keys":
            socket.curve_secretkey, socket.curve_publickey = mine.secret.encode(), mine.public.encode()
            socket.curve_serverkey = keys.public.encode()
        socket.connect(f"tcp://127.0.0.1:{car.port}")
        socket.send_multipart([b"{}", b""])
        while (event := recv_monitor_message(events)["event"]) != zmq.EVENT_DISCONNECTED:
            assert event != zmq.EVENT_HANDSHAKE_SUCCEEDED
        assert not socket.poll(50)
    assert not car.step().any()


def test_a_laptop_is_told_when_its_keys_are_missing_or_wrong(car):
    def connect():
        open_world(f"link://127.0.0.1:{car.port}", WorldRequest(purpose="practise")).close()

    laptop_keys().unlink()
    with pytest.raises(KiangError, match="has no key for any car"):
        connect()
    mine = trust(laptop_keys(), own_keys(car.home / "another car.json").public)
    trust(laptop_keys(), own_keys(car.home / KEY_FILE).public)
    with pytest.raises(KiangError, match="do not have each other's keys"):
        connect()
    trust(car.home / KEY_FILE, mine)
    connect()


def test_asking_after_a_refusal_does_not_wait_for_ever(car):
    stranger = own_keys(car.home / "stranger.json")
    connection = Connection(f"tcp://127.0.0.1:{car.port}", stranger, own_keys(car.home / KEY_FILE).public)
    time.sleep(0.3)  # the refusal comes before the question
    connection.ask(Request())
    assert connection.reply(30) is None and connection.asking is False
    connection.close()


def test_keys_are_private_and_nothing_listens_without_them(home):
    if os.name == "posix":
        assert {path.stat().st_mode & 0o777 for path in (laptop_keys(), home / KEY_FILE)} == {0o600}
    assert Keys.load(laptop_keys()).secret not in (home / KEY_FILE).read_text()
    assert add_link(None, DrivingConfig().overridden(["link.enabled=false"]), home) is None
    assert add_link(None, DrivingConfig(), home / "unpaired") is None


def test_keys_that_an_editor_saved_with_a_byte_order_mark_still_load(home):
    path = home / KEY_FILE
    keys = Keys.load(path)
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert Keys.load(path) == keys


def test_a_car_whose_port_is_taken_still_drives(car, boot):
    second = boot(car.port)
    second.safety.arm(None)
    assert second.step(2)[-1, 1] > 0
    assert "cannot listen" in second.controls.status()["warnings"][0]


@pytest.mark.parametrize("name", ["link://", "link:car", "link://car:0", "link://car:70000", "link://a b"])
def test_a_wrong_address_is_explained(name):
    with pytest.raises(KiangError, match="write it as link://HOST"):
        open_world(name, WorldRequest(purpose="practise"))


def test_nothing_drives_the_car_over_the_link(car):
    with pytest.raises(KiangError, match="no frame or command crosses link://"):
        open_world(f"link://127.0.0.1:{car.port}")
