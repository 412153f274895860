"""Whatever a file or an option holds, it is read or refused with a message."""

import json
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kiang.pilots import load_pilot, pilot_path
from parts.recordings.reader import read_recording
from tests.tubs import picture
from vehicle.bundle import read_bundle
from vehicle.config import CarConfig, parse_config
from vehicle.errors import KiangError
from vehicle.images import decode_image

ODD_VALUES = [None, True, -1, 0, 1e308, 10**30, float("nan"), "", "x", [], [[]], {}, {"x": 1}]
ROW = "IMG/center_{0}.jpg,IMG/left_{0}.jpg,IMG/right_{0}.jpg,{1},1,0,20\n"


def places(table, path=()):
    for key, value in table.items():
        yield (*path, key)
        if isinstance(value, dict):
            yield from places(value, (*path, key))


def changed(table, place, value):
    key, *deeper = place
    return table | {key: changed(table.get(key, {}), deeper, value) if deeper else value}


SETTINGS = [*places(CarConfig().model_dump())]


def parse(text):
    return parse_config(text, Path("car.toml"))


def test_any_value_of_any_setting_is_taken_or_named():
    for place in SETTINGS:
        for value in ODD_VALUES:
            try:
                CarConfig.parse(changed({}, place, value), "car.toml")
            except KiangError as error:
                assert place[0] in str(error)


@given(st.sampled_from([place for place in SETTINGS if len(place[-1]) > 3]), st.integers(0, 100))
def test_a_doubled_letter_in_any_setting_finds_it(place, at):
    *groups, name = place
    at %= len(name)
    with pytest.raises(KiangError, match=rf"did you mean (\S+ or )*{name}\b"):
        CarConfig.parse(changed({}, (*groups, name[: at + 1] + name[at:]), 1), "car.toml")


@given(st.lists(st.sampled_from([*"[]{}=.,'\"\n #1e-", "steering", "left", "sensors", "nan", "true", "\xa0", "\r"])))
def test_any_toml_or_assignment_is_read_or_refused(pieces):
    with suppress(KiangError):
        assert parse("".join(pieces)).safety == CarConfig().safety
    with suppress(KiangError):
        assert CarConfig().overridden(["".join(pieces)]).safety == CarConfig().safety


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[safety]\nthrottle_cap = true", "throttle_cap = True: it takes a value"),
        ("[throttle]\nthrottle_cap = 0.2", "did you mean safety.throttle_cap?"),
        ("[saftey]\nthrottle_cap = 0.2", "did you mean safety?"),
        ("[camera]\nsource = 'ubs'", "did you mean usb?"),
        ("steering = 400", "a group of settings, which holds centre"),
        ("[steering]\nleft =\xa0400", r"line 2, column 7): 'left =\xa0400'"),
        ("x = " + "[" * 5000, "not valid TOML"),
        ("x = " + "1" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[:30],
)
def test_a_slip_in_car_toml_is_named(text, cause):
    with pytest.raises(KiangError) as refusal:
        parse(text)
    assert cause in str(refusal.value)


def test_a_choice_may_be_in_capitals():
    assert parse("[camera]\nsource = 'USB'").camera.source == "usb"


@settings(max_examples=100)
@given(st.sampled_from(["rays", "pid", "pretrained"]), st.sampled_from(ODD_VALUES), st.data())
def test_any_value_in_a_pilots_manifest_is_taken_or_refused(tmp_path_factory, name, value, data):
    bundle, path = read_bundle(pilot_path(name), "pilot"), tmp_path_factory.getbasetemp() / "changed.pilot"
    place = data.draw(st.sampled_from([place for place in places(bundle.manifest) if len(place) < 3]))
    bundle._replace(manifest=changed(bundle.manifest, place, value)).write(path)
    try:
        assert json.dumps(dict(load_pilot(path).made))
    except KiangError as error:
        assert path.name in str(error)


@given(st.sampled_from([".jpg", ".png", ".bmp", ".webp", ".tif"]), st.integers(0, 200), st.binary(max_size=4))
def test_a_damaged_image_is_decoded_or_refused(suffix, at, damage):
    data = cv2.imencode(suffix, picture(0)[:16, :16])[1].tobytes()
    assert decode_image(data).shape == (16, 16, 3)
    with suppress(KiangError):
        image = decode_image(data[:at] + damage + data[at + len(damage) :])
        assert image is None or (image.dtype == np.uint8 and image.shape[2] == 3)


def test_a_logs_first_unreadable_row_is_named(tmp_path):
    (log := tmp_path / "driving_log.csv").write_text(ROW.format(1, 0.5) + ROW.format(2, 25) + ROW.format(3, "NaN"))
    (note,) = read_recording(log).notes
    assert note.startswith("line 2 has '25 1 0 20' where steering and throttle (-1 to 1)")
