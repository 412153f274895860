"""PID and MPC in closed loop, and the commands that tune them and find a racing line."""

import json

import cv2
import numpy as np
import pytest

import kiang
from calibration.gain_search import LapByLap, Search
from calibration.lap_trial import Aims, Runs, drive_once
from kiang.controller_tuning import controller, score
from kiang.worlds import WorldRequest
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Variety
from tests.command import run_here
from vehicle.car import Car
from vehicle.world import WorldInfo

KINDS = ["pid", "mpc"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(line, fails=False):
        result = run_here(*line.split(), "--json")
        assert bool(result.exit_code) == fails, result.output
        return result.stderr if fails else json.loads(result.stdout)

    return invoke


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("lane", "track", "speed"), [("telemetry", "hairpins", 2.4), ("camera", "oval", 1.6)])
def test_it_races(kind, lane, track, speed):
    pilot = controller(kind, [f"lane={lane}"])
    runs = score(pilot, f"sim:{track}", WorldRequest(), episodes=4)
    assert not runs.failed.any() and runs.speed.mean() > speed and not any(pilot.counts.values())


@pytest.mark.parametrize("kind", KINDS)
def test_a_long_delay_is_compensated_when_it_is_known(kind):
    def widest(believed):
        world, pilot = (
            Simulator("hairpins", cars=4, frames=False, car=Car(delay=0.25), variety=Variety.none()),
            controller(kind),
        )
        start, told = pilot.start, WorldInfo("told", 4, car=Car(delay=believed), waits=True)
        pilot.start = lambda _: start(told)
        return drive_once(world, pilot, 5).widest.mean()

    assert widest(0.25) < 0.8 * widest(0.0)


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_gains_drive_at_any_frame_rate(kind):
    worlds = (Simulator("kidney", cars=2, frames=False, rate_hz=rate) for rate in (15, 60))
    slow, quick = (drive_once(world, controller(kind), 4) for world in worlds)
    assert not slow.failed.any() and not quick.failed.any() and slow.speed == pytest.approx(quick.speed, rel=0.05)


def test_each_car_can_have_its_own_gains_on_the_same_episodes():
    world, pilot = Simulator(cars=6, frames=False), controller("mpc")
    usual = pilot.settings.telemetry
    pilot.try_out([usual] * 4 + [usual.model_copy(update={"top_speed": 0.3})] * 2)
    world.repeat(3, episodes=2)
    first, again, slow = drive_once(world, pilot, 2).split(3)
    assert first.speed == pytest.approx(again.speed) and (slow.speed < 0.6 * first.speed).all()


def test_a_crash_a_near_miss_and_rough_steering_each_cost_more_than_a_little_speed():
    def cost(speed=2.0, widest=0.5, failed=False, change=0.03):
        return Runs(*(np.array([value]) for value in (speed, widest, failed, change))).cost(Aims())

    assert cost(speed=2.2) < cost() < min(cost(2.2, widest=0.85), cost(2.2, change=0.1)) < cost(2.2, failed=True)


def test_calibrate_tames_reckless_gains_for_the_measured_car_and_keeps_the_other_sets(run, tmp_path):
    (tmp_path / "car.toml").write_text("[dynamics]\ndelay = 0.12\ngrip = 0.4\n")
    result = run("calibrate pid --world sim:hairpins --out tuned.pilot --set telemetry.cornering=1.3 --effort 0.3")
    before, after, tuned = result["before"], result["after"], kiang.load_pilot("tuned.pilot")
    assert after["within_margin"] > 0.9 * after["episodes"] > before["within_margin"]
    assert tuned.settings.telemetry.cornering == result["gains"]["cornering"][1] < 1.3
    assert tuned.settings.camera == kiang.load_pilot("pid").settings.camera
    assert tuned.made["tuned"]["car"]["grip"] == 0.4


def test_lap_by_lap_speeds_up_a_timid_pilot():
    world, pilot = Simulator("oval", frames=False), controller("pid", ["telemetry.top_speed=0.6"])
    start = pilot.settings.telemetry
    search = Search(LapByLap(world, pilot, lambda: None), start, {"top_speed": (0.1, 1)}, Aims(), seed=0)
    search.improve(4, 0)
    best, before, after = search.choose(lambda: None)
    assert best.top_speed > 0.6 and after.speed > before.speed and not after.failed


def test_calibrating_for_the_camera_drives_by_the_encoder_and_adds_its_delay(run):
    assert run("calibrate pid --camera --world sim:oval --effort 0.01")["source"] == "camera"
    tuned = kiang.load_pilot("pid.pilot")
    assert tuned.settings.lane == "camera" and tuned.made["tuned"]["car"]["delay"] > Car().delay


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("calibrate pid --world car", "--world sim --camera"),
        ("calibrate pid --from mpc", "not a pid pilot"),
        ("calibrate mpc --set camera.egde=1", "did you mean edge"),
        ("calibrate mpc --out car.toml", "end its name with .pilot"),
        ("line oval --margin 3", "more than the lane's half width"),
        ("line ovel", "did you mean oval"),
    ],
)
def test_a_mistake_is_named_and_nothing_is_written(run, tmp_path, line, words):
    assert words in run(line, fails=True) and not list(tmp_path.iterdir())


def test_mpc_is_quicker_on_the_racing_line_and_leaves_it_on_another_track(run, caplog):
    result = run("line circuit --pilot line.pilot --csv line.csv")
    assert result["lap_time"] < result["centre_lap_time"] and cv2.imread("circuit-line.png").std() > 10
    assert np.loadtxt("line.csv", delimiter=",", skiprows=1)[:, 4].max() == Car().top_speed

    def drive(pilot, track):
        return drive_once(Simulator(track, cars=3, frames=False), kiang.load_pilot(pilot), 7)

    on_line = drive("line.pilot", "circuit")
    assert not on_line.failed.any() and on_line.speed.mean() > drive("mpc", "circuit").speed.mean() and not caplog.text
    assert not drive("line.pilot", "oval").failed.any() and "not on the track" in caplog.text


@pytest.mark.parametrize(("kind", "mph"), [("pid", 65), ("mpc", 90)])
def test_it_races_in_the_udacity_rig(run, rig, kind, mph):
    lake = rig("udacity", "--mode", kind, "--lockstep", "--seconds", 14)
    run(f"drive --pilot {kind} --world {lake.world} --sim-set lockstep=true --sim-set wait_seconds=120 --seconds 13.9")
    refereed = lake.finish()
    assert refereed["interventions"] == 0 and refereed["top_mph"] > mph and not refereed["ignored"]
