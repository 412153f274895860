import json
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

import kiang
from controllers.learning.run_files import keep_checkpoint
from kiang.cli import main
from kiang.evaluation import evaluate_pilot
from kiang.scoring.comparison import Trial
from kiang.scoring.lineup import line_up
from kiang.scoring.tables import comparison_table
from kiang.scoring.witness import Witness
from parts.recordings.recorder import Recorder
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.tracks.catalogue import loop_of_set
from tests.command import run_here
from tests.drivers import LineKeeper
from tests.pilots import blind_pilot_file
from tests.tubs import write_tub
from vehicle.world import Observation


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def evaluated(*arguments):
    result = run_here("eval", *arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def run_with_checkpoints():
    """Only the one at step 200 can drive."""
    parked = kiang.load_pilot("pretrained")
    parked.shape = parked.shape.overridden(["actions.min_throttle=0", "actions.max_throttle=0"])
    for step, pilot in ((100, parked), (200, kiang.load_pilot("pretrained")), (300, parked)):
        keep_checkpoint(Path("p.pilot"), step, pilot)


def record_drive(folder, mode_at=lambda seconds: "user"):
    """Swerves off the oval once, then laps it twice, lifting off as it crosses the line. Returns the lap times."""
    world, driver, lap_times = Simulator("oval"), LineKeeper(0.6), []
    recorder, swerving = Recorder(Path(folder), world.info), True
    while len(lap_times) < 2 or world.now() < lap_times[-1][1] + 0.2:
        seen = world.observe()
        command = [1.0, 0.6] if swerving else driver.step(seen, None)[0].tolist()
        if crossing := seen.laps[0] > len(lap_times):
            lap_times.append((float(seen.lap_time[0]), world.now()))
        mode, recording = mode_at(world.now()), not crossing and not seen.crashed[0]
        recorder.run(seen.frame[0], world.now(), mode, *command, None, None, *command, recording, seen)
        world.act(np.array([command]))
        world.reset(seen.crashed)
        swerving &= not seen.crashed[0]
    recorder.shutdown()
    return [seconds for seconds, _ in lap_times]


def test_one_pilot_gives_the_plain_keys_and_its_lap_against_the_racing_line():
    results = evaluated("pretrained", "--episodes", 3)
    assert {"episodes", "clean", "lap_times", "mean_return"} <= results.keys()
    assert "pilots" not in results
    assert len(results["ideal_lap_times"]) == len(results["lap_times"]) == results["clean"] == 3
    assert 1.1 < results["lap_over_ideal"] < 2


def test_pilots_get_the_same_episodes_whoever_else_is_there_and_whatever_they_see():
    alone = evaluated("pretrained", "--episodes", 2, "--seed", 5)
    blind, seeing, random = evaluated(blind_pilot_file(Path("b.pilot")), "pretrained", "--episodes", 2, "--seed", 5)[
        "pilots"
    ]
    assert seeing == {"name": "pretrained", **alone}
    assert (blind["name"], random["name"], random["clean"]) == ("b", "random", 0)
    trial = Trial("wild", 3, seconds=0.2, shown=2)
    with_camera, without = (trial.drive("", pilot) for pilot in (kiang.load_pilot("pretrained"), LineKeeper(0.5)))
    assert with_camera.trace.moments[0] == without.trace.moments[0]
    assert with_camera.ideal.lap_time == without.ideal.lap_time


def test_each_lap_is_set_against_its_own_track_and_car_when_cars_drive_several(monkeypatch):
    together = Trial(episodes=5).drive("", LineKeeper(0.6)).results
    monkeypatch.setattr("kiang.evaluation._MOST_CARS", 2)
    row = Trial(episodes=5, shown=3).drive("", LineKeeper(0.6))
    assert together["clean"] >= 3
    assert row.results["ideal_lap_times"] == together["ideal_lap_times"]
    assert np.array_equal(row.trace.track.points, loop_of_set("drive", 3).points)


def test_a_reset_that_takes_several_frames_begins_one_episode():
    witness, world = Witness("donkey://", 1, filming=False), Simulator("oval", frames=False)
    for time, first in enumerate([True, False, True, True, True, False, False, True]):
        witness(world, Observation(np.array([time]), np.array([first])))
    assert len(witness.trace.moments) == 5


@pytest.mark.parametrize(("lane", "drawn"), [("auto", False), ("camera", True)])
def test_frames_are_drawn_only_for_a_controller_that_looks_at_them(lane, drawn):
    pilot, frames = kiang.load_pilot("pid").changed([f"lane={lane}"]), set()
    evaluate_pilot(pilot, episodes=1, seconds=0.1, watch=lambda world, seen: frames.add(seen.frame is not None))
    assert frames == {drawn}


@pytest.mark.parametrize("simulator", [("donkey", "wood_tape"), ("udacity", "--mode", "mpc")])
def test_pilots_take_turns_on_one_connection_to_an_outside_simulator(rig, simulator):
    running = rig(*simulator, "--lockstep")
    flat_out = ["--sim-set", "lockstep=true", "--sim-set", "wait_seconds=120"] * (simulator[0] == "udacity")
    rows = evaluated("pid", "mpc", "--world", running.world, "--episodes", 1, "--seconds", 0.6, *flat_out)["pilots"]
    assert [(row["name"], row["episodes"]) for row in rows] == [("pid", 1), ("mpc", 1), ("random", 1)]
    assert all(row["mean_return"] > 0 for row in rows[:2])


@pytest.mark.parametrize("given", ["p.pilot.run", "p.pilot@100", "p.pilot.run/checkpoints/000000100.pilot"])
def test_the_best_pilot_never_replaces_a_candidate(given):
    keep_checkpoint(Path("p.pilot"), 100, kiang.load_pilot("pid"))
    candidate = "./p.pilot.run/../p.pilot.run/checkpoints/000000100.pilot"
    result = CliRunner().invoke(main, ["eval", given, "mpc", "--best", candidate])
    assert result.exit_code == 1
    assert "one of this command's inputs" in result.stderr


def test_a_road_has_no_ideal_lap():
    results = Trial("sim:road", 1).drive("", LineKeeper(0.6)).results
    assert (results["clean"], results["lap_over_ideal"]) == (1, None)


def test_checkpoints_are_named_by_their_run_or_their_step():
    run_with_checkpoints()
    names = ["p.pilot.run", "p.pilot@260", "p.pilot.run@1,000", "random", "RANDOM"]
    labels = [label for label, _ in line_up(names)]
    assert labels == ["p@100", "p@200", "p@300 1", "p@300 2", "p@300 3", "random 1", "random 2"]


def test_files_of_one_name_are_told_apart_by_their_folders():
    paths = [str(blind_pilot_file(Path(folder, "p.pilot"))) for folder in "ab"]
    assert [label for label, _ in line_up(paths)] == [str(Path("a/p")), str(Path("b/p"))]


def test_the_best_checkpoint_is_picked_without_the_unseen_loops_and_then_scored_on_them(monkeypatch):
    run_with_checkpoints()
    built = []
    monkeypatch.setattr(
        "sim_bridge.builtin.grounds.loop_of_set", lambda *which: built.append(which[0]) or loop_of_set(*which)
    )
    results = evaluated("p.pilot.run", "--episodes", 2, "--best", "best.pilot")
    assert built == ["validate"] * built.index("drive") + ["drive"] * built.count("drive")
    assert built.count("validate") >= 6
    assert results["picked"] == "p@200"
    assert [candidate["clean"] > 0 for candidate in results["candidates"]] == [False, True, False]
    assert results["lap_times"] == evaluated("best.pilot", "--episodes", 2)["lap_times"]


def test_a_persons_laps_and_crashes_are_scored_beside_the_pilots():
    lap_times = record_drive("mine")
    results = evaluated("pretrained", "--world", "sim:oval", "--episodes", 1, "--person", "mine")
    assert results["clean"] == 1
    _, random, person = results["pilots"]
    assert (random["name"], person["name"]) == ("random", "mine (person)")
    assert (person["episodes"], person["clean"], person["failed"]) == (3, 2, 1)
    assert person["lap_times"] == pytest.approx(lap_times, abs=1e-3)
    assert 1.5 < person["mean_speed"] < 2.2


def test_a_lap_that_a_pilot_helped_with_is_not_the_persons():
    lap_times = record_drive("mine", lambda seconds: "local" if 3 < seconds < 3.5 else "user")
    assert Trial().replay(Path("mine")).results["lap_times"] == pytest.approx(lap_times[1:], abs=1e-3)


def test_a_recording_from_a_real_car_claims_no_laps():
    table = comparison_table([Trial().replay(write_tub(Path("a|b"), 20)).as_json()])
    assert [cell.strip() for cell in table.splitlines()[0].strip("|").split("|")] == ["Pilot", "Steering change"]
    assert r"a\|b (person)" in table


@pytest.mark.parametrize("world", ["sim:traffic", "carracing"])
def test_the_plot_and_the_film_show_every_pilot(world):
    evaluated(
        "random",
        "random",
        "--world",
        world,
        "--episodes",
        1,
        "--seconds",
        0.2,
        "--plot",
        "out/c.svg",
        "--video",
        "c.webm",
    )
    assert all(name in Path("out/c.svg").read_text() for name in ("random 1", "random 2"))
    frame = cv2.VideoCapture("c.webm").read()[1]
    second_tile = frame[210:330, 10:230] if world == "sim:traffic" else frame[30:150, 250:470]
    assert min(frame[30:150, 10:230].std(), second_tile.std()) > 10


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--plot", "c.jpg"], ".png or .svg or .pdf"),
        (["--video", "."], "is a folder"),
        (["--show", "100"], "0 to 99"),
        (["--best", "b.pilot"], "leave out `random`"),
        (["pretrained@5"], "no numbered checkpoints"),
        (["--person", "nowhere"], "does not exist"),
        (["random"] * 64, "the most at once is 64"),
    ],
)
def test_mistakes_are_found_before_any_driving(arguments, message):
    result = CliRunner().invoke(main, ["eval", "random", *arguments])
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr


def test_a_pilot_that_cannot_drive_there_is_named_before_any_drives(rig):
    running = rig("donkey", "wood_tape", "--lockstep")
    result = CliRunner().invoke(main, ["eval", "pretrained", "rays", "--world", running.world])
    assert result.exit_code == 1 and "rays cannot drive in donkey://" in result.stderr
    assert running.finish()["metres"] == pytest.approx(0, abs=0.01)
