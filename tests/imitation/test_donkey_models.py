"""Donkeycar's .tflite models as pilots, against Donkeycar's own code."""

import json
import logging
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

from controllers.donkeycar.setup import DonkeySetup
from kiang import KiangError, load_pilot, open_recording
from kiang.cli import main
from kiang.donkey_models import config_files
from kiang.prediction import predict
from tests.tflite_models import CATEGORICAL, LINEAR, write_model
from tests.tubs import picture, read_with_donkeycar, write_tub

FRAME = (120, 160, 3)


@pytest.fixture(scope="module")
def tub(tmp_path_factory):
    return write_tub(tmp_path_factory.mktemp("tub") / "tub", 12)


@pytest.fixture
def donkeycar():
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level
    pytest.importorskip("donkeycar")
    root.handlers, root.level = handlers, level  # importing Donkeycar reconfigures logging


def their_transformations(settings):
    from donkeycar.parts.image_transformations import ImageTransformations

    config = SimpleNamespace(**(DonkeySetup().model_dump(mode="json") | settings))
    return ImageTransformations(config, "TRANSFORMATIONS", "POST_TRANSFORMATIONS")


@pytest.mark.parametrize(
    "settings",
    [
        {"TRANSFORMATIONS": ["CROP"]},
        {"POST_TRANSFORMATIONS": ["CROP"], "ROI_CROP_BOTTOM": 9, "ROI_CROP_LEFT": 5, "ROI_CROP_RIGHT": 7},
        {"TRANSFORMATIONS": ["TRAPEZE", "RGB2HSV"], "POST_TRANSFORMATIONS": ["BLUR"], "BLUR_KERNEL_Y": 3},
        {"TRANSFORMATIONS": ["TRAPEZE_EDGE"], "ROI_TRAPEZE_UR": 30, "ROI_TRAPEZE_LR": 4, "ROI_TRAPEZE_MAX_Y": 10},
        {"TRANSFORMATIONS": ["RGB2GRAY", "BLUR", "CANNY", "CROP", "GRAY2RGB"], "BLUR_GAUSSIAN": False},
        {"TRANSFORMATIONS": ["SCALE", "RGB2BGR", "RESIZE"], "SCALE_WIDTH": 0.5},
    ],
    ids=lambda settings: "+".join(next(iter(settings.values()))),
)
def test_frames_are_transformed_as_donkeycar_does(donkeycar, settings):
    ours = DonkeySetup.parse(settings, "test").transform(picture(5))
    assert np.array_equal(ours, their_transformations(settings).run(picture(5)))


@pytest.mark.parametrize("outputs", [LINEAR, CATEGORICAL], ids=["linear", "categorical"])
def test_a_model_in_a_car_folder_drives_as_in_donkeycar(donkeycar, tmp_path, tub, outputs):
    from donkeycar.utils import linear_unbin

    weights = write_model(model := tmp_path / "models" / "my.tflite", outputs)
    (tmp_path / "config.py").write_text("ROI_CROP_TOP = 30\nMODEL_CATEGORICAL_MAX_THROTTLE_RANGE = 0.6\n")
    (tmp_path / "myconfig.py").write_text("TRANSFORMATIONS = ['CROP']\nAI_THROTTLE_MULT = 0.5\n")
    crop, expected = their_transformations({"TRANSFORMATIONS": ["CROP"], "ROI_CROP_TOP": 30}), []
    for record in read_with_donkeycar(tub):
        steering, throttle = (matrix @ crop.run(record["image"]).ravel() / 255 for matrix in weights.values())
        if outputs is CATEGORICAL:
            steering, throttle = [linear_unbin(steering)], [linear_unbin(throttle, N=20, offset=0, R=0.6)]
        expected.append((steering[0], 0.5 * throttle[0]))

    result = json.loads(CliRunner().invoke(main, ["predict", str(model), str(tub), "--json"]).stdout)

    assert np.column_stack([result["steering"], result["throttle"]]) == pytest.approx(np.array(expected), abs=1e-4)


def test_saved_as_a_pilot_file_it_keeps_its_crop(tmp_path, tub, caplog):
    write_model(model := tmp_path / "car" / "my.tflite")
    recording = open_recording(tub)
    uncropped = predict(load_pilot(model), recording)
    assert "has no myconfig.py" in caplog.text
    (model.parent / "myconfig.py").write_text("TRANSFORMATIONS = ['CROP']")
    cropped = predict(load_pilot(model), recording)

    load_pilot(model).save(tmp_path / "my.pilot")

    assert np.array_equal(predict(load_pilot(tmp_path / "my.pilot"), recording), cropped)
    assert not np.allclose(cropped, uncropped, atol=0.01)


def test_a_model_named_from_another_cars_folder_keeps_its_own_settings(tmp_path, monkeypatch):
    (other := tmp_path / "models" / "other").mkdir(parents=True)
    for folder in (tmp_path, other):
        (folder / "myconfig.py").touch()
    monkeypatch.chdir(other)
    assert config_files(Path("../my.tflite")) == [tmp_path / "myconfig.py"]


def test_a_grey_model_of_another_size_needs_no_config(tmp_path, tub):
    write_model(model := tmp_path / "car" / "grey.tflite", inputs={"img_in": (60, 80, 1)})
    assert predict(load_pilot(model), open_recording(tub)).std(axis=0).all()


@pytest.mark.parametrize(
    ("name", "inputs", "outputs"),
    [
        ("memory", {"img_in": FRAME, "mem_in": (6,)}, LINEAR),
        ("imu", {"img_in": FRAME, "imu_in": (6,)}, {"out_0": 1, "out_1": 1}),
        ("behavior", {"img_in": FRAME, "xbehavior_in": (2,)}, CATEGORICAL),
        ("localizer", None, {"angle": 1, "throttle": 1, "zloc": 4}),
        ("rnn", {"img_in": (3, *FRAME)}, {"model_outputs": 2}),
        ("3d", {"img_in": (3, *FRAME)}, {"outputs": 2}),
        ("inferred", None, {"n_outputs0": 1}),
    ],
)
def test_other_types_are_refused_by_name(tmp_path, name, inputs, outputs):
    write_model(tmp_path / "my.tflite", outputs, inputs)
    with pytest.raises(KiangError, match=f"of the type '{name}'"):
        load_pilot(tmp_path / "my.tflite")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("TRANSFORMATIONS = ['CUSTOM_MASK']", "CUSTOM_MASK is code of your own"),
        ("TRANSFORMATIONS = ['crop']", "did you mean CROP"),
        ("TRANSFORMATIONS = []\nTRANSFORMATIONS.append('CROP')", "line 2: TRANSFORMATIONS is worked out by code"),
        ("TRANSFORMATIONS = ['BLUR']\nBLUR_KERNEL = 4", "the transformations BLUR fail"),
        ("IMAGE_W = 224", "use the myconfig.py that it was trained with"),
    ],
)
def test_a_config_that_cannot_be_followed_is_refused(tmp_path, config, message):
    write_model(tmp_path / "my.tflite")
    (tmp_path / "myconfig.py").write_text(config)
    with pytest.raises(KiangError, match=message):
        load_pilot(tmp_path / "my.tflite")


def test_other_formats_and_damaged_files_are_refused(tmp_path):
    with pytest.raises(KiangError, match=r"is a \.h5 model.*my\.tflite"):
        load_pilot(tmp_path / "my.h5")
    write_model(model := tmp_path / "my.tflite")
    for content in (model.read_bytes()[:5000], b"not a model", b""):
        model.write_bytes(content)
        with pytest.raises(KiangError, match="damaged"):
            load_pilot(model)
