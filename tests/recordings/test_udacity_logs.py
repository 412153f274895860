import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parts.recordings.reader import open_recording
from parts.recordings.udacity import MPH, list_udacity_log
from tests.tubs import picture
from vehicle.errors import KiangError

VALUES = [("-0.15", "1", "0", "30.1902"), ("0", "0", "0.5", "29.05"), ("0.05", "0.25", "0", "7.915E-05")]
HEADER = "center,left,right,steering,throttle,brake,speed"


def name(camera, row):
    return f"{camera}_2021_03_09_14_05_07_{70 * row:03}.jpg"


def log_text(folder="/data/IMG/", separator=",", mark=".", quote="", values=VALUES):
    rows = [
        [*(folder + name(camera, i) for camera in ("center", "left", "right")), *(v.replace(".", mark) for v in row)]
        for i, row in enumerate(values)
    ]
    return "".join(separator.join(quote + cell + quote for cell in row) + "\n" for row in rows)


def throttle_first(text):
    rows = [line.split(",") for line in text.splitlines()]
    return "\n".join(",".join([row[4], *row[:4], *row[5:]]) for row in rows)


@pytest.fixture
def log(tmp_path):
    (tmp_path / "IMG").mkdir()
    for camera, row in [("center", 0), ("center", 1), ("center", 2), ("left", 1)]:
        cv2.imwrite(str(tmp_path / "IMG" / name(camera, row)), picture(row))
    return tmp_path / "driving_log.csv"


SPELLINGS = {
    "plain": log_text(),
    "windows": log_text("C:\\Müller, J\\My Runs\\IMG\\").replace("\n", "\r\n"),
    "comma space": log_text(separator=", "),
    "decimal commas with spaces": log_text(separator=", ", mark=","),
    "decimal commas": log_text(mark=","),
    "semicolons": log_text(separator=";", mark=","),
    "quoted": log_text(mark=",", quote='"'),
    "tabs": log_text(separator="\t"),
    "title and header": f"\ufeffLake, lap 1\n\n{HEADER.upper()}\n,,,\n{log_text('IMG/')}\n",
    "reordered columns": throttle_first(f"{HEADER}\n{log_text()}"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_log_gives_the_same_drive(log, spelling):
    log.write_bytes(SPELLINGS[spelling].encode())
    for path in (log, log.parent):
        recording = open_recording(path)
        assert (recording.names, recording.damaged) == ([name("center", row) for row in range(3)], 0)
        assert recording.commands.ravel() == pytest.approx([-0.15, 1, 0, -0.5, 0.05, 0.25])
        assert recording.speed / MPH == pytest.approx([30.1902, 29.05, 7.915e-5])
        assert recording.time == pytest.approx([0, 0.07, 0.14], abs=1e-5)
    assert recording.side_frame(1, "left").shape == (120, 160, 3)
    assert recording.side_frame(1, "right") is None
    assert recording.camera.height == 1.2


def test_an_ambiguous_row_follows_the_speed_and_is_reported(log):
    log.write_text(log_text(mark=",", values=[("0", "1", "0", "0.4567"), ("0", "1", "0", "0.5")]))
    recording = open_recording(log)
    assert recording.commands[1].tolist() == [0, 1]
    assert "ambiguous" in recording.notes[0]


def test_a_log_trimmed_to_the_steering_leaves_the_rest_unknown(log):
    log.write_text(f"center,steering\nIMG/{name('center', 0)},0.25\nTotal,0.25\n")
    recording = open_recording(log)
    assert (recording.commands[0, 0], recording.damaged) == (0.25, 0)
    assert np.isnan([recording.commands[0, 1], recording.speed[0]]).all()


def test_broken_rows_are_counted(log):
    good, cut, degrees = log_text().splitlines()
    log.write_text("\n".join([good, cut[:-12], cut[:20], degrees.replace("0.05", "12.5")]))
    recording = open_recording(log)
    assert (len(recording), recording.damaged) == (1, 3)


def test_a_table_of_something_else_is_refused(log):
    log.write_text("x,y\n1,2\n")
    with pytest.raises(KiangError, match="no row names an image"):
        open_recording(log)


@given(st.tuples(st.floats(-1, 1), st.floats(0, 1), st.floats(0, 1), st.floats(0, 31)), st.sampled_from(".,"))
def test_any_values_are_read_back(tmp_path_factory, values, mark):
    path = tmp_path_factory.getbasetemp() / "values.csv"
    path.write_text(log_text(separator=", ", mark=mark, values=[[f"{value:.7G}" for value in values]]))
    (entry,) = list_udacity_log(path).entries
    steering, throttle, brake, mph = values
    assert (*entry.command, entry.speed / MPH) == pytest.approx((steering, throttle - brake, mph), abs=1e-5)


@pytest.mark.parametrize(
    ("log_name", "rows", "first_mph"),
    [
        ("windows_non_ascii", 200, 9.94623e-06),
        ("macos_comma_space", 200, 0.9217874),
        ("relative_no_img_folder", 3, 9.036398e-06),
        ("header_relative", 3, 22.14829),
        ("decimal_comma", 2, 12.1822),
    ],
)
def test_real_logs(evidence, log_name, rows, first_mph):
    listing = list_udacity_log(evidence / "data/udacity/logs" / f"{log_name}.csv")
    assert (len(listing.entries), listing.unreadable, listing.notes) == (rows, 0, [])
    assert listing.entries[0].speed / MPH == pytest.approx(first_mph)
    assert all(entry.image.startswith("center_") for entry in listing.entries)
