import os
import subprocess
import sys

import numpy as np
import pytest

from kiang import Camera, View
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.snapshots import simulated_frames
from sim_bridge.builtin.variety import Starts, Variety


def run(steps, **options):
    world = Simulator(**options)
    for _ in range(steps):
        seen = world.observe()
        world.act(np.tile([0.3, 0.6], (world.info.cars, 1)))
    return seen


@pytest.mark.parametrize("conditions", ["sim", "wild"])
def test_a_seed_gives_the_same_episodes_in_any_size_of_batch(conditions):
    few, many, other = (run(12, conditions=conditions, cars=c, seed=s) for c, s in [(2, 4), (7, 4), (2, 5)])
    assert np.array_equal(few.frame, many.frame[:2]) and np.array_equal(few.pose, many.pose[:2])
    assert not np.array_equal(few.frame, other.frame)


def test_frames_drawn_at_the_encoders_size_match_fitted_whole_ones():
    view = View(camera=Camera())
    fitted = np.array([view.fit(frame) for frame in run(1, cars=32).frame]).astype(float)
    drawn = run(1, cars=32, view=view).frame
    assert np.abs(fitted - drawn).mean() < 4 < np.abs(fitted[:, :, 1:] - drawn[:, :, :-1]).mean()


def test_another_known_camera_is_remapped_to_the_view():
    view, wide = View(camera=Camera(fov_deg=90, pitch_deg=18)), Camera(fov_deg=140, distortion=0.5, pitch_deg=25)
    wanted = run(1, cars=16, view=view, variety=Variety.none()).frame
    frames = run(1, cars=16, camera=wide, variety=Variety.none()).frame
    remapped, scaled = (
        np.abs([view.fit(f, known) for f in frames] - wanted.astype(float)).mean() for known in (wide, None)
    )
    assert remapped < 7 and remapped < scaled / 2


@pytest.mark.parametrize(
    "camera", [Camera(), Camera(height=0.3, pitch_deg=30, roll_deg=6, fov_deg=140, distortion=0.5)]
)
def test_the_lane_and_the_horizon_are_drawn_where_the_camera_model_puts_them(camera):
    world = Simulator("oval", cars=20, camera=camera, variety=Variety.none(), view=View.whole(320, 240))
    seen, roads, horizon = world.observe_labelled()
    assert horizon == pytest.approx(camera.project(np.array([1.0, 0, 0]) @ camera.mount)[1], abs=1e-4)
    checked = 0
    for pose, road in zip(seen.pose, roads, strict=True):
        track, turn = world.track(), np.exp(-1j * pose[2])
        for share, expected in [(0.9, 255), (1.1, 0)]:
            across = share * track.half_width[0] * np.column_stack([-np.sin(track.heading), np.cos(track.heading)])
            edges = np.vstack([track.points + across, track.points - across])
            floor = ((edges - pose[:2]) @ [1, 1j]) * turn - camera.forward
            floor = floor[(floor.real > 0.1) & (np.abs(floor) < 1)]
            right, down = camera.project(
                np.column_stack([floor.real, floor.imag, 0 * floor.real - camera.height]) @ camera.mount
            )
            shown = (np.abs(right) < 0.99) & (np.abs(down) < 0.74)
            values = road[(120 + 160 * down[shown]).astype(int), (160 + 160 * right[shown]).astype(int)]
            assert (np.abs(values.astype(int) - expected) < 30).all()
            checked += len(values)
    assert checked > 200


@pytest.mark.parametrize("size", [(8, 8), (33, 17), (1280, 720)])
def test_it_draws_at_any_size(size):
    frame = run(1, conditions="wild", view=View.whole(*size)).frame
    assert frame.shape == (1, size[1], size[0], 3) and frame.std() > 2


def test_wild_cars_keep_their_own_frame_rates():
    periods = run(11, conditions="wild", cars=50, frames=False).time / 10
    assert 0.04 <= periods.min() < 0.043 and 0.057 < periods.max() <= 0.06


def test_training_frames_include_off_line_views_and_views_of_no_track():
    frames = simulated_frames("wild", "loops", View(), batch=8, seed=0, rehearse=False).validation
    lost = frames.sight[:, 1] == 0
    assert 0.05 < lost.mean() < 0.25 and np.isnan(frames.lane[lost]).all() and frames.road[lost].mean() < 3
    assert np.mean(np.abs(frames.lane[:, 1]) > 0.7 * frames.lane[:, -1]) > 0.05


def test_cars_start_inside_the_lane():
    assert not run(1, cars=2000, frames=False, purpose="practise", starts=Starts(0.95, 40)).crashed.any()


def test_a_first_run_says_that_it_compiles_and_draws_what_later_runs_do(tmp_path):
    program = """
import zlib
from kiang.signs_of_life import signs_of_life
from sim_bridge.builtin.simulator import Simulator
with signs_of_life(0.1):
    print(zlib.crc32(Simulator(conditions="wild", cars=32, seed=1).observe().frame))
"""
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True, "text": True}
    first, later = (subprocess.run([sys.executable, "-c", program], check=True, **options) for _ in range(2))
    assert first.stdout == later.stdout
    assert "Compiling the simulator" in first.stderr and "Compiling" not in later.stderr
