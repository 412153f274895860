import contextlib
import itertools
import json
import signal
import socket
import threading
import time

import numpy as np
import pytest
from click.testing import CliRunner

import kiang
from kiang import driving
from kiang.cli import main
from kiang.drive_summary import summary
from kiang.worlds import WorldRequest
from parts import channels
from parts.operators.phone import PhonePage
from sim_bridge.rewards import ProgressReward
from tests.drive_process import SteadyPilot
from tests.fake_phone import FakePhone
from tests.pilots import blind_pilot_file
from vehicle.episodes import EpisodeRules
from vehicle.rollout import rollout


class LaneFollower(kiang.Pilot):
    def start(self, world):
        pass

    def decide(self, observation, percept, applied):
        return np.array([[2 * observation.offset[0] + 2 * observation.heading_error[0], 0.5]], np.float32)


class Commands(list):
    __hash__ = object.__hash__

    def run(self, *command):
        self.append(command)


class BlindWorld(kiang.World):
    """Like an outside simulator with telemetry alone, which holds time until it has its answer."""

    info = kiang.WorldInfo("blind")

    def __init__(self):
        self.calls = []

    def observe(self):
        self.calls.append("observe")
        if len(self.calls) == 5:
            time.sleep(0.5)
        return kiang.Observation(np.array([self.now()]), np.array([len(self.calls) == 1]))

    def act(self, commands):
        self.calls.append(commands[0].tolist())


@pytest.fixture(scope="module")
def pilot_file(tmp_path_factory):
    return blind_pilot_file(tmp_path_factory.mktemp("pilot") / "blind.pilot")


@pytest.fixture
def drive_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, ["drive", *map(str, arguments)])


def test_the_loop_gives_the_same_commands_as_rollout(pilot_file):
    drive, commands = kiang.assemble(kiang.open_world("sim"), kiang.load_pilot(pilot_file)), Commands()
    drive.add(commands, [channels.STEERING, channels.THROTTLE])
    drive.start(max_loop_count=60)
    steps = rollout(kiang.open_world("sim"), kiang.load_pilot(pilot_file), EpisodeRules(), ProgressReward())
    assert commands == [tuple(command[0]) for _, command in itertools.islice(steps, 60)]


def test_laps_are_announced_and_summed_up():
    said = []
    drive = kiang.assemble(kiang.open_world("sim:oval"), LaneFollower(), tell=said.append)
    drive.start(seconds=40)
    result = summary(drive)
    assert result["laps"] == len(result["lap_times"]) == len(said) >= 2 and result["departures"] == 0
    assert said[0] == f"Lap 1: {drive.controls.scoreboard.lap_times[0]:.2f} s"
    assert (result["frames"], result["seconds"]) == (800, 40)


@pytest.mark.parametrize("put_back", [True, False])
def test_a_crashed_car_is_put_back_unless_that_is_left_to_others(put_back):
    drive, seen = kiang.assemble(kiang.open_world("sim:oval"), SteadyPilot(), put_back=put_back), Commands()
    drive.add(seen, [channels.OBSERVATION])
    drive.start(seconds=20)
    placings = sum(observation.first[0] for (observation,) in seen)
    departures = drive.controls.scoreboard.departures
    assert departures >= (3 if put_back else 1)
    assert placings == (departures + 1 if put_back else 1)


def test_each_frame_is_answered_once_however_slow_and_with_no_picture(tmp_path):
    world = BlindWorld()
    kiang.assemble(world, SteadyPilot(0.25, 0.75), record=tmp_path / "tub").start(max_loop_count=6)
    assert world.calls == ["observe", [0.25, 0.75]] * 6


def test_a_simulator_is_driven_by_hand_and_recorded_with_no_arming(tmp_path, fake_car):
    drive = kiang.assemble(kiang.open_world("sim:oval"), record=tmp_path / "tub", paced=True)
    page = PhonePage(drive.controls, "127.0.0.1", 0)
    drive.add(page, [channels.IMAGE], threaded=True)
    loop, started = threading.Thread(target=drive.start), time.monotonic()
    loop.start()
    try:
        with FakePhone(page.links[0]) as phone:
            phone.sticks = {"steering": -0.25, "throttle": 0.5}
            fake_car.wait_for(lambda: phone.status["recorded"] >= 5)
            phone.send("stop")
            fake_car.wait_for(lambda: phone.status["stop_reason"])
            fake_car.wait_for(lambda: phone.status["armed"] and phone.status["throttle"] == 0.5)
    finally:
        drive.on = False
        loop.join()
    assert drive.ticks <= 20 * (time.monotonic() - started) + 2
    recording = kiang.open_recording(tmp_path / "tub")
    assert recording.by_hand.all() and (recording.commands == [-0.25, 0.5]).all()


def test_a_timed_pilot_run_opens_no_socket_and_reports_json(drive_command, pilot_file, monkeypatch):
    monkeypatch.delattr(socket, "create_server")
    result = drive_command("--world", "sim", "--pilot", pilot_file, "--seconds", 10, "--record", "tub", "--json")
    report = json.loads(result.stdout.splitlines()[-1])
    assert (result.exit_code, report["frames"], report["pilot"]) == (0, 200, "blind")
    assert {"Encoder", "Policy"} <= {timing["part"] for timing in report["timings"]}
    recording = kiang.open_recording("tub")
    assert len(recording) == report["recorded"] > 0 and recording.frame(0).shape == (120, 160, 3)


def test_a_simulators_page_is_on_loopback_even_when_its_port_is_taken(drive_command, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        (tmp_path / "car.toml").write_text(f'[phone]\nlisten = "0.0.0.0:{port}"\n[gamepad]\nenabled = false\n')
        by_default = drive_command("--world", "sim", "--seconds", 0.1)
        insisted = drive_command("--world", "sim", "--seconds", 0.1, "--listen", f"127.0.0.1:{port}")
    assert by_default.exit_code == 0 and "http://127.0.0.1:" in by_default.stderr
    assert insisted.exit_code == 1 and "another program has that port" in insisted.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--arm"], "--arm needs --seconds"),
        (["--arm", "--seconds", "inf"], "not a finite number"),
        (["--throttle-cap", "nan"], "not a finite number"),
        (["--listen", "8887"], "HOST:PORT"),
        (["--listen", "127.0.0.1:99999"], "HOST:PORT"),
        (["--mode", "pilot"], "needs --pilot"),
        (["--js", "--type", "tflite_linear", "--model", "absent.tflite"], "no model file at absent.tflite"),
        (["--myconfig", "myconfig.py"], "kiang init --from-donkey"),
        (["--type", "rnn"], "leave --type out"),
        (["--world", "simm"], "did you mean sim"),
        (["--world", "sim", "--config", "absent.toml"], "kiang init"),
    ],
)
def test_a_bad_option_is_named(drive_command, arguments, message):
    result = drive_command(*arguments)
    assert result.exit_code != 0 and message in result.stderr


def test_a_signal_ends_the_drive_even_if_its_exception_is_swallowed(monkeypatch):
    class Swallower(SteadyPilot):
        def decide(self, *inputs):
            with contextlib.suppress(KeyboardInterrupt):
                signal.raise_signal(signal.SIGTERM)
            return super().decide(*inputs)

    monkeypatch.setattr(driving, "load_pilot", lambda name: Swallower())
    options = driving.DriveOptions(world="sim:oval", pilot="swallower", seconds=5)
    assert driving.run_drive(options, WorldRequest())["frames"] == 1
