import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sim_bridge.tracks.files import MAX_POINTS, read_track_file
from vehicle.errors import KiangError


def circle(radius=5.0, points=60, turns=1.0):
    """Anticlockwise, without the end point."""
    angles = np.arange(round(points * turns)) * 2 * np.pi / points
    return radius * np.column_stack([np.cos(angles), np.sin(angles)])


def text(*columns, separator=",", mark="."):
    rows = np.column_stack(np.broadcast_arrays(*columns)).tolist()
    return "".join(separator.join(f"{value:.9f}".replace(".", mark) for value in row) + "\n" for row in rows)


def length(track):
    points = np.vstack([track.points, track.points[: track.closed]])
    return np.hypot(*np.diff(points, axis=0).T).sum()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("tracks") / "no_hint"

    def read(content):
        with path.open("wb") as file:
            np.save(file, content) if isinstance(content, np.ndarray) else file.write(content.encode())
        return read_track_file(path)

    return read


X, Y = circle().T
KINDS = {
    "deepracer": (np.hstack([circle(radius)[[*range(60), 0]] for radius in (5, 4.6, 5.4)]), 0.8),
    "f1tenth": ("# x_m, y_m, w_tr_right_m, w_tr_left_m\n" + text(X, Y, 0.7, 0.7, separator=", "), 1.4),
    "f1tenth without header": (text(X, Y, 0.7, 0.7), 1.4),
    "waypoints": ("x,y\n" + text(X, Y), 1.2),
    "unity": (text(X, 0.74, Y), 2.2),
    "unity with header": ("x,y,z\n" + text(X, 0.74, Y), 2.2),
    "path follow": (text(X, Y, np.linspace(0, 0.3, 60), separator=", "), 1.2),
    "spreadsheet": ("\ufeffClub track 2\r\n;;\r\nY (m);X (m);Width\r\n" + text(Y, X, 1, separator=";", mark=","), 1),
    "numbered rows": (",x,y\n" + text(np.arange(60), X, Y), 1.2),
    "spaces": (text(X, Y, separator="   ") + "\n# the end\n", 1.2),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gives_the_same_loop_in_the_same_direction(read, kind):
    content, width = KINDS[kind]
    track = read(content)
    assert track.closed
    assert track.points == pytest.approx(circle(), abs=1e-8)
    assert track.widths == pytest.approx(np.full(60, width), rel=0.01)


def test_waypoints_of_a_full_size_road_get_a_road_s_width(read):
    assert read(text(*circle(150).T)).widths[0] == 8


def test_borders_that_are_paired_askew_do_not_widen_the_lane(read):
    track = read(np.hstack([circle(), np.roll(circle(4.6), 1, axis=0), np.roll(circle(5.4), -1, axis=0)]))
    assert track.widths == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_centre_line_nearer_one_border_is_moved_to_the_middle(read, direction):
    track = read(np.hstack([circle(4.8), circle(4.6), circle(5.4)])[::direction])
    assert np.hypot(*track.points.T) == pytest.approx(5, abs=0.01)


def test_unequal_widths_move_the_centre(read):
    track = read(text(X, Y, 1.5, 0.5))  # more room on the right, which is the outside
    assert np.hypot(*track.points.T) == pytest.approx(5.5)
    assert track.widths == pytest.approx(2)


@given(st.integers(8, 300), st.floats(1, 3.2), st.floats(2, 200), st.integers(1, 3), st.booleans())
def test_overlap_and_repeats_leave_one_clean_lap(read, points, turns, radius, repeats, clockwise):
    flip = (1, -1 if clockwise else 1)
    track = read(text(*np.repeat(circle(radius, points, turns) * flip, repeats, axis=0).T))
    assert track.closed
    assert track.points == pytest.approx(circle(radius, points) * flip, abs=1e-8)


@pytest.mark.parametrize("start", [0, 0.4, np.pi / 2])
def test_a_figure_of_eight_is_kept_whole(read, start):
    angles = start + np.linspace(0, 2 * np.pi, 100, endpoint=False)
    track = read(text(8 * np.sin(angles), 1.5 * np.sin(2 * angles)))
    assert (len(track.points), track.closed) == (100, True)


@pytest.mark.parametrize(
    ("content", "closed"),
    [
        (text(np.arange(20), 0), False),
        ("0,0\n9,0\n", False),
        (text(*circle(turns=0.75).T), False),
        ("0,0\n9,0\n9,4\n0,4\n", True),
        ("0,0\n9,0\n5,7\n0,0\n", True),
    ],
    ids=["straight", "two points", "horseshoe", "four corners", "triangle"],
)
def test_open_courses_are_told_from_loops(read, content, closed):
    assert read(content).closed == closed


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "at least two"),
        ("1,1\n1,1\n1,1\n", "at least two different"),
        ("x,y\n0,0\n1,nan\n2,0\n", "line 3: 'nan' is not a number"),
        ("0,nan\n1,0\n2,0\n3,0\n", "line 1: 'nan' is not a number"),
        ("x,y\n0,0\n#DIV/0!,1\n2,0\n", "line 3: '#DIV/0!' is not a number"),
        ("x,y\n0,0\n1\n", "line 3 has 1 values"),
        ("x,y\n" + text(X, Y, mark=","), "decimal marks"),
        (text(X, 0.74, Y, mark=","), "not DeepRacer's"),
        ("x,y,widht\n" + text(X, Y, 3), "did you mean width"),
        ("x_cm,y_cm\n" + text(X, Y), "not in metres"),
        (text(*circle(6000).T), "limit is 10000 m"),
        (text(X, Y, 0.05, 0.05), "0.1 m wide"),
        (text(X, Y, 30, 30), "60 m wide"),
        ("# s_m; x_m; y_m; psi_rad; kappa_radpm\n" + text(np.arange(60), X, Y, 0, 0, separator=";"), "race line"),
        (np.array([{"x": 1}]), "Python objects"),
        (np.zeros((4, 4, 4)), "shape"),
        (np.full((9, 6), np.nan), "finite"),
        (np.zeros((MAX_POINTS + 1, 2), np.int8), "more than 200,000 points"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 32 else "",
)
def test_a_bad_file_is_refused_with_the_cause(read, content, cause):
    with pytest.raises(KiangError, match=cause):
        read(content)


@pytest.mark.parametrize(("heading", "width"), [("half_width", 1.6), ("Widths (m)", 0.8), ("height", 1.2)])
def test_a_columns_heading_says_what_it_holds(read, heading, width):
    assert read(f"x,y,{heading}\n" + text(X, Y, 0.8)).widths == pytest.approx(width)


@given(st.text('0123456789\n\n,,,;. -e"#xy', max_size=80) | st.lists(st.tuples(*[st.integers(-3, 3)] * 2)))
def test_any_text_gives_a_sound_track_or_a_refusal(read, content):
    try:
        track = read(content if isinstance(content, str) else "".join(f"{x},{y}\n" for x, y in content))
    except KiangError:
        return
    points = np.vstack([track.points, track.points[: track.closed]])
    assert np.hypot(*np.diff(points, axis=0).T).min() > 0
    assert len(track.widths) == len(track.points) >= 2 + track.closed


@pytest.mark.parametrize(
    ("name", "points", "metres", "width", "closed"),
    [
        ("deepracer/reinvent_base.npy", 118, 17.7, 0.76, True),
        ("deepracer/Oval_track.npy", 100, 19.6, 0.61, True),
        ("deepracer/reInvent2019_track.npy", 153, 23.1, 1.07, True),
        ("deepracer/2022_summit_speedway_cw.npy", 85, 25.1, 1.07, True),
        ("deepracer/Straight_track.npy", 22, 5.7, 0.61, False),
        ("f1tenth/Monza_centerline.csv", 1159, 446, 2.2, True),
        ("f1tenth/Monza_DonkeySim_waypoints.txt", 1159, 446, 2.2, True),
        ("udacity/lake_track_waypoints.csv", 70, 1137, 8, True),
        ("donkey/warehouse_path.txt", 173, 353, 2.2, True),
        ("donkey/donkey_path.csv", 294, 95, 1.2, True),
    ],
)
def test_published_tracks(evidence, name, points, metres, width, closed):
    track = read_track_file(evidence / "data/tracks" / name)
    assert (len(track.points), track.closed) == (points, closed)
    assert (length(track), np.median(track.widths)) == pytest.approx((metres, width), rel=0.02)
