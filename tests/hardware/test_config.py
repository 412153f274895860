import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vehicle.camera import Camera
from vehicle.car import Car
from vehicle.config import CarConfig, load_config
from vehicle.config_file import update_config, write_config
from vehicle.errors import KiangError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "car.toml"


def test_a_fresh_file_states_only_its_version_and_each_commented_default_is_true(path):
    write_config(path, CarConfig())
    assert not load_config(path).calibrated
    assert load_config(path).camera_over(None) is None
    assert tomllib.loads(path.read_text())["version"] == 1
    path.write_text(re.sub(r"(?m)^# (\w+ = \S.*)$", r"\1", path.read_text()))
    assert tomllib.loads(path.read_text())["steering"]["left"] == 460
    assert load_config(path).model_dump(exclude={"lens", "dynamics"}) == CarConfig().model_dump(
        exclude={"lens", "dynamics"}
    )
    assert load_config(path).camera_over(None) == Camera()


@given(st.text(st.characters(exclude_categories=["Cs"])))
def test_any_text_survives_writing(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "written.toml"
    sensor = {"part": "imu.IMU", "args": {"inner": {"part": text}, text: [1, 2]}, "outputs": [text]}
    config = CarConfig.parse({"camera": {"recording": text}, "sensors": [sensor]}, "test")
    write_config(path, config)
    assert load_config(path).model_dump() == config.model_dump()


def test_only_stated_values_override_a_world_even_after_a_command_line_change():
    config = CarConfig.parse({"dynamics": {"delay": 0.1}}, "test").overridden(["lens.height=0.3"])
    assert config.car_over(Car(top_speed=9)) == Car(top_speed=9, delay=0.1)
    assert config.camera_over(Camera(fov_deg=60)) == Camera(fov_deg=60, height=0.3)


def test_updates_keep_comments_and_order(path):
    text = "# Blue car\n[steering]\nleft = 450  # rubs beyond this\ncentre = 380\n# right = 300 was too far\n"
    path.write_text(text)
    update_config(path, {"steering": {"left": 440, "centre": None}, "lens": {"height": 0.2}})
    assert path.read_text().startswith(text.replace("450", "440").replace("centre = 380\n", ""))
    assert load_config(path).lens.height == 0.2


def test_an_update_lands_under_its_own_help(path):
    update_config(path, {"throttle": {"neutral": 371, "forward": 480, "inverted": True}})
    assert "# Stopped.\nneutral = 371\n" in path.read_text()
    assert (load_config(path).throttle.inverted, load_config(path).steering.inverted) == (True, False)


def test_a_bad_update_changes_nothing(path):
    path.write_text("[steering]\nleft = 450\n")
    with pytest.raises(KiangError, match="centre between"):
        update_config(path, {"steering": {"centre": 500}})
    assert path.read_text() == "[steering]\nleft = 450\n"


def test_a_file_saved_by_notepad_loads_and_updates(path):
    path.write_bytes(b"\xef\xbb\xbf[steering]\r\nleft = 450\r\n")
    assert update_config(path, {"steering": {"right": 300}}).steering.left == 450


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[steering]\nlfet = 400", "did you mean left"),
        ("[steering]\nleft = 1900\nright = 1100", "1500 microseconds is 369"),
        ("[steering]\nchannel = 0", "are both 0"),
        ("[throttle]\nforward = 500", "neutral and forward must both be set"),
        ("[throttle]\nneutral = 370\nforward = 500\nreverse = 400", "in the order"),
        ("[drive_train]\nkind = 'vesc'", "must hold VESC_SERIAL_PORT"),
        ("[drive_train]\nkind = 'pca9658'", "did you mean pca9685"),
        ("[camera]\nsource = 'replay'", "needs recording"),
        ("version = 2\n[future]", "newer Kiang"),
        ("[steering]\ntrim = 0,1", "line 2"),
        ("#" * 1_000_001, "over 1 MB"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_named(path, text, message):
    path.write_text(text)
    with pytest.raises(KiangError, match=message):
        load_config(path)
