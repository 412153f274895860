import base64
import functools
import json
import math
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager

import cv2
import numpy as np
import pytest

from kiang.envs import outside
from kiang.evaluation import describe, evaluate_pilot
from sim_bridge.donkey.served_car import ServedCar
from tests.rig import LaneKeeper
from vehicle.camera import Camera
from vehicle.car import Car


@contextmanager
def serving(folder, *options):
    command = [sys.executable, "-P", "-m", "kiang", "sim", "serve", *map(str, options)]
    hear_ctrl_c = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores it
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=folder, preexec_fn=hear_ctrl_c) as process:
        try:
            yield process.stderr.readline()
            process.send_signal(signal.SIGINT)
            assert "Traceback" not in process.communicate(timeout=20)[1]
            assert process.returncode == 0
        finally:
            process.kill()


def port_in(announcement):
    return int(announcement.split(":")[2].split(".")[0])


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("serve"), "--port", 0) as announcement:
        assert "donkey://127.0.0.1:" in announcement
        yield port_in(announcement)


class Client:
    def __init__(self, connection):
        connection.settimeout(20)
        self._socket, self._lines = connection, connection.makefile("rb")

    def send(self, kind, **fields):
        self._socket.sendall(json.dumps({"msg_type": kind, **fields}).encode())

    def until(self, kind, wanted=lambda message: True):
        for _ in range(400):
            line = self._lines.readline()
            assert line.endswith(b"}\n")
            if (message := json.loads(line))["msg_type"] == kind and wanted(message):
                return message
        pytest.fail(f"no such {kind} came")

    def load(self, index):
        self.until("scene_selection_ready")
        self.send("get_scene_names")
        self.send("load_scene", scene_name=self.until("scene_names")["scene_names"][index])
        self.until("car_loaded")


def picture(message):
    return cv2.imdecode(np.frombuffer(base64.b64decode(message["image"]), np.uint8), cv2.IMREAD_COLOR)


def test_a_client_is_served_as_gym_donkeycar_expects(port):
    with socket.create_connection(("127.0.0.1", port)) as connection:
        client = Client(connection)
        client.load(3)
        start = client.until("telemetry")
        assert picture(start).shape == (120, 160, 3) and start["hit"] == "none"
        client.send("control", steering="nan", throttle="1")
        client.send("car_config", body_style="f1")
        client.send("control", steering="0.6", throttle="0.4", brake="0.0")
        turning = client.until("telemetry", lambda message: message["hit"] != "none")
        assert turning["cte"] > 2 and turning["gyro_y"] > 0 and turning["vel_z"] > 0.5
        assert 10 < (turning["yaw"] - start["yaw"]) % 360 < 180
        assert client.until("telemetry")["hit"] == "none"
        client.send("reset_car")
        again = client.until("telemetry", lambda message: message["speed"] == 0)
        assert (again["pos_x"], again["pos_z"]) == (start["pos_x"], start["pos_z"]) and again["time"] > turning["time"]
        client.send("cam_config", img_w="64", img_h="48", img_d="1", img_enc="PNG", fov="0", rot_x="0")
        grey = picture(client.until("telemetry", lambda message: picture(message).shape == (48, 64, 3)))
        assert (grey[..., 0] == grey[..., 2]).all()


def test_it_dials_a_client_that_listens(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        serving(tmp_path, "--dial", "--port", listener.getsockname()[1]),
        listener.accept()[0] as connection,
    ):
        client = Client(connection)
        client.load(0)
        assert {"image", "pos_x", "pos_y", "pos_z", "speed", "hit", "cte"} <= set(client.until("telemetry"))


def test_eval_times_a_lap_through_the_protocol(port):
    results = evaluate_pilot(LaneKeeper(1.6), f"donkey://127.0.0.1:{port}/oval", episodes=1)
    assert results["clean"] == 1
    assert results["lap_times"][0] == pytest.approx((8 + 2.8 * math.pi) / 1.6, rel=0.2)


def test_without_laps_eval_judges_by_time(port):
    road = f"donkey://127.0.0.1:{port}/donkey-generated-roads-v0"
    results = evaluate_pilot(LaneKeeper(1.0), road, episodes=2, seconds=1.5)
    assert (results["clean"], results["lap_times"]) == (2, [])
    assert "1.5 s without a crash" in describe(results)
    assert evaluate_pilot(LaneKeeper(0.15), road, episodes=1, seconds=1.5)["clean"] == 0


def test_a_served_car_may_wander_far_from_the_track():
    car = ServedCar("oval", 0, Car(), Camera())
    car.control({"steering": "0", "throttle": "1"})
    last = json.loads([car.step() for _ in range(400)][-1])
    assert math.hypot(last["pos_x"], last["pos_z"]) > 40 and abs(last["cte"]) > 100


def test_several_simulators_make_a_gymnasium_vector_environment(port, tmp_path):
    with (
        serving(tmp_path, "--port", "0") as other,
        closing(outside(f"donkey://127.0.0.1:{port},{port_in(other)}")) as env,
    ):
        frames, _ = env.reset()
        rewards = sum(env.step(np.array([[0, 0.4], [0, 0]]))[1] for _ in range(12))
        assert frames in env.observation_space and frames.shape == (2, 120, 160, 3)
        assert rewards[0] > 0.5 > abs(rewards[1])
