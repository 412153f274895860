import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from kiang import KiangError
from sim_bridge.builtin.atlas import Atlas
from sim_bridge.builtin.simulator import Simulator
from sim_bridge.tracks.catalogue import find_track, loop_of_set
from sim_bridge.tracks.layouts import NAMED_LOOPS
from sim_bridge.tracks.track import Track
from vehicle import path


def follow(world, until):
    """Pure pursuit on the true lane, until `until(observation)`. The car must stay in the lane."""
    while not until(seen := world.observe()):
        assert not seen.crashed.any()
        x, y = seen.lane[:, 2].T
        world.act(np.column_stack([-0.9 * y / (x * x + y * y), np.full(len(x), 0.45)]))
    return seen


@given(st.integers(0, 999))
@example(140)
@example(520)
def test_unseen_loops_are_as_promised(number):
    track = loop_of_set("drive", number)
    assert 0.6 <= 2 * track.half_width[0] <= 1.2 and 0.5 < 1 / np.abs(track.curvature).max() < 1
    assert np.ptp(path.segment_lengths(track.points, True)) < 0.2 * track.spacing
    assert abs(track.curvature.sum() * track.spacing) == pytest.approx(2 * np.pi, rel=0.02)
    index = np.arange(len(track.points))
    apart = np.abs(index[:, None] - index)
    distances = np.linalg.norm(track.points[:, None] - track.points, axis=2)
    assert distances[np.minimum(apart, len(index) - apart) > 40].min() > 2 * track.half_width[0]


def test_loops_run_both_ways_and_no_set_shares_one():
    sets = [[loop_of_set(purpose, number) for number in range(20)] for purpose in ("drive", "validate", "practise")]
    assert len({round(track.length, 6) for tracks in sets for track in tracks}) == 60
    assert {np.sign(track.curvature.sum()) for track in sets[0]} == {-1, 1}


@pytest.mark.parametrize("name", NAMED_LOOPS)
def test_named_tracks_can_be_lapped_and_timed(name):
    world = Simulator(name, cars=3, frames=False)
    seen = follow(world, lambda seen: seen.laps.min() == 2)
    assert world.track().length / seen.lap_time == pytest.approx(seen.speed, rel=0.12)
    assert (seen.ideal_lap_time < seen.lap_time).all()


def test_the_endless_road_goes_on_without_a_jump_or_growing():
    world, poses = Simulator("road", cars=2, frames=False), []
    seen = follow(world, lambda seen: poses.append(seen.pose[:, :2]) or seen.progress.min() > 300)
    steps = np.linalg.norm(np.diff(poses, axis=0), axis=2)
    assert steps.max() < 0.1 and seen.progress == pytest.approx(steps.sum(axis=0), rel=0.03)
    assert world.track().length < 90 and seen.laps.min() == 5


def test_a_car_that_finishes_an_open_track_starts_it_again():
    world = Simulator(Track.through(np.array([[0.0, 0], [3, 0], [6, 1]]), np.ones(3), False), frames=False)
    assert follow(world, lambda seen: seen.laps[0]).progress[0] == pytest.approx(6.2, abs=0.15)
    world.act(np.zeros((1, 2)))
    assert world.observe().first[0]


def test_a_long_circuit_takes_memory_by_its_length_not_its_area_or_its_company():
    angles = np.linspace(0, 2 * np.pi, 400, endpoint=False)
    atlas = Atlas(500)
    atlas.put(0, Track.through(800 * np.column_stack([np.cos(angles), np.sin(angles)]), np.full(400, 1.0), True))
    assert atlas.track(0).length == pytest.approx(5026, abs=2)
    assert atlas.points.nbytes + atlas.tiles.nbytes + atlas.cells.nbytes < 12e6


def test_tracks_of_any_size_can_replace_each_other_in_an_atlas():
    atlas, rng = Atlas(3), np.random.default_rng(0)
    for number in range(24):
        atlas.put(rng.integers(3), loop_of_set("drive", number))
    for slot, sheet in enumerate(atlas.sheets):
        (alone := Atlas(1)).put(0, atlas.track(slot))
        for table, first in (("points", "first_point"), ("tiles", "first_tile"), ("cells", "first_cell")):
            rows = getattr(alone, table)
            assert np.array_equal(getattr(atlas, table)[sheet[first] :][: len(rows)], rows)


def test_a_misspelt_track_is_corrected():
    with pytest.raises(KiangError, match="did you mean oval"):
        find_track("ovall")


@pytest.mark.parametrize("spread", [2e-4, 3000])
def test_degrees_of_latitude_or_shuffled_points_are_refused(tmp_path, spread):
    angles = np.linspace(0, 2 * np.pi, 3000, endpoint=False)
    points = spread * np.column_stack([np.cos(angles), np.sin(angles)])
    np.savetxt(
        tmp_path / "track.csv", points if spread < 1 else np.random.default_rng(0).permutation(points), delimiter=","
    )
    with pytest.raises(KiangError, match="metres"):
        find_track(str(tmp_path / "track.csv"))


def test_published_tracks_are_driven_at_their_true_scale(evidence):
    tracks = evidence / "data/tracks"
    assert find_track(str(tracks / "udacity/lake_track_waypoints.csv")).length == pytest.approx(1138, rel=0.01)
    assert find_track(str(tracks / "f1tenth/Monza_centerline.csv")).length == pytest.approx(446, rel=0.01)
    for file in [*tracks.glob("deepracer/*"), *tracks.glob("donkey/*"), *tracks.glob("f1tenth/O*centerline.csv")]:
        follow(Simulator(str(file), frames=False), lambda seen: seen.laps[0])
