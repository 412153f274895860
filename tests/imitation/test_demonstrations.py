"""What a clone or a classifier is shown."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.history import InputStack
from controllers.imitation.demonstrations import Demonstrations, Drive
from controllers.imitation.recipe import CLASSIFIER, CLONE_ON_PIXELS
from controllers.imitation.viewpoints import Detour, Viewpoints
from kiang import Camera, View

CENTRE, LEFT, RIGHT = 100, 40, 200


def flat(level):
    return np.full((12, 16, 3), level, np.uint8)


def drive(frames, **changes):
    commands = np.tile(np.float32([0.3, 0.5]), (frames, 1))
    plain = Drive(
        np.arange(frames) / 20, np.arange(frames) == 0, commands, np.full(frames, np.nan), None, lambda _: flat(CENTRE)
    )
    return plain._replace(**changes)


def shown(folder, *drives, settings=()):
    recipe = CLONE_ON_PIXELS.overridden(settings)
    demonstrations = Demonstrations(drives, recipe)
    demonstrations.read(recipe.policy.sense(None), folder, np.random.default_rng(0))
    return demonstrations


@given(st.floats(-0.5, 0.5), st.floats(-0.1, 0.1), st.floats(0.4, 1.5))
def test_an_imagined_camera_sees_a_spot_where_a_real_one_would(left, turn, ahead):
    camera, view = Camera(distortion=0, pitch_deg=10), View.whole(160, 120)

    def pixel(spot):
        right, down = camera.project(np.array([spot.real, spot.imag, -camera.height]) @ camera.mount)
        return 80 + 80 * right - 0.5, 60 + 80 * down - 0.5

    column, row = np.round(pixel(complex(ahead))).astype(int)
    frames = np.zeros((1, 120, 160, 3), np.uint8)
    frames[0, row, column] = 255
    detour = Detour(np.array([left]), np.array([turn]), np.ones(1))

    seen = detour.views(frames, np.array([0]), view, camera)[0, row, :, 0]

    expected, _ = pixel((ahead - 1j * left * camera.height) * np.exp(-1j * turn))
    assert np.average(np.arange(160), weights=seen) == pytest.approx(expected, abs=1.2)
    if min(left, turn) > 0.01:  # from the left, the way back is to the right
        assert Viewpoints().correction(detour)[0] > 0


@pytest.mark.parametrize("recipe", [CLASSIFIER, CLONE_ON_PIXELS], ids=["classifier", "clone"])
def test_the_smeared_edges_do_not_tell_which_way_an_imagined_camera_strayed(recipe):
    numbers, view = np.arange(20), View.whole(80, 32)
    ramps = np.tile(2 * np.arange(80, dtype=np.uint8)[:, None], (20, 32, 1, 3))
    detour = recipe.viewpoints.detour(numbers, np.random.default_rng(0))

    rows = detour.views(ramps, numbers, view, Camera())[..., 0]

    left, right = ((rows == rows[..., [edge]]).sum(axis=2) for edge in (0, -1))
    assert left.mean() > 3 and np.abs(left - right).max() <= 1


@given(st.lists(st.tuples(st.sampled_from([0.031, 0.052, 0.11]), st.integers(0, 9)), min_size=1, max_size=30))
def test_it_is_shown_the_earlier_frames_that_it_will_see_when_driving(steps):
    time = np.cumsum([step for step, _ in steps])
    first = np.array([i == 0 or luck == 0 for i, (_, luck) in enumerate(steps)])
    stack = InputStack(3, 20)
    driving = [stack.update(time[[i]], first[[i]], np.array([i]))[0] for i in range(len(time))]
    assert np.array_equal(drive(len(time), time=time, first=first).earlier(np.array([0.1, 0.05, 0])), driving)


def test_side_cameras_and_mirrors_steer_back_to_the_line(tmp_path):
    def side_frame(number, side):
        return None if number % 5 == 0 else flat(LEFT if side == "left" else RIGHT)

    still = ["viewpoints.reach=0", "viewpoints.turn_deg=0", "viewpoints.light=0", "viewpoints.most=1"]
    demonstrations = shown(tmp_path, drive(40, side_frame=side_frame), settings=still)

    inputs, commands, correction = demonstrations.sample(np.arange(400) % 40, np.random.default_rng(0))

    steering = (commands[:, 0] + correction).astype(float).round(2)
    assert set(zip(inputs[:, -1, 0, 0, 0].tolist(), steering.tolist(), strict=True)) == {
        (level, sign * value) for level, value in [(CENTRE, 0.3), (LEFT, 0.52), (RIGHT, 0.08)] for sign in (1, -1)
    }


def test_the_end_of_each_drive_is_held_out_and_parking_is_left_out():
    waiting = drive(200)
    waiting.commands[:30, 1] = waiting.commands[100:110, 1] = 0

    demonstrations = Demonstrations([waiting, drive(100)], CLONE_ON_PIXELS)

    assert demonstrations.training.tolist() == [*range(30, 156), *range(200, 278)]
    assert demonstrations.held_out.tolist() == [*range(160, 200), *range(280, 300)]


def test_a_long_recording_is_kept_on_disk_and_gives_the_same_examples(tmp_path, monkeypatch):
    def examples():
        numbered = drive(3000, frame=lambda number: flat(number % 251))
        demonstrations = shown(tmp_path, numbered, drive(50), settings=["viewpoints.most=1"])
        return demonstrations.sample(np.arange(0, 3050, 13), np.random.default_rng(0)).inputs

    from_memory = examples()
    monkeypatch.setattr("controllers.imitation.disk_array.MOST_IN_MEMORY", 2**20)
    tracemalloc.start()
    try:
        from_disk, peak = examples(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert np.array_equal(from_disk, from_memory) and len(np.unique(from_disk)) > 100
    assert peak < 3000 * 12_800 * 0.6  # the bytes of each frame's readings
    assert list(tmp_path.iterdir()) == []
