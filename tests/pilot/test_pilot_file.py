import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from controllers.history import CommandHistory
from kiang import KiangError, Observation, WorldInfo, load_pilot
from kiang.pilots import pilot_path
from tests.tubs import picture

PRETRAINED = pilot_path("pretrained")


def steering(pilot, frame):
    pilot.start(WorldInfo("test"))
    return pilot.step(Observation(np.zeros(1), np.ones(1, bool), frame[None]), np.zeros((1, 2), np.float32))[0, 0]


def edited(path, change):
    with zipfile.ZipFile(PRETRAINED) as original:
        members = {name: original.read(name) for name in original.namelist()}
    manifest = json.loads(members.pop("manifest.json"))
    change(manifest, members)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in {"manifest.json": json.dumps(manifest), **members}.items():
            archive.writestr(name, content)
    return path


def test_saving_a_loaded_pilot_gives_the_same_file(tmp_path):
    load_pilot("pretrained").save(tmp_path / "copy.pilot")
    assert steering(load_pilot(tmp_path / "copy.pilot"), picture(3)) == steering(load_pilot("pretrained"), picture(3))
    assert load_pilot(tmp_path / "copy.pilot").made == load_pilot("pretrained").made


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, _: manifest.update(version=99), "newer Kiang.*version 99"),
        (lambda manifest, _: manifest.update(format="kiang-encoder"), "kind 'encoder'"),
        (lambda manifest, _: manifest.pop("format"), "not a Kiang pilot"),
        (lambda manifest, _: manifest["policy"].update(history=3), "does not fit"),
        (lambda manifest, _: manifest["policy"]["actions"].update(max_throttle=9), "max_throttle = 9"),
        (lambda manifest, _: manifest["encoder"]["shape"]["view"].update(width=99), "does not have the view"),
        (lambda _, members: members.update({"actor.onnx": b"junk"}), "cannot load a network"),
        (lambda _, members: members.pop("encoder.onnx"), "holds no encoder"),
        (lambda _, members: members.update(padding=bytes(257 << 20)), "more than 256 MB"),
    ],
)
def test_a_bad_pilot_is_refused_with_the_reason(tmp_path, change, message):
    with pytest.raises(KiangError, match=rf"bad\.pilot.*{message}"):
        load_pilot(edited(tmp_path / "bad.pilot", change))


@given(st.floats(0, 1, exclude_max=True) | st.integers(-400, 100), st.booleans())
def test_damage_anywhere_is_refused_or_harmless(tmp_path_factory, where, cut):
    content = bytearray(PRETRAINED.read_bytes())
    index = where if isinstance(where, int) else int(where * len(content))
    content[index] ^= 0x55
    path = tmp_path_factory.getbasetemp() / "damaged.pilot"
    path.write_bytes(content[:index] if cut else content)
    try:
        pilot = load_pilot(path)
    except KiangError as error:
        assert "damaged.pilot" in str(error)
    else:
        assert steering(pilot, picture(1)) == steering(load_pilot("pretrained"), picture(1))


def test_an_unknown_name_lists_the_shipped_pilots():
    with pytest.raises(KiangError, match="did you mean pretrained"):
        load_pilot("pretraind")


def test_a_larger_frame_gives_the_same_command():
    pilot, frame = load_pilot("pretrained"), picture(5)
    assert steering(pilot, frame.repeat(4, axis=0).repeat(4, axis=1)) == pytest.approx(steering(pilot, frame), abs=0.03)


@pytest.mark.parametrize("fps", [10, 20, 30, 60, 120])
def test_history_follows_the_clock_at_any_frame_rate(fps):
    history = CommandHistory(cars=1, length=6, rate_hz=20)
    for frame in range(fps + 1):
        throttle = 0.0 if frame <= 0.8 * fps else 0.5  # in force since the frame before
        seen = history.update(np.array([100 + frame / fps]), np.array([frame == 0]), np.array([[0.2, throttle]]))
    assert seen[0, :, 0] == pytest.approx(0.2) and seen[0, :, 1] == pytest.approx([0.5] * 4 + [0] * 2)
    assert not history.update(np.array([102.0]), np.array([True]), np.ones((1, 2))).any()


def test_driving_a_pilot_imports_no_training_library(tmp_path):
    import cv2

    for number in range(3):
        cv2.imwrite(str(tmp_path / f"{number}.jpg"), picture(number))
    arguments = ["drive", "--pilot", "pretrained", "--world", f"replay:{tmp_path}", "--seconds", "1"]
    code = f"import sys, kiang.cli; kiang.cli.main({arguments}, standalone_mode=False); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()[-1].split())
    assert "onnxruntime" in modules and not {"torch", "numba", "gymnasium", "onnx"} & modules
