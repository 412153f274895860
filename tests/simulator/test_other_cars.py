from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.senses import LaneSense
from kiang.evaluation import evaluate_pilot
from kiang.training.recipes import preset
from sim_bridge.builtin.boxes import BOX, HALF_LENGTH, HALF_WIDTH, NOBODY, block_rays, touch
from sim_bridge.builtin.dynamics import BODY
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.builtin.variety import CAR
from tests.drivers import LineKeeper, Overtaker
from vehicle.view import View
from vehicle.world import RAY_ANGLES, RAY_REACH_WIDTHS

WHEELBASE = 0.2
SIZE = (2 * HALF_LENGTH * WHEELBASE, 2 * HALF_WIDTH * WHEELBASE)
headings, metres = st.floats(-4, 4), st.floats(-0.5, 0.5)


def car_and_box(heading, x, y, box_heading):
    bodies, boxes = np.zeros(1, BODY), np.zeros((1, 1), BOX)
    bodies["heading"], boxes["x"], boxes["y"], boxes["owner"] = heading, x, y, NOBODY
    boxes["cos"], boxes["sin"] = np.cos(box_heading), np.sin(box_heading)
    boxes["half_length"], boxes["half_width"] = np.divide(SIZE, 2)
    return bodies, boxes


def corners_in_mm(x, y, heading, scale=1.0):
    return cv2.boxPoints(((1e3 * x, 1e3 * y), np.multiply(SIZE, 1e3 * scale), np.degrees(heading)))


@given(headings, metres, metres, headings)
def test_cars_touch_exactly_when_their_outlines_overlap(heading, x, y, box_heading):
    (bodies, boxes), cars, touching = car_and_box(heading, x, y, box_heading), np.zeros(1, CAR), np.zeros(1, bool)
    cars["wheelbase"] = WHEELBASE
    touch(bodies, cars, boxes, touching)
    ours = corners_in_mm(0, 0, heading)
    surely, maybe = (cv2.intersectConvexConvex(ours, corners_in_mm(x, y, box_heading, k))[0] > 0 for k in (0.98, 1.02))
    assert surely <= touching[0] <= maybe


@given(headings, metres, metres, headings)
def test_a_ray_ends_where_it_first_meets_a_car(heading, x, y, box_heading):
    rays, along = np.ones((1, len(RAY_ANGLES)), np.float32), np.linspace(0, 1, 101)
    block_rays(*car_and_box(heading, x, y, box_heading), rays)
    outline = corners_in_mm(x, y, box_heading)
    for angle, length in zip(heading + np.array(RAY_ANGLES), rays[0].tolist(), strict=True):
        points = 1e3 * length * along[:, None] * [np.cos(angle), np.sin(angle)]
        depths = [cv2.pointPolygonTest(outline, point, True) for point in points.tolist()]
        assert length == 0 or max(depths) < 0.5
        assert length == 1 or depths[-1] > -0.5


@pytest.mark.parametrize("track", ["loops", "hairpins"])
def test_rays_end_at_the_edge_of_the_lane(track):
    world = Simulator(track, cars=12, frames=False, rays=True, purpose="practise")
    seen = world.observe()
    for car, (x, y, heading) in enumerate(seen.pose):
        directions = np.exp(1j * (heading + np.array(RAY_ANGLES)))
        ends = x + 1j * y + seen.rays[car] * directions
        offsets = np.abs(ends[:, None] - world.track(car).points @ [1, 1j]).min(axis=1) / seen.half_width[car]
        reached = seen.rays[car] < 0.999 * 2 * RAY_REACH_WIDTHS * seen.half_width[car]
        assert offsets[reached] == pytest.approx(1, abs=0.08)


def test_the_camera_the_rays_and_the_telemetry_agree_on_a_car_ahead():
    world, keeper = Simulator("traffic", seed=0, rays=True), LineKeeper(0.55)
    seen = world.observe()
    keeper.line = seen.traffic[0, 0, 1]
    while seen.traffic[0, 0, 0] > 0.6:
        world.act(keeper.step(seen, None))
        seen = world.observe()
    ahead = world.outlines()[0]
    assert np.hypot(*(ahead[:2] - seen.pose[0, :2])) == pytest.approx(seen.traffic[0, 0, 0], abs=0.15)
    assert seen.rays[0, 2] == pytest.approx(seen.traffic[0, 0, 0] - ahead[3] / 2, abs=0.15)
    with_car = world.photograph(0, View.whole(160, 120)).astype(int)
    assert np.abs(with_car - seen.frame[0]).mean() < 8
    world._boxes["absent"] = True
    rows, columns = np.nonzero(np.abs(world.photograph(0, View.whole(160, 120)) - with_car).max(axis=2) > 20)
    assert len(rows) > 150
    assert abs(columns.mean() - 80) < 20


def test_the_nearest_cars_are_reported_in_order():
    world = Simulator("traffic", cars=8, frames=False)
    seen = world.observe()
    assert (seen.unpassed == 8).all()
    gaps = seen.traffic[..., 0]
    assert np.array_equal(gaps, np.sort(gaps))
    assert (np.isfinite(gaps).sum(axis=1) >= 1).all()
    assert not seen.traffic[np.isinf(gaps)][:, 1:].any()
    assert Simulator(frames=False).observe().traffic is None


def test_only_passing_every_car_without_contact_is_clean():
    lines = [evaluate_pilot(LineKeeper(0.6, line), "sim:traffic", 10) for line in (-0.3, 0, 0.3)]
    assert [results["clean"] for results in lines] == [0, 0, 0]
    assert all(results["failed"] == 10 for results in lines)
    assert evaluate_pilot(Overtaker(0.6), "sim:traffic", 10)["clean"] >= 5


def test_a_mirrored_reading_of_traffic_is_the_reading_of_the_mirrored_road():
    world, sense = Simulator("traffic", cars=6, frames=False), LaneSense(cars_ahead=3)
    for _ in range(50):
        world.act(LineKeeper(0.6).step(world.observe(), None))
    seen = world.observe()
    flipped = replace(
        seen,
        offset=-seen.offset,
        heading_error=-seen.heading_error,
        lane=seen.lane * [1, -1],
        traffic=seen.traffic * [1, -1, 1],
    )
    reading, other_way = (sense.read(observation, None, world.info.car) for observation in (seen, flipped))
    assert reading[:, 9:].max() > 1
    assert sense.mirrored(reading, None) == pytest.approx(other_way, abs=1e-4)
    assert not sense.read(replace(seen, traffic=None), None, world.info.car)[:, 9:].any()


def test_training_among_traffic_lets_a_lane_policy_see_it():
    plain, busy = (preset("fast", Simulator(track, frames=False).info, "dqn", "lane") for track in ("oval", "traffic"))
    assert (plain.policy.cars_ahead, busy.policy.cars_ahead) == (0, 3)
