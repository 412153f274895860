"""PID and MPC on the base install: their geometry, solver, limits and files."""

import json
import subprocess
import sys
import zipfile

import daqp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.tracking import mpc
from controllers.tracking.lane import Lane
from controllers.tracking.model import CarModel
from controllers.tracking.mpc_problem import STAGES, predict, solve
from kiang.pilots import load_pilot
from vehicle import path
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.pilot import Percept
from vehicle.racing_line import racing_line
from vehicle.world import STEERING, THROTTLE, Observation, WorldInfo

KINDS = ["pid", "mpc"]
AHEAD = np.linspace(0, 2.6, 9)
NOTHING = np.zeros((1, 2), np.float32)


def bend(curvature, offset=0.0, after=0.0):
    """Waypoints of a lane that runs straight for `after` metres, seen from `offset` to its left."""
    round_it = np.maximum(AHEAD - after, 0)
    points = np.minimum(AHEAD, after) + np.expm1(1j * curvature * round_it) / (1j * curvature) - 1j * offset
    return np.column_stack([points.real, points.imag])[None]


def sight(lane, speed, frame=0, **more):
    fields = {"lane": lane, "speed": np.array([speed]), "half_width": np.array([0.4]), **more}
    return Observation(np.array([frame / 20]), np.array([frame == 0]), **fields)


def started(kind, *overrides, **world):
    pilot = load_pilot(kind).changed(overrides)
    pilot.start(WorldInfo("bench", **{"waits": True, **world}))
    return pilot


def settled(pilot, lane, speed, frames=12, obey=lambda command: command):
    command = NOTHING
    for frame in range(frames):
        command = pilot.step(sight(lane, speed, frame), obey(command))
    return command[0]


@pytest.fixture(scope="module", params=KINDS)
def pilot(request):
    return started(request.param)


@pytest.fixture
def problems(monkeypatch):
    met = []
    monkeypatch.setattr(mpc, "solve", lambda *arguments: met.append(arguments[:2]) or solve(*arguments))
    return met


@given(st.floats(0.05, 1.6), st.sampled_from([-1, 1]))
def test_the_curve_through_waypoints_follows_an_arc_even_round_a_hairpin(sharpness, side):
    curvature = side * sharpness
    lane = Lane.through(bend(curvature) @ [1, 1j], np.array([[0.4]]))
    assert np.abs(lane.points[0] - 1j / curvature) == pytest.approx(1 / sharpness, abs=0.02)
    assert lane.headings[0, -1] == pytest.approx(2.6 * curvature, rel=0.01)
    assert lane.curvature(np.array([[0.0, 1.0, 9.0]]), np.array([[0.3]])) == pytest.approx(curvature, rel=0.02)


@given(st.floats(0.3, 3.2), st.floats(-3, 1))
def test_the_throttle_for_an_acceleration_gives_that_acceleration(speed, acceleration):
    model, speed = CarModel(Car(dead_band=0.2)), np.array(speed)
    throttle = model.throttle(np.array(acceleration), speed, 0)
    assert throttle == 0 or abs(throttle) >= 0.2
    assert (model.speed_after(speed, throttle, 1e-4) - speed) / 1e-4 == pytest.approx(acceleration, abs=0.01)


@given(st.integers(0, 2**32), st.floats(-1, 9), st.sampled_from([0.0, 0.01, 1.0, 50.0]))
def test_any_lane_gives_a_command_within_range(pilot, seed, speed, size):
    pilot.start(WorldInfo("bench", waits=True))
    rng = np.random.default_rng(seed)
    for frame in range(2):
        command = pilot.step(sight(size * rng.normal(size=(1, 8, 2)), speed, frame), rng.uniform(-1, 1, (1, 2)))
        assert (np.abs(command) <= 1).all()


@pytest.mark.parametrize("kind", KINDS)
def test_it_steers_for_a_bend_and_back_to_the_line_and_brakes_before_a_corner(kind):
    assert settled(started(kind), bend(1.0), 1.5)[STEERING] < -0.2
    assert settled(started(kind), bend(1e-6, offset=0.2), 1.5)[STEERING] > 0.05
    assert settled(started(kind), bend(1e-6), 3.0)[THROTTLE] > 0.8
    assert settled(started(kind), bend(1.6, after=0.7), 3.4)[THROTTLE] < 0.5


@pytest.mark.parametrize("kind", KINDS)
def test_it_allows_for_the_measured_trim_lock_and_dead_band(kind):
    def command(lane, **measured):
        return settled(started(kind, "telemetry.top_speed=0.1", car=Car(**measured)), lane, 0.35, frames=30)

    assert command(bend(1e-6), steering_trim=0.2)[STEERING] == pytest.approx(-0.2, abs=0.02)
    wide, narrow = (command(bend(0.5), full_lock_deg=lock)[STEERING] for lock in (30, 15))
    assert narrow == pytest.approx(2 * wide, rel=0.15)
    assert command(bend(1e-6), dead_band=0.4)[THROTTLE] == pytest.approx(0.46, abs=0.02)


def test_no_integral_winds_up_while_the_car_is_held():
    def after_being_held(frames):
        pilot = started("pid", "telemetry.position_i=5", "telemetry.speed_i=10")
        settled(pilot, bend(1e-6, offset=0.3), 1.0, frames, obey=lambda _: NOTHING)
        return pilot.step(sight(bend(1e-6), 3.5, frames), NOTHING)

    assert after_being_held(200) == pytest.approx(after_being_held(20), abs=0.01)


def test_plans_keep_within_the_grip_and_the_actuators_and_cannot_be_bettered_nearby(problems):
    for curvature, speed in [(1.6, 3.4), (-0.7, 2.0), (1.2, 0.0)]:
        settled(started("mpc"), bend(curvature, offset=0.15, after=0.6), speed, frames=2)
    for problem, guess in problems:
        plan, solved = solve(problem, guess)
        sideways = predict(problem.speed, problem.step, plan).speeds ** 2 * np.abs(plan[:, :STAGES])
        assert solved.all() and (sideways <= 1.02 * problem.grip).all()
        assert (problem.low - 1e-5 <= plan).all() and (plan <= problem.high + 1e-5).all()
        assert solve(problem, plan)[0][0, 0] == pytest.approx(plan[0, 0], abs=0.05)


@pytest.mark.parametrize("mishap", ["failed_solves", "late_solves"])
def test_without_a_solve_in_time_it_steers_for_the_lane_slows_and_counts(mishap, monkeypatch):
    if mishap == "failed_solves":
        monkeypatch.setattr(daqp, "solve", lambda *_: (np.full(2 * STAGES, np.nan), 0.0, -1, {}))
    pilot = started("mpc", "deadline=1e-9", waits=mishap == "failed_solves")
    steering, throttle = settled(pilot, bend(1.0), 2.0, frames=5)
    assert steering < -0.2 and CarModel(Car()).speed_after(np.array(2.0), throttle, 0.05) < 2
    assert pilot.counts == {"failed_solves": 0, "late_solves": 0, mishap: 5}


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_lane_that_is_not_a_number_slows_mpc_to_a_stop_and_says_why():
    pilot, lane = started("mpc"), np.full((1, 8, 2), np.nan)
    assert settled(pilot, lane, 2.0)[THROTTLE] < CarModel(Car()).throttle(np.array(-1.0), np.array(2.0), 0)
    assert "keep failing" in pilot.trouble and settled(pilot, lane, 0.0)[THROTTLE] == 0


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("kind", KINDS)
def test_a_new_episode_forgets_what_was_not_a_number(kind):
    pilot = started(kind)
    settled(pilot, np.full((1, 8, 2), np.nan), 1.0, frames=3, obey=np.nan_to_num)
    assert settled(pilot, bend(1.0), 1.5) == pytest.approx(settled(started(kind), bend(1.0), 1.5), abs=1e-3)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("confidence", [0.0, np.nan])
def test_it_does_not_speed_up_for_a_straight_that_it_cannot_see(kind, confidence):
    pilot, command, rng, throttles = started(kind), NOTHING, np.random.default_rng(0), []
    for frame in range(30):
        lane, sure = (bend(1.5), 1.0) if frame < 20 else (bend(1e-6), confidence)
        picture, (width, error, sure) = (
            rng.integers(0, 256, (1, 40, 80, 3), np.uint8),
            np.array([[0.4], [0.05], [sure]]),
        )
        percept = Percept(picture, NOTHING, lane, width, error, confidence=sure)
        command = pilot.decide(Observation(np.array([frame / 20]), np.array([frame == 0])), percept, command)
        throttles.append(command[0, THROTTLE])
    assert max(throttles[20:]) <= throttles[19] > 0 and throttles[-1] == 0


def test_mpc_draws_its_plan():
    seen = sight(bend(1.0), 2.0, sketch=[])
    started("mpc").step(seen, NOTHING)
    assert np.abs(seen.sketch[0] @ [1, 1j] - 1j) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("kind", KINDS)
def test_a_covered_lens_cuts_the_throttle_and_nothing_heavy_is_imported(kind):
    script = f"""
import sys, numpy as np, kiang
from vehicle.world import Observation, WorldInfo
pilot, command = kiang.load_pilot("{kind}"), np.zeros((1, 2), np.float32)
pilot.start(WorldInfo("car", physical=True))
for n in range(10):
    command = pilot.step(Observation(np.array([n / 20]), np.array([n == 0]), np.zeros((1, 120, 160, 3), "u1")), command)
    assert command[0, 1] == 0 and "sees nothing" in pilot.trouble
assert not {{"torch", "numba", "gymnasium"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_file_keeps_its_gains_and_a_gain_left_out_has_the_default_of_its_set(tmp_path):
    started("mpc", "camera.edge=2.5").save(tmp_path / "a.pilot")
    assert load_pilot(tmp_path / "a.pilot").settings.camera.edge == 2.5

    def written(settings):
        manifest = {"format": "kiang-pilot", "version": 1, "kind": "pid", "encoder": "shipped", "settings": settings}
        with zipfile.ZipFile(tmp_path / "b.pilot", "w") as archive:
            archive.writestr("manifest.json", json.dumps(manifest))
        return load_pilot(tmp_path / "b.pilot")

    assert written({"camera": {"cut": 2}}).settings.camera.top_speed == load_pilot("pid").settings.camera.top_speed < 1
    with pytest.raises(KiangError, match=r"b\.pilot cannot be used.*camera\.top_speed = 7"):
        written({"camera": {"top_speed": 7}})


def test_live_changes_reach_both_bounds_of_every_gain_and_no_further(pilot):
    pilot = pilot.changed([])
    gains = pilot.settings.gains(pilot.source)
    for name in pilot.gains():
        for factor, bound in zip((1 / 1.1, 1.1), gains.bounds(name), strict=True):
            for _ in range(100):
                pilot.scale_gain(name, factor)
            assert pilot.gains()[name] == bound


@pytest.mark.parametrize("closed", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_the_racing_line_keeps_its_margin_bends_less_and_is_quicker(seed, closed):
    angles, rng = np.linspace(0, 2 * np.pi, 12, endpoint=False), np.random.default_rng(seed)
    corners = rng.uniform(3.5, 5, (12, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    centre, car = path.spline_through(corners, closed, 0.08), Car()
    line = racing_line(centre, np.full(len(centre), 0.5), closed, car, margin=0.15)
    from_centre = np.linalg.norm(line.points[:, None] - centre, axis=2).min(axis=1)
    curvature = path.heading_and_curvature(centre, closed)[1]
    assert 0.3 < from_centre.max() < 0.365
    assert np.mean(line.curvature**2) < 0.7 * np.mean(curvature**2)
    assert (line.speeds**2 * np.abs(line.curvature)).max() <= 1.001 * car.grip * path.GRAVITY
    assert line.lap_time < np.sum(0.08 / path.speed_profile(curvature, 0.08, closed, car.top_speed, car.grip))
