import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.actions import Actions, Choices
from controllers.history import InputStack
from controllers.pictures import Pixels

KINDS = st.sampled_from(["buckets", "incremental", "grid"])


@given(KINDS, st.integers(2, 21), st.lists(st.integers(0, 1000), min_size=1, max_size=40), st.floats(0.01, 2))
def test_no_run_of_choices_leaves_the_limits(kind, count, picks, seconds):
    limits = Actions(kind=kind, buckets=count, grid=(count, 3), max_steering=0.7, min_throttle=0.1, max_throttle=0.4)
    choices, elapsed = Choices(1, limits), np.array([seconds])
    for pick in picks:
        action = choices.actions(np.array([pick % len(limits.table())]), np.array([False]), elapsed)
        [(steering, throttle)] = limits.commands(action, action, elapsed)
        assert abs(steering) <= 0.7001 and 0.0999 <= throttle <= 0.4001


@given(KINDS, st.integers(2, 21))
def test_every_choice_has_a_mirror_image(kind, count):
    limits = Actions(kind=kind, buckets=count, grid=(count, 3))
    mirrored = Choices(1, limits).mirrored(np.arange(len(limits.table())))
    assert limits.table()[mirrored] == pytest.approx(limits.table() * [-1, 1], abs=1e-6)


@pytest.mark.parametrize("rate_hz", [10, 20, 60])
def test_increments_follow_the_clock_and_start_again_with_an_episode(rate_hz):
    choices, right, elapsed = Choices(1, Actions(kind="incremental", increments=(2, 1))), np.array([1]), 1 / rate_hz
    for _ in range(round(0.3 * rate_hz)):
        action = choices.actions(right, np.array([False]), np.array([elapsed]))
    assert action[0] == pytest.approx([0.6, -1])
    assert choices.actions(right, np.array([True]), np.array([elapsed]))[0, 0] == pytest.approx(2 * elapsed)


@pytest.mark.parametrize("camera_hz", [20, 30, 40, 60])
def test_a_stack_spans_the_same_time_at_any_frame_rate(camera_hz):
    stack = InputStack(4, rate_hz=20)
    for number in range(camera_hz + 1):
        now = np.array([number / camera_hz])
        [times] = stack.update(now, now == 0, now)
    assert times == pytest.approx([0.85, 0.9, 0.95, 1], abs=0.51 / camera_hz)


@pytest.mark.parametrize("name", ["grey", "colour", "gradient"])
def test_a_blank_frame_passes_every_filter(name):
    pixels = Pixels(filter=name)
    prepared = pixels.prepared(np.zeros((2, pixels.view.height, pixels.view.width, 3), np.uint8))
    assert (prepared.shape, prepared.dtype, prepared.any()) == ((2, *pixels.shape), np.uint8, False)
