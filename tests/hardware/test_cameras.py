import time
from contextlib import closing

import cv2
import numpy as np
import pytest

from kiang.worlds import WorldRequest, open_world
from parts.cameras.feed import CameraFeed
from parts.cameras.pi import full_view_mode
from parts.physical_car import PhysicalCar, car_info
from parts.recordings.writer import Moment, TubWriter
from tests.fake_car import NEUTRAL
from tests.fake_hardware import fake_state as fake
from vehicle.config import CarConfig, load_config
from vehicle.errors import KiangError, WorldEnded
from vehicle.hardware_config import CameraConfig
from vehicle.view import View
from vehicle.world import WorldInfo


def first_frame(crop="full", **settings):
    with closing(CameraFeed(CameraConfig(**settings), crop)) as feed:
        feed.wait_until_ready()
        return feed.next_frame()


def corners(image):
    """The test card's top left and bottom right: its red rises to the right, and its green downwards."""
    return image[[0, -1], [0, -1]].ravel().tolist()


def test_the_pi_camera_shows_the_whole_sensor_in_rgb_dated_by_the_sensor(fake_car):
    image, captured = first_frame()
    assert image.shape == (120, 160, 3)
    assert corners(image) == pytest.approx([0, 0, 40, 255, 255, 40], abs=2)
    assert min(abs(sensor_time - captured) for sensor_time, _ in fake_car.frames()) < 1e-6


def test_flips(fake_car):
    assert corners(first_frame(flip_horizontal=True).image) == pytest.approx([255, 0, 40, 0, 255, 40], abs=2)
    assert corners(first_frame(flip_vertical=True).image) == pytest.approx([0, 255, 40, 255, 0, 40], abs=2)


def test_a_pilot_from_donkeycar_tubs_gets_the_centre_of_the_sensor(fake_car):
    view = View(sensor_crop="centre")
    with open_world("car", WorldRequest(config=CarConfig(), view=view)) as car:
        assert corners(car.observe().frame[0]) == pytest.approx([78, 78, 40, 177, 177, 40], abs=2)
        assert car.view_mismatch(view) is None
        assert "full view, but the camera shows the centre" in car.view_mismatch(View())


def test_a_measured_lens_is_not_applied_to_another_crop():
    config = CarConfig.parse({"lens": {"fov_deg": 62}}, "test")
    assert car_info(config, View()).camera.fov_deg == 62
    assert car_info(config, View(sensor_crop="centre")).camera is None


def test_the_full_view_of_a_camera_module_3():
    modes = [
        {"size": (1536, 864), "fps": 120.13, "bit_depth": 10, "crop_limits": (768, 432, 3072, 1728)},
        {"size": (2304, 1296), "fps": 56.03, "bit_depth": 10, "crop_limits": (0, 0, 4608, 2592)},
        {"size": (4608, 2592), "fps": 14.35, "bit_depth": 10, "crop_limits": (0, 0, 4608, 2592)},
    ]
    assert full_view_mode(modes, 30)["size"] == (2304, 1296)
    with pytest.raises(KiangError, match="up to 56 fps"):
        full_view_mode(modes, 60)


def test_exposure_is_capped_in_dim_light_only_and_white_balance_is_locked(fake_car):
    fake_car.set(fake.DIM)
    fake_car.unpace_camera()
    with closing(CameraFeed(CameraConfig())) as feed:
        feed.wait_until_ready()
        fake_car.wait_for(lambda: fake_car.camera_controls.get("ExposureTime") == 8000)
        fake_car.set(fake.DIM, 0)
        fake_car.wait_for(lambda: fake_car.camera_controls["ExposureTime"] == 0)
    expected = {"ExposureTime": 0, "AwbEnable": False, "ColourGains": [1.6, 1.8], "FrameDurationLimits": [33333] * 2}
    assert fake_car.camera_controls == expected


def test_a_frozen_camera_stops_the_wheels_and_then_fails(fake_car):
    with PhysicalCar(load_config(fake_car.config_path)) as car, pytest.raises(KiangError, match="stopped sending"):
        while fake_car.throttle != 409:
            car.observe()
            car.drive_train.arm()
            car.act(np.array([[0.0, 0.3]]))
        fake_car.freeze_camera()
        fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
        for _ in range(3):
            car.observe()


def test_a_missing_camera_leaves_the_car_at_neutral_and_free(fake_car):
    fake_car.unplug_camera()
    for _ in range(2):
        with pytest.raises(KiangError, match="no Pi camera"):
            PhysicalCar(load_config(fake_car.config_path))
    assert fake_car.throttle == NEUTRAL


class Webcam:
    """A cv2.VideoCapture that ignores the size asked of it, and is unplugged after five frames."""

    def __init__(self, index):
        self._frames = 5 if index == 0 else 0

    def isOpened(self):
        return self._frames > 0

    def read(self):
        time.sleep(0.02)
        self._frames -= 1
        return self._frames >= 0, np.full((360, 640, 3), (10, 20, 200), np.uint8)

    def get(self, *_):
        return 0.0

    set = release = get


def test_usb_frames_are_fitted_and_in_rgb_until_it_is_unplugged(monkeypatch):
    monkeypatch.setattr(cv2, "VideoCapture", Webcam)
    with closing(CameraFeed(CameraConfig(source="usb"))) as feed, pytest.raises(KiangError, match="check its cable"):
        feed.wait_until_ready()
        for _ in range(6):
            image = feed.next_frame().image
    assert (image.shape, image[0, 0].tolist()) == ((120, 160, 3), [200, 20, 10])
    with pytest.raises(KiangError, match="no USB camera 1"):
        first_frame(source="usb", index=1)


def test_a_replay_states_its_own_crop_and_ends(fake_car, tmp_path):
    with TubWriter(tmp_path / "tub", WorldInfo("car", sensor_crop="centre")) as tub:
        images = [np.full((120, 160, 3), 40 * index, np.uint8) for index in range(5)]
        tub.write([Moment(image, index / 20, "user", 0, 0.2, None, None, 0, 0.2) for index, image in enumerate(images)])
    config = CarConfig.parse({"camera": {"source": "replay", "recording": str(tmp_path / "tub")}}, "test")
    with PhysicalCar(config) as car, pytest.raises(WorldEnded):
        for _ in range(6):
            last = car.observe().frame
    assert (car.info.sensor_crop, last.mean()) == ("centre", pytest.approx(160, abs=1))
