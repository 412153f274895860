import base64
import json
import math
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing

import cv2
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang.evaluation import evaluate_pilot
from kiang.worlds import WorldRequest, open_world
from sim_bridge.donkey.odometry import Fix, Odometer
from sim_bridge.donkey.settings import Address
from sim_bridge.donkey.wire import from_simulator
from sim_bridge.outside import MAX_MESSAGE_BYTES
from tests.hardware.helpers import KIANG
from tests.mock_simulators import RED_PICTURE, MockDonkey, in_background
from tests.oversize import image_that_claims
from tests.pilots import blind_pilot_file
from tests.rig import LaneKeeper, free_port
from vehicle.errors import KiangError

GO, CAR = np.array([[-0.25, 0.5]]), np.array([True])
IMPATIENT = WorldRequest(sim_set=("wait_seconds=0.5", "silence_seconds=0.5"))
NO_POSITION = {"x": None, "pos_z": None, "cte": None, "vel_z": None}


@pytest.fixture
def sim():
    with closing(MockDonkey()) as mock:
        yield mock


@pytest.fixture
def attach(sim):
    with ExitStack() as worlds:

        def attach(request=None):
            opening = in_background(open_world, sim.world, request)
            sim.accept()
            return worlds.enter_context(opening.result(20))

        yield attach


def blank(width, height):
    return base64.b64encode(cv2.imencode(".jpg", np.zeros((height, width, 3), np.uint8))[1]).decode()


def step(sim, world, command=GO, **frame):
    sim.frame(**frame)
    observation = world.observe()
    world.act(command)
    assert sim.next()["msg_type"] == "control"
    return observation


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("donkey-minimonaco-track-v0", ("127.0.0.1", (9091,), "mini_monaco")),
        ("donkey://", ("127.0.0.1", (9091,), "generated_track")),
        ("DONKEY://box:1,2/warren/", ("box", (1, 2), "warren")),
        ("donkey://[::1]:5/Donkey-Warehouse-v0", ("::1", (5,), "warehouse")),
    ],
)
def test_addresses(name, address):
    assert Address.parse(name) == address


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("donkey-warehous-v0", "did you mean donkey-warehouse-v0"),
        ("donkey://box:99999", "65535"),
        ("donkey://box:port", "HOST:PORT/SCENE"),
        ("donkey:warehouse", "HOST:PORT/SCENE"),
    ],
)
def test_bad_addresses_are_explained(name, cause):
    with pytest.raises(KiangError, match=cause):
        Address.parse(name)


@given(st.dictionaries(st.text(), st.floats(allow_nan=False, allow_infinity=False) | st.text('1,"\\:.')))
def test_decimal_commas_are_repaired_outside_strings_only(fields):
    def written(value):
        return json.dumps(value) if isinstance(value, str) else json.dumps(value).replace(".", ",")

    line = "{" + ",".join(f"{json.dumps(key)}:{written(value)}" for key, value in fields.items()) + "}"
    assert from_simulator(line.encode()) == fields


def test_the_menu_handshake_loads_the_scene_and_then_configures(sim):
    request = WorldRequest(sim_set=("camera.width=320", "camera.up=0.25", "body.colour=1,2,3", "body.name=Zoë"))
    opening = in_background(open_world, sim.world.upper(), request)
    sim.accept("scene_selection_ready")
    assert sim.next() == {"msg_type": "get_scene_names"}
    sim.send("scene_names", scene_names=["generated_road", "warehouse"])
    assert sim.next() == {"msg_type": "load_scene", "scene_name": "warehouse"}
    assert sim.heard() == []
    sim.send("car_loaded")
    with opening.result(20) as world:
        body, lens = sim.next(), sim.next()
        assert (body["body_r"], body["body_b"], body["car_name"]) == ("1", "3", "Zoë")
        assert (lens["img_w"], lens["img_h"], float(lens["offset_y"])) == ("320", "120", 2.0)
        assert world.info.camera is None
        sim.send("need_car_config")
        sim.frame(image=blank(320, 120))
        world.observe()
        assert sim.heard() == ["car_config", "cam_config"]


@pytest.mark.parametrize("obeys", [True, False])
def test_frames_of_the_old_size_are_skipped_but_not_for_ever(sim, attach, obeys):
    observing = in_background(attach(WorldRequest(sim_set=("camera.width=64", "camera.height=48"))).observe)
    sent = 0
    while not observing.done():
        sim.frame(image=blank(64, 48) if obeys and sent > 2 else blank(160, 120))
        sent += 1
        time.sleep(0.05)
    assert observing.result().frame.shape == ((1, 48, 64, 3) if obeys else (1, 120, 160, 3))


def test_an_unknown_scene_lists_the_known_ones(sim):
    opening = in_background(open_world, sim.world, IMPATIENT)
    sim.accept("scene_selection_ready")
    sim.send("scene_names", scene_names=["warren"])
    with pytest.raises(KiangError, match=r"did not load the scene warehouse.*offers warren"):
        opening.result(20)


@pytest.mark.parametrize("commas", [False, True])
def test_units_and_signs(sim, attach, commas):
    world, sim.commas = attach(), commas
    sim.socket.sendall(b"{}\n")
    sim.frame(x=1.5, pos_z=2.5, yaw=359.0, cte=2.4, speed=1.25, vel_z=-1.25)
    seen = world.observe()
    assert seen.pose[0] == pytest.approx([1.5, 2.5, math.radians(91)])
    assert (seen.offset[0], seen.speed[0], seen.half_width[0]) == pytest.approx((-0.3, -1.25, 1.0))
    assert np.abs(seen.frame[0].astype(int) - RED_PICTURE).max() < 5
    assert sim.heard() == []
    world.act(np.array([[-0.25, 7.0]]))
    assert sim.next() == {"msg_type": "control", "steering": "-0.250000", "throttle": "1.000000", "brake": "0.000000"}


def test_only_the_newest_frame_is_seen_but_hits_are_kept(sim, attach):
    world = attach()
    assert step(sim, world).first[0]
    for number in range(1, 6):
        sim.frame(x=0.05 * number, speed=1.0, hit="cone" if number == 2 else "none")
    time.sleep(0.2)
    seen = world.observe()
    assert (seen.time[0], seen.progress[0]) == pytest.approx((0.25, 0.25))
    assert seen.crashed[0] and not seen.first[0]
    assert seen.time[0] <= world.now() <= seen.time[0] + 0.051
    assert not step(sim, world, x=0.3, speed=1.0).crashed[0]


def test_the_clock_never_runs_backwards(sim, attach):
    world = attach()
    step(sim, world)
    sim.time = 0.0
    assert [step(sim, world).time[0] for _ in range(2)] == pytest.approx([0.05, 0.1])


def test_a_reset_brakes_and_skips_the_stale_frames(sim, attach):
    world = attach(WorldRequest(max_cte=0.2))
    step(sim, world)
    assert step(sim, world, x=0.5, speed=10.0, cte=1.7).crashed[0]
    world.reset(CAR)
    observing = in_background(world.observe)
    sim.frame(x=1.0, speed=10.0, cte=1.8)
    assert float(sim.next()["brake"]) == 1
    assert sim.next() == {"msg_type": "reset_car"}
    for stale in ({"x": 1.5, "speed": 10.0, "hit": "wall"}, {"x": 0.0, "cte": 40.0}):
        sim.frame(**stale)
        assert float(sim.next()["brake"]) == 1
    sim.frame()
    seen = observing.result(20)
    assert seen.first[0] and not seen.crashed[0] and seen.progress[0] == 0 and seen.pose[0, 0] == 0
    assert not step(sim, world).crashed[0]


@pytest.mark.parametrize("reset", [False, True])
def test_a_teleport_ends_one_episode_and_starts_the_next_without_a_reset(sim, attach, reset):
    world = attach()
    step(sim, world)
    step(sim, world, x=0.1, speed=2.0, pos_z=0.05, cte=-0.4)
    ending = step(sim, world, x=0.1, pos_z=-0.5)
    assert ending.crashed[0] and not ending.first[0]
    assert (ending.offset[0], ending.progress[0]) == pytest.approx((0.05, 0.1), abs=0.01)
    if reset:
        world.reset(CAR)
    start = step(sim, world, x=0.1, pos_z=-0.5)
    assert start.first[0] and not start.crashed[0] and start.progress[0] == 0
    assert sim.heard() == []


def test_a_car_that_has_had_no_throttle_and_has_not_moved_needs_no_reset(sim, attach):
    world = attach()
    step(sim, world, command=0 * GO)
    world.reset(CAR)
    assert step(sim, world).first[0]
    assert sim.heard() == []


def flip(sim, world, **wreck):
    step(sim, world)
    assert step(sim, world, x=0.1, speed=2.0, hit="wall").crashed[0]
    world.reset(CAR)
    observing = in_background(world.observe)
    sim.frame(**wreck)
    return observing


def test_a_flipped_car_that_cannot_move_is_reset(sim, attach):
    world, wreck = attach(), {"x": 0.1, "yaw": 270.0}
    flip(sim, world, **wreck).result(20)
    world.act(GO)
    sim.next()
    world.reset(CAR)
    observing = in_background(world.observe)
    sim.frame(**wreck)
    assert [sim.next()["msg_type"] for _ in range(2)] == ["control", "reset_car"]
    sim.frame()
    assert observing.result(20).pose[0, 0] == 0


@pytest.mark.parametrize("obeys", [True, False])
def test_a_car_that_flips_off_the_track_gets_one_reset(sim, attach, obeys):
    wreck = {"x": 0.1, "yaw": 270.0, "cte": 9.0}
    observing = flip(sim, attach(), **wreck)
    sim.next()
    sim.time += 6
    sim.frame(**wreck)
    assert [sim.next()["msg_type"] for _ in range(2)] == ["control", "reset_car"]
    if obeys:
        sim.time += 1
        sim.frame()
        assert observing.result(20).first[0]
        return
    for _ in range(2):
        sim.time += 6
        sim.frame(**wreck)
        assert sim.next()["msg_type"] == "control"
    with pytest.raises(KiangError, match="--max-cte"):
        observing.result(20)


def test_a_start_beyond_max_cte_is_an_error_not_a_loop_of_resets(sim, attach):
    observing = in_background(attach().observe)
    for _ in range(3):
        sim.time += 3
        sim.frame(cte=16.0)
        sim.next()
    with pytest.raises(KiangError, match=r"starts 2\.00 m from the path.*--max-cte"):
        observing.result(20)
    assert sim.heard() == []


def test_only_going_round_makes_a_lap(sim, attach):
    world = attach()

    def cross(at, line=0):
        sim.send("collision_with_starting_line", starting_line_index=line, timeStamp=at)

    step(sim, world)
    cross(10.0)
    cross(15.0)
    assert step(sim, world).laps[0] == 0
    for x in range(1, 6):
        step(sim, world, x=float(x), speed=20.0)
    cross(20.0, line=1)
    cross(21.5)
    seen = step(sim, world, x=6.0, speed=20.0)
    assert (seen.laps[0], seen.lap_time[0]) == (1, 6.5)


def test_a_stream_without_position_invents_nothing(sim, attach):
    seen = step(sim, attach(), **NO_POSITION)
    known = {name for name in seen.__slots__ if getattr(seen, name) is not None}
    assert known == {"time", "first", "frame"}


def test_eval_says_at_once_that_it_cannot_judge_such_a_stream(sim):
    evaluating = in_background(evaluate_pilot, LaneKeeper(1), sim.world)
    sim.accept()
    sim.frame(**NO_POSITION)
    with pytest.raises(KiangError, match="nothing to judge by"):
        evaluating.result(20)


def test_the_last_frame_is_seen_before_the_disconnection(sim, attach):
    world = attach()
    sim.frame(x=2.0)
    sim.close()
    assert world.observe().pose[0, 0] == 2
    world.act(GO)
    with pytest.raises(KiangError, match="closed the connection"):
        world.observe()


def test_a_car_that_is_being_reset_does_not_hold_up_the_others(sim):
    with closing(MockDonkey()) as other:
        opening = in_background(open_world, f"donkey://127.0.0.1:{sim.port},{other.port}")
        sim.accept()
        other.accept()
        with opening.result(20) as world:
            firsts, throttles = [], []
            for number, x in enumerate([0.0, 0.5, 1.0, 1.5, 0.0]):
                sim.frame(x=0.05 * number, speed=1.0)
                other.frame(x=x, speed=10.0 * (x > 0))
                firsts.append(world.observe().first.tolist())
                world.act(np.array([[0, 0.25], [0, 0.5]]))
                throttles.append([float(each.next()["throttle"]) for each in (sim, other)])
                if number == 1:
                    world.reset(np.array([False, True]))
                if number == 2:
                    assert other.next() == {"msg_type": "reset_car"}
            with pytest.raises(KiangError, match="name one port"):
                world.act(GO)
    assert firsts == [[True, True], [False, False], [False, True], [False, True], [False, True]]
    assert throttles == [[0.25, 0.5], [0.25, 0.5], [0.25, 0], [0.25, 0], [0.25, 0.5]]


def drive_on_ring(points):
    """Progress of a car that visits `points` (x + iy), near an anticlockwise path of radius 5."""
    fixes = [Fix(0, z.real, z.imag, math.pi / 2, 1, 5 - abs(z)) for z in points]
    odometer = Odometer(fixes[0])
    for fix in fixes[1:]:
        odometer.update(fix)
    return odometer.progress


@given(st.floats(0, 0.4), st.floats(0.02, 0.2))
def test_progress_follows_the_path_however_the_car_weaves(weave, stride):
    along = np.arange(0, 30, stride)
    assert drive_on_ring((5 + weave * np.sin(along)) * np.exp(1j * along / 5)) == pytest.approx(along[-1], rel=0.02)


@given(st.floats(0.35, 0.8), st.floats(0.02, 0.12), st.sampled_from([1, -1]))
def test_circling_earns_nothing(radius, stride, side):
    angles = np.linspace(0, 5 * math.tau, round(5 * math.tau * radius / stride))
    assert abs(drive_on_ring(5 - side * radius + side * radius * np.exp(side * 1j * angles))) < 0.3


def test_reversing_loses_progress():
    assert drive_on_ring(5 * np.exp(-1j * np.linspace(0, 1, 100))) == pytest.approx(-5, rel=0.01)


def test_an_absent_simulator_is_an_error():
    with pytest.raises(KiangError, match=r"cannot connect.*--sim-path"):
        open_world(f"donkey://127.0.0.1:{free_port()}", IMPATIENT)


def test_an_oversize_message_is_refused(sim, attach):
    world = attach()
    step(sim, world)
    in_background(sim.socket.sendall, bytes(MAX_MESSAGE_BYTES + 1))
    with pytest.raises(KiangError, match="over 32 MB"):
        world.observe()


def test_a_simulator_that_never_greets_is_an_error(sim):
    with pytest.raises(KiangError, match="sent no greeting"):
        open_world(sim.world, IMPATIENT)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda sim: sim.close(), "closed the connection"),
        (lambda sim: sim.socket.sendall(b"{}\n"), "no frame for 0.5 s"),
        (lambda sim: sim.socket.sendall(b'{"msg_type":"telem'), "no frame for 0.5 s"),
        (lambda sim: sim.socket.sendall(b"\xff\x00HTTP\n"), "not JSON"),
        (lambda sim: sim.socket.sendall(b"[" * 5000 + b"\n"), "not JSON"),
        (lambda sim: sim.socket.sendall(b"[1]\n"), "not a message"),
        (lambda sim: sim.frame(image="bm90IGEgcGljdHVyZQ=="), "image that cannot be decoded"),
        (lambda sim: sim.frame(image=base64.b64encode(image_that_claims(30_000)).decode()), "limit is 8,192"),
        (lambda sim: sim.frame(image=None), "image that cannot be decoded"),
        (lambda sim: sim.frame(image=""), "image that cannot be decoded"),
        (lambda sim: sim.frame(cte=math.nan), "no usable cte"),
        (lambda sim: sim.frame(speed="fast", vel_z=1.0), "no usable speed"),
    ],
)
def test_a_failing_simulator_is_a_clear_error(sim, attach, fault, cause):
    world = attach(IMPATIENT)
    step(sim, world)
    fault(sim)
    with pytest.raises(KiangError, match=cause):
        world.observe()


def executable(path, program):
    path.write_text(f"#!{sys.executable}\nimport os, signal, socket, sys, time\n{program}")
    path.chmod(0o755)
    return path


SILENT_SIMULATOR = """
given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
open(sys.argv[0] + ".pid", "w").write(str(os.getpid()))
client = socket.create_server((given["--host"], int(given["--port"]))).accept()[0]
client.sendall(b'{"msg_type":"car_loaded"}\\n')
time.sleep(60)
"""


@pytest.mark.parametrize(("launcher", "ending"), [([], "SIGTERM"), ([], "SIGHUP"), (["nohup"], "SIGTERM")])
def test_a_signal_ends_the_simulator_that_a_command_launched(tmp_path, launcher, ending):
    pilot_file = blind_pilot_file(tmp_path / "p.pilot")
    simulator, pid_file = executable(tmp_path / "sim", SILENT_SIMULATOR), tmp_path / "sim.pid"
    world = ["--world", f"donkey://127.0.0.1:{free_port()}", "--sim-path", simulator, "--sim-set", "silence_seconds=50"]
    with subprocess.Popen([*launcher, *KIANG, "eval", pilot_file, *world], stdout=subprocess.DEVNULL) as process:
        while not (pid_file.exists() and pid_file.read_text()):
            assert process.poll() is None
            time.sleep(0.05)
        if launcher:
            process.send_signal(signal.SIGHUP)
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
        process.send_signal(getattr(signal, ending))
        assert process.wait(20) == 1
    assert not psutil.pid_exists(int(pid_file.read_text()))


def test_a_simulator_is_launched_and_ended(tmp_path):
    request = WorldRequest(sim_path=executable(tmp_path / "donkey sim", SILENT_SIMULATOR))
    with open_world(f"donkey://localhost:{free_port()}", request):
        pid = int((tmp_path / "donkey sim.pid").read_text())
        assert psutil.pid_exists(pid)
    assert not psutil.pid_exists(pid)


def test_launch_failures_name_their_cause(sim, tmp_path):
    name, crashing = f"donkey://127.0.0.1:{free_port()}", executable(tmp_path / "crashing", "sys.exit(3)")
    for world, path, cause in [
        (name, crashing, "ended with status 3"),
        (name, tmp_path / "missing", "No such file"),
        (f"udacity://127.0.0.1:{free_port()}", crashing, "ended with status 3"),
        (sim.world, crashing, "in use"),
        ("carracing", crashing, "are for donkey://"),
    ]:
        with pytest.raises(KiangError, match=cause):
            open_world(world, WorldRequest(sim_path=path))
