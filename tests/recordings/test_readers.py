import json
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parts.recordings.images import ImageChecker
from parts.recordings.reader import open_recording, read_recording
from parts.recordings.timeline import make_timeline
from tests.tubs import number_in, picture, write_tub
from vehicle.errors import KiangError


def counts(path):
    recording = read_recording(path)
    return len(recording), recording.deleted, recording.damaged


def encoded(number, suffix=".jpg", *options):
    return cv2.imencode(suffix, picture(number), options)[1].tobytes()


def edit_contents(tub, **changes):
    *head, last = (tub / "manifest.json").read_text().splitlines()
    (tub / "manifest.json").write_text("\n".join([*head, json.dumps(json.loads(last) | changes)]))


@pytest.fixture
def tub(tmp_path):
    return write_tub(tmp_path / "tub", 10)


@pytest.mark.parametrize(
    ("name", "expected", "rate_hz", "pauses"),
    [
        ("real_v2_warehouse", (1000, 0, 0), 20, 0),
        ("real_v2_black_mat", (3000, 0, 0), 20, 1),
        ("real_v2_walled_carpet", (3000, 0, 0), 20, 5),
        ("real_v2_parquet", (2044, 902, 54), 20, 48),
        ("real_v1_blue_tape", (3000, 0, 0), 20, 0),
        ("sim_v2_generated_track", (2000, 0, 0), 18.9, 2),
        ("lake_linux", (1500, 0, 0), 12.8, 0),
    ],
)
def test_real_recordings(real_recording, name, expected, rate_hz, pauses):
    recording = open_recording(real_recording(name))
    assert (len(recording), recording.deleted, recording.damaged) == expected
    assert recording.rate_hz == pytest.approx(rate_hz, abs=0.1)
    assert recording.first.sum() == pauses + 1
    assert (np.diff(recording.time) > 0).all()
    assert recording.by_hand.any()
    assert np.abs(recording.commands).max() <= 1.001
    assert recording.frame(-1).shape == ((160, 320, 3) if name == "lake_linux" else (120, 160, 3))


DAMAGE = {
    "empty": lambda data: b"",
    "cut in the header": lambda data: data[:300],
    "cut in the picture": lambda data: data[: len(data) // 2],
    "zeros at the end": lambda data: data[:1500] + bytes(len(data) - 1500),
    "zeros in the middle": lambda data: data[:1024] + bytes(1024) + data[2048:],
    "noise in the middle": lambda data: data[:1000] + np.random.default_rng(0).bytes(2000) + data[3000:],
    "broken tables": lambda data: data[:22] + b"\xff" * 200 + data[222:],
    "text": lambda data: b"not a picture",
}


@pytest.mark.parametrize("position", [0, 4])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_broken_image_is_skipped_counted_and_reported(tub, caplog, damage, position):
    image = tub / "images" / f"{position}_cam_image_array_.jpg"
    image.write_bytes(DAMAGE[damage](image.read_bytes()))
    recording = open_recording(tub)
    assert [number_in(frame) for frame in recording.frames()] == [n for n in range(10) if n != position]
    assert recording.damaged == 1
    assert "skipped 1 damaged" in caplog.text


def test_unusual_but_whole_images_are_usable(tmp_path):
    black = cv2.imencode(".jpg", np.zeros((480, 640, 3), np.uint8), [cv2.IMWRITE_JPEG_OPTIMIZE, 1])[1].tobytes()
    progressive = encoded(1, ".jpg", cv2.IMWRITE_JPEG_PROGRESSIVE, 1)
    restarts = encoded(2, ".jpg", cv2.IMWRITE_JPEG_RST_INTERVAL, 2)
    for i, data in enumerate([black, progressive, progressive, restarts, encoded(3) + bytes(999), progressive[:-900]]):
        (tmp_path / f"{i}.jpg").write_bytes(data)
    assert read_recording(tmp_path).names == [f"{i}.jpg" for i in range(5)]


@given(st.integers(0, 3000), st.binary(min_size=1, max_size=8))
def test_an_image_that_passes_the_quick_check_decodes(tmp_path_factory, place, garbage):
    path, checker, data = tmp_path_factory.getbasetemp() / "checked.jpg", ImageChecker(), encoded(0)
    path.write_bytes(data)
    assert checker.is_whole(str(path))
    path.write_bytes(data[:place] + garbage + data[place + len(garbage) :])
    assert not checker.is_whole(str(path)) or cv2.imread(str(path)) is not None


def test_deletion_follows_the_index_when_lines_are_lost(tub):
    lines = (tub / "catalog_0.catalog").read_bytes().splitlines(keepends=True)
    damaged = [lines[0], b"\0" * 90 + b"\x92" + lines[3], b"\n", lines[4][:30] + lines[5], *lines[6:]]
    (tub / "catalog_0.catalog").write_bytes(b"".join(damaged))
    edit_contents(tub, deleted_indexes=[1, 7, 99])
    assert read_recording(tub).indexes.tolist() == [0, 3, 5, 6, 8, 9]
    assert counts(tub) == (6, 2, 2)


def test_promised_records_count_as_damaged_and_stray_files_do_not(tub):
    edit_contents(tub, paths=["catalog_0.catalog", "catalog_1.catalog"], current_index=1500)
    shutil.copy(tub / "catalog_0.catalog", tub / "catalog_7.catalog")
    (tub / "images" / "77_cam_image_array_.jpg").write_bytes(encoded(77))
    assert counts(tub) == (10, 0, 1490)


def test_records_that_the_manifest_missed_are_used_and_a_torn_one_is_counted(tub):
    edit_contents(tub, current_index=8)
    with (tub / "catalog_0.catalog").open("a") as catalog:
        catalog.write('{"_index": 10, "_ses')
    assert counts(tub) == (10, 0, 1)


@pytest.mark.parametrize("kept_lines", [None, 0, 4])
def test_a_tub_without_its_manifest_is_read_from_the_catalogs(tub, kept_lines):
    manifest = tub / "manifest.json"
    manifest.write_text("".join(manifest.read_text().splitlines(keepends=True)[:kept_lines]))
    if kept_lines is None:
        manifest.unlink()
    assert counts(tub) == (10, 0, 0)
    assert "deleted is unknown" in read_recording(tub).notes[0]


json_values = st.recursive(st.none() | st.integers() | st.floats() | st.text(max_size=5), st.lists, max_leaves=3)
channel_names = st.sampled_from(["_index", "_timestamp_ms", "user/angle", "user/mode", "cam/image_array", "timestamp"])


@given(st.integers(0, 5), st.dictionaries(channel_names, json_values), st.binary(max_size=40))
def test_no_catalog_line_is_fatal(tmp_path_factory, place, changes, garbage):
    tub = tmp_path_factory.getbasetemp() / "fuzzed"
    if not tub.exists():
        shutil.copy(write_tub(tub, 6) / "catalog_0.catalog", tub / "clean")
    lines = (tub / "clean").read_bytes().splitlines()
    lines[place] = garbage + json.dumps(json.loads(lines[place]) | changes).encode()
    (tub / "catalog_0.catalog").write_bytes(b"\n".join(lines))
    recording = read_recording(tub)
    assert len(recording) >= 4
    assert len(recording) + recording.damaged >= 6
    assert (np.diff(recording.time) > 0).all()


def test_a_record_cannot_name_an_image_outside_the_tub(tub):
    (tub.parent / "outside.jpg").write_bytes(encoded(0))
    catalog = tub / "catalog_0.catalog"
    catalog.write_text(catalog.read_text().replace("3_cam_image_array_.jpg", "../../outside.jpg"))
    assert counts(tub) == (9, 0, 1)


def test_a_newer_tub_is_refused(tub):
    manifest = tub / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"version": 1', '"version": 2'))
    with pytest.raises(KiangError, match="newer Kiang"):
        read_recording(tub)


def test_tub_v1_in_numeric_order_with_exclusions(tmp_path):
    for number in (1, 2, 3, 4, 10, 11):
        name = f"{number}_cam-image_array_.jpg"
        (tmp_path / name).write_bytes(encoded(number))
        record = {"cam/image_array": name, "user/angle": number / 100, "milliseconds": 100 * number}
        (tmp_path / f"record_{number}.json").write_text("" if number == 3 else json.dumps(record))
    (tmp_path / "exclude.json").write_text("[4]")
    recording = read_recording(tmp_path)
    assert counts(tmp_path) == (4, 1, 1)
    assert recording.time == pytest.approx([0, 0.1, 0.9, 1.0])
    assert recording.first.tolist() == [True, False, True, False]
    assert recording.commands[:, 0] == pytest.approx([0.01, 0.02, 0.1, 0.11])
    assert np.isnan(recording.commands[:, 1]).all()
    assert (recording.camera, recording.sensor_crop) == (None, "centre")


def test_an_image_folder_is_in_natural_order(tmp_path):
    for number, name in enumerate(["frame2.png", "Frame9.JPG", "frame10.jpeg"]):
        (tmp_path / name).write_bytes(encoded(number, name[name.index(".") :]))
    (tmp_path / "._frame2.png").write_bytes(b"\0\5\x16\7")
    (tmp_path / "notes.txt").write_text("sunny")
    recording = open_recording(tmp_path)
    assert [number_in(frame) for frame in recording.frames()] == [0, 1, 2]
    assert recording.damaged == 0
    assert not recording.by_hand.any()


def test_what_is_not_a_recording_is_refused_with_the_fix(tmp_path, tub):
    (tmp_path / "tub.zip").write_bytes(b"PK")
    for path, advice in {tmp_path: "its folders: tub", tmp_path / "tub.zip": "unpack", tub / "no": "not exist"}.items():
        with pytest.raises(KiangError, match=advice):
            open_recording(path)
    shutil.rmtree(tub / "images")
    with pytest.raises(KiangError, match=r"no usable frames.*10 damaged"):
        open_recording(tub)


@pytest.mark.parametrize(
    ("stamps", "time", "firsts"),
    [
        ([5, 5.1, 5.2, 9, 9.1], [0, 0.1, 0.2, 4, 4.1], [0, 3]),
        ([900, 900.1, 900.2, 3, 3.1], [0, 0.1, 0.2, 0.3, 0.4], [0, 3]),
        ([0, 0.1, 0.2, 1e9, 1e9 + 0.1], [0, 0.1, 0.2, 0.3, 0.4], [0, 3]),
        ([0, 0.003, 0.006, 0.009, 0.012], [0, 0.05, 0.1, 0.15, 0.2], [0]),
        ([0, 0.1, np.nan, 0.3, 0.3], [0, 0.1, 0.2, 0.3, 0.4], [0]),
    ],
    ids=["pause", "clock jumps back", "clock is set", "converter's clock", "missing and repeated"],
)
def test_time_is_real_where_believable_and_nominal_elsewhere(stamps, time, firsts):
    timeline = make_timeline(np.array(stamps), np.arange(5), np.zeros(5, bool), 20)
    assert timeline.time == pytest.approx(time, abs=1e-6)
    assert timeline.first.nonzero()[0].tolist() == firsts


@given(st.lists(st.tuples(st.floats(-1e12, 1e12) | st.floats(0, 1) | st.just(np.nan), st.booleans()), min_size=1))
def test_time_always_moves_forward(frames):
    stamps, starts = map(np.array, zip(*frames, strict=True))
    timeline = make_timeline(stamps, np.arange(len(frames)), starts, 20)
    assert (np.diff(timeline.time) > 0).all()
    assert timeline.first[0]
    assert 0.5 <= timeline.rate_hz <= 130
