import json
from contextlib import nullcontext
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.measured_pilot import drive
from calibration.drive_log import log_of
from calibration.dynamics import measure_dynamics
from calibration.floor_motion import looks_cropped
from calibration.guided_drive import Logbook, Prober
from controllers.learned_pilot import LearnedPilot
from controllers.learning.experience import Explorer
from kiang import assemble, load_pilot
from kiang.driving import DriveOptions
from kiang.measuring_drive import guided_drive
from kiang.training.recipes import chosen_recipe
from kiang.worlds import WorldRequest, open_world
from parts import channels
from parts.recordings.reader import open_recording
from parts.recordings.writer import TubWriter
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import Variety
from tests.command import run_here
from tests.fake_car import CALIBRATED
from tests.tubs import moment
from vehicle.car import Car
from vehicle.config import load_config
from vehicle.errors import KiangError
from vehicle.world import WorldInfo


def calibrate(*arguments):
    return run_here("calibrate", "dynamics", *arguments)


def test_telemetry_gives_back_an_unusual_car():
    car = Car(wheelbase=0.25, full_lock_deg=31, steering_trim=-0.12, delay=0.15, top_speed=4.5, dead_band=0.18)
    car = car.model_copy(update={"coasting": 4.0})
    world = Simulator("oval", frames=False, car=car, variety=Variety.none())
    logbook, loop = Logbook(25, lambda: None), assemble(world, Prober(load_pilot("pretrained"), prefer_telemetry=True))
    loop.add(logbook, [channels.OBSERVATION, channels.STEERING, channels.THROTTLE])
    loop.start(25)
    found = measure_dynamics(logbook.log(), None, Car()).settings
    for name in ("wheelbase", "full_lock_deg", "top_speed"):
        assert found[name] == pytest.approx(getattr(car, name), rel=0.1)
    for name in ("delay", "steering_trim", "dead_band"):
        assert found[name] == pytest.approx(getattr(car, name), abs=0.025)
    assert found["coasting"] == pytest.approx(car.coasting, rel=0.25)


def test_the_camera_alone_measures_the_rigs_car_and_the_simulator_becomes_it(rig, tmp_path):
    world = rig("donkey", "park_asphalt", "--blind", "--lockstep").world
    mine = "# Blue car\n[lens]\nheight = 0.23\npitch_deg = 14\nfov_deg = 90\n"
    (path := tmp_path / "car.toml").write_text(mine)
    options = ["--seconds", 9, "--wheelbase", 0.26, "--record", tmp_path / "tub", "--json"]
    found = json.loads(calibrate("--world", world, "--config", path, *options).stdout)
    assert (found["full_lock_deg"], found["top_speed"]) == pytest.approx((25, 3.6), rel=0.2)
    assert path.read_text().startswith(mine) and cv2.imread(found["plot"]) is not None
    with open_world("sim:oval", WorldRequest(config=load_config(path), frames=False)) as simulator:
        assert (simulator.info.car.top_speed, simulator.info.camera.height) == (found["top_speed"], 0.23)

    log, lens = log_of(open_recording(tmp_path / "tub")), load_config(path).lens
    middles = [cv2.resize(frame[36:84, 48:112], (160, 120)) for frame in log.frames[40:50]]
    assert looks_cropped(middles, lens) and not looks_cropped(log.frames[40:50], lens)


@pytest.mark.parametrize(("fails_after", "kept"), [(0.5, False), (1, True)])
def test_a_fault_costs_a_guided_drive_only_if_it_cuts_it_short(monkeypatch, fails_after, kept):
    note = Logbook.run

    def note_and_fail(logbook, *moment):
        note(logbook, *moment)
        if logbook.seconds >= fails_after:
            raise KiangError("the camera fell off")

    monkeypatch.setattr(Logbook, "run", note_and_fail)
    with nullcontext() if kept else pytest.raises(KiangError, match="fell off"):
        log, _ = guided_drive(DriveOptions("sim:oval"), WorldRequest(), seconds=1)
        assert len(log.time) > 20


def test_a_simulator_is_not_saved_over_a_physical_car(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "car.toml").write_text(CALIBRATED)
    assert "--config" in calibrate("--world", "sim").stderr
    for name, physical in {"blind": False, "real": True, "foreign": False}.items():
        with TubWriter(tmp_path / name, WorldInfo(name, physical=physical)) as tub:
            tub.write([moment(number) for number in range(5)])
    manifest = tmp_path / "foreign/manifest.json"
    manifest.write_text(manifest.read_text().replace('"kiang"', '"other"'))
    assert "blind is a simulator's" in calibrate("blind").stderr
    assert "does not say whether" in calibrate("foreign").stderr
    for accepted in (["real"], ["foreign", "--config", "car.toml"]):
        assert "describes a physical car" not in calibrate(*accepted).stderr
    assert (tmp_path / "car.toml").read_text() == CALIBRATED
    with pytest.raises(KiangError, match="recorded on a physical car"):
        TubWriter(tmp_path / "real", WorldInfo("sim"))


def test_measuring_a_car_later_changes_nothing_for_a_pilot_that_learned_on_it():
    pilot, car = load_pilot("pretrained"), Car(dead_band=0.3, top_speed=2, steering_trim=0.2)
    pilot.shape = chosen_recipe("polish", WorldInfo("link", physical=True), "sac", None, pilot, ()).policy
    with open_world("sim:oval") as world:
        seen, commands = world.observe(), []
    for info in (WorldInfo("car"), WorldInfo("car", car=car, measured=frozenset(car.model_fields_set))):
        pilot.start(info)
        commands.append(pilot.step(seen, np.zeros((1, 2), np.float32)).tolist())
    assert commands[0] == commands[1]
    assert not chosen_recipe("fast", world.info, "sac", None, pilot, ()).policy.unmeasured


@pytest.mark.parametrize(
    "measured",
    [
        {"steering_trim": -0.3},
        {"full_lock_deg": 35, "dead_band": 0.4},
        Car(wheelbase=0.26, steering_trim=0.2, dead_band=0.2, top_speed=6).model_dump(),
    ],
)
def test_training_on_a_measured_car_begins_with_the_commands_that_the_pilot_gives_it(measured):
    start, world = load_pilot("pretrained"), Simulator("oval", car=Car(**measured))
    info, seen = replace(world.info, measured=frozenset(measured)), world.observe()
    recipe = chosen_recipe("fast", info, "sac", None, start, ["capped_share=0"])
    trained = LearnedPilot(recipe.policy, start.encoder, start.actor, {})
    explorer = Explorer(trained, recipe, seed=0)
    explorer.choose = trained.choose  # no noise
    commands = []
    for pilot in (start, explorer, trained):
        pilot.start(info)
        commands.append(pilot.step(seen, np.zeros((1, 2), np.float32))[0])
        commands.append(pilot.step(replace(seen, time=seen.time + 0.05, first=~seen.first), commands[-1][None])[0])
    assert np.array(commands) == pytest.approx(np.tile(commands[:2], (3, 1)), abs=1e-5)


def test_measurements_let_pretrained_drive_a_car_with_trim_and_a_dead_band():
    car = Car(steering_trim=-0.3, dead_band=0.4)
    (unmeasured, _), (measured, speed) = (drive(car, told, episodes=3) for told in (False, True))
    assert unmeasured == 0 and measured >= 2 and np.isfinite(speed)
