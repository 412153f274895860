import json
import re
from itertools import chain

import cv2
import numpy as np
import pytest

from calibration import sightings
from calibration.chessboard import Board
from calibration.lens import Sighting, measure_lens
from tests.chessboards import Photographer
from tests.command import run_here
from vehicle.config import load_config
from vehicle.errors import KiangError

CAMERA = Photographer(height=0.14, pitch_deg=27, roll_deg=2, fov_deg=130, fisheye=True, width=320)


def calibrate(*arguments):
    return run_here("calibrate", "camera", *arguments)


def assert_is_the_camera(lens):
    assert lens["height"] == pytest.approx(CAMERA.height, abs=0.01)
    assert (lens["pitch_deg"], lens["roll_deg"]) == pytest.approx((CAMERA.pitch_deg, CAMERA.roll_deg), abs=1)
    assert lens["fov_deg"] == pytest.approx(CAMERA.fov_deg, abs=3)


@pytest.fixture(scope="module")
def pictures():
    """Six in the hand, and two on the floor."""
    return [*(CAMERA.in_hand() for _ in range(6)), CAMERA.on_floor(), CAMERA.on_floor(left=0.05, turn_deg=10)]


def test_a_folder_of_pictures_gives_the_lens_and_its_mount_and_the_file_keeps_its_comments(pictures, tmp_path):
    for number, picture in enumerate(pictures):
        cv2.imwrite(str(tmp_path / f"{number}.JPG"), picture)
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    mine = "# Blue car\n[lens]\nheight = 0.3 # a guess\nforward = 0.02\n"
    (config := tmp_path / "car.toml").write_text(mine)
    result = calibrate(tmp_path, "--config", config, "--json")
    assert json.loads(result.stdout)["floor"] == ["6.JPG", "7.JPG"] and "Left out broken.png" in result.stderr
    assert_is_the_camera(load_config(config).lens.model_dump())
    assert re.sub(r"height = \S+", "height = 0.3", config.read_text()).startswith(mine)


def test_it_refuses_pictures_that_cannot_tell(pictures):
    seen = [Sighting(str(number), Board().find(picture)) for number, picture in enumerate(pictures[:7])]
    with pytest.raises(KiangError, match="--floor"):
        measure_lens(seen, Board())
    with pytest.raises(KiangError, match="1 different places"):
        measure_lens([seen[6]._replace(on_floor=True)] * 5, Board())
    with pytest.raises(KiangError, match="disagree"):
        measure_lens([each._replace(on_floor=each.name in "06") for each in seen], Board())
    with pytest.raises(KiangError, match="right way up"):
        measure_lens([Sighting(each.name, -each.corners, each.name == "6") for each in seen], Board())
    squarely = [Board().corners[:, :2] * 3 + [shift, 0] for shift in (-0.3, 0, 0.3)]
    noise = np.random.default_rng(0).normal(0, 3e-4, np.shape(squarely))
    with pytest.raises(KiangError, match="cannot tell"):
        measure_lens([Sighting(str(i), corners, not i) for i, corners in enumerate(squarely + noise)], Board())


def test_from_the_camera_only_a_still_board_in_a_new_place_counts(pictures, monkeypatch):
    monkeypatch.setattr(sightings, "HELD_VIEWS", 3)
    moving = [pictures[5], np.roll(pictures[5], 2, axis=1), pictures[4], pictures[3]]
    frames = chain(moving, (pictures[i] for i in (0, 0, 0, 0, 1, 1, 2, 2, 6, 6)))
    seen = sightings.sightings_from_camera(lambda: next(frames), Board(), print, print)
    assert next(frames, None) is None
    assert_is_the_camera(measure_lens(seen, Board()).settings)


def test_the_page_holds_the_board_at_its_true_size(tmp_path):
    assert calibrate("--board", tmp_path / "board.pdf").exit_code == 0
    page = np.full((596, 791, 3), 255, np.uint8)  # a pixel for each point
    for left, bottom, side in re.findall(r"(\S+) (\S+) (\S+) \S+ re", (tmp_path / "board.pdf").read_text()):
        x, y, size = map(float, (left, bottom, side))
        page[round(y) : round(y + size), round(x) : round(x + size)] = 0
    corners = Board().find(page) * 791 / 2 * 25.4 / 72
    assert np.ptp(corners, axis=0) == pytest.approx([180, 120], abs=0.5)
