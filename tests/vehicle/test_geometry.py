import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kiang import Camera, View
from vehicle import path

cameras = st.builds(
    Camera,
    fov_deg=st.floats(30, 165),
    distortion=st.floats(0, 0.6),
    pitch_deg=st.floats(0, 45),
    roll_deg=st.floats(-9, 9),
)


def circle(radius, count):
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


@given(cameras, st.floats(-1, 1), st.floats(-0.75, 0.75))
def test_projection_undoes_the_lens(camera, right, down):
    assert camera.project(3 * camera.rays(np.array(right), np.array(down))) == pytest.approx((right, down), abs=1e-6)


@given(cameras)
def test_the_picture_spans_the_field_of_view_and_looks_down_by_the_pitch(camera):
    ahead, left, _ = camera.rays(np.array(1.0), np.array(0.0))
    assert np.degrees(np.arctan2(-left, ahead)) == pytest.approx(camera.fov_deg / 2)
    forward, _, up = camera.mount @ [1, 0, 0]
    assert np.degrees(np.arctan2(-up, forward)) == pytest.approx(camera.pitch_deg, abs=1e-6)


@given(st.integers(1, 700), st.integers(1, 700), st.none() | cameras)
def test_any_frame_fits_the_view(rows, columns, camera):
    fitted = View(camera=Camera()).fit(np.full((rows, columns, 3), 77, np.uint8), camera)
    assert fitted.shape == (32, 64, 3) and (fitted == 77).all()


def test_a_wider_frame_loses_its_sides_rather_than_being_squeezed():
    frame = np.zeros((160, 320, 3), np.uint8)
    frame[:, :50] = frame[:, -50:] = frame[:38] = 255
    assert View().fit(frame).max() == 0


@given(st.floats(0.5, 50), st.integers(16, 60))
def test_a_spline_through_a_circle_is_that_circle(radius, count):
    points = path.spline_through(circle(radius, count), True, radius / 15)
    _, curvature = path.heading_and_curvature(points, True)
    lengths = path.segment_lengths(points, True)
    assert np.hypot(*points.T) == pytest.approx(radius, rel=0.005)
    assert curvature.mean() == pytest.approx(1 / radius, rel=0.01) and np.ptp(lengths) < 0.02 * lengths.mean()


@given(st.lists(st.floats(-3, 3), min_size=5, max_size=80), st.booleans())
def test_a_speed_profile_never_asks_for_more_than_the_tyres_have(curvature, closed):
    speeds = path.speed_profile(np.array(curvature), 0.1, closed, top_speed=3.5, grip=0.8)
    limit = 0.8 * path.GRAVITY + 1e-6
    squares = np.append(speeds, speeds[: int(closed)]) ** 2
    assert speeds.max() <= 3.5 + 1e-9 and (speeds**2 * np.abs(curvature) <= limit).all()
    assert (np.abs(np.diff(squares)) / 0.2 <= limit).all()
    assert speeds.min() == pytest.approx(min(3.5, np.sqrt(limit / max(np.abs(curvature).max(), 1e-9))))


@given(st.sampled_from([8, 9, 12, 20, 25]), st.integers(8, 40), st.integers(0, 99))
def test_a_shrunken_view_holds_exact_means_so_that_every_processor_agrees(height, width, seed):
    frame = np.random.default_rng(seed).integers(0, 256, (30, 42, 3), np.uint8)
    fitted = View(width=width, height=height, crop_top=0, crop_bottom=0, aspect=42 / 30).fit(frame)
    rows = frame.astype(int).repeat(height, 0).reshape(height, 30, 42, 3).sum(1)
    sums = rows.repeat(width, 1).reshape(height, width, 42, 3).sum(2)
    assert np.array_equal(fitted, (2 * sums + 30 * 42) // (2 * 30 * 42))
