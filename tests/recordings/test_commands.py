import json

import cv2
import numpy as np
import pytest

from kiang.prediction import predict, steering_correlation
from kiang.video import webm
from kiang.worlds import open_world
from parts.recordings.reader import open_recording
from parts.recordings.writer import TubWriter
from tests.command import run_here
from tests.pilots import blind_pilot_file
from tests.tubs import CAR, moment, number_in, picture, read_with_donkeycar, snapshot
from vehicle.errors import KiangError, WorldEnded
from vehicle.pilot import Pilot

USABLE = [0, 1, 3, 5, 6, 7, 8, 9]


def kiang(*arguments, succeeds=True):
    result = run_here(*arguments)
    assert (result.exit_code == 0) == succeeds, result.output
    return json.loads(result.stdout) if "--json" in arguments else result.output


def video_frames(path):
    video, frames = cv2.VideoCapture(str(path)), []
    while (frame := video.read()[1]) is not None:
        frames.append(frame[..., ::-1])
    return frames


@pytest.fixture
def tub(tmp_path):
    """Ten frames, with number 2 deleted, number 4 damaged, and a minute's pause before number 7."""
    folder = tmp_path / "tub"
    with TubWriter(folder, CAR) as writer:
        writer.write([moment(number, number / 20 + 60 * (number >= 7)) for number in range(10)])
        writer.delete([2])
    (folder / "images" / "4_cam_image_array_.jpg").write_bytes(b"")
    return folder


@pytest.fixture(scope="module")
def pilot_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("pilot") / "untrained.pilot"
    blind_pilot_file(path)
    return path


def test_check_counts_every_record(tub):
    result = kiang("tub", "check", tub, "--json")
    assert (result["usable"], result["deleted"], result["damaged"], result["pauses"]) == (8, 1, 1, 1)
    assert "kiang tub repair" in kiang("tub", "check", tub)


def test_a_deleted_range_can_be_restored(tub):
    assert "Deleted 2 records" in kiang("tub", "delete", tub, 1, 3)
    assert kiang("tub", "check", tub, "--json")["usable"] == 6
    assert "Restored 3 records" in kiang("tub", "restore", tub, 0, 9)
    assert kiang("tub", "check", tub, "--json")["usable"] == 9


def test_repair_makes_a_clean_copy_and_changes_nothing_else(tub):
    before = snapshot(tub)
    kiang("tub", "repair", tub)
    copy = tub.with_name("tub_repaired")
    assert [number_in(record["image"]) for record in read_with_donkeycar(copy)] == USABLE
    original, repaired = open_recording(tub), open_recording(copy)
    assert (repaired.damaged, repaired.deleted, repaired.camera) == (0, 0, CAR.camera)
    for field in ("time", "first", "commands", "applied"):
        assert getattr(repaired, field) == pytest.approx(getattr(original, field))
    for out in (copy, tub, tub / "inside"):
        assert "--out" in kiang("tub", "repair", tub, "--out", out, succeeds=False)
    assert snapshot(tub) == before


@pytest.mark.parametrize(("name", "usable"), [("real_v2_parquet", 2044), ("real_v1_blue_tape", 3000)])
def test_donkeycar_reads_all_of_a_repaired_real_tub(real_recording, tmp_path, name, usable):
    kiang("tub", "repair", real_recording(name), "--out", tmp_path / "copy")
    steering = [record["user/angle"] for record in read_with_donkeycar(tmp_path / "copy")]
    assert len(steering) == usable
    assert steering == pytest.approx(open_recording(real_recording(name)).commands[:, 0])


def test_a_replay_shows_each_frame_once_and_skips_pauses(tub):
    with open_world(f"replay:{tub}") as world:
        seen = []
        with pytest.raises(WorldEnded):
            while True:
                seen.append(world.observe())
                assert world.now() == seen[-1].time[0]
                world.act(np.zeros((1, 2)))
    assert (world.info.waits, world.info.camera) == (True, CAR.camera)
    assert [number_in(observation.frame[0]) for observation in seen] == USABLE
    assert [observation.time[0] for observation in seen] == pytest.approx(np.divide(USABLE, 20), abs=2e-3)
    assert [i for i, observation in enumerate(seen) if observation.first[0]] == [0, 5]


class Tally(Pilot):
    """Steers by the frame's number, and adds 0.1 to the throttle that it is told was applied."""

    def start(self, world):
        pass

    def decide(self, observation, percept, applied):
        return np.array([[np.sin(number_in(observation.frame[0]) / 7), applied[0, 1] + 0.1]])


def test_a_pilot_is_fed_its_own_outputs_and_starts_afresh_after_a_pause(tub):
    recording = open_recording(tub)
    commands = predict(Tally(), recording)
    assert commands[:, 1] == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.1, 0.2, 0.3])
    assert steering_correlation(commands, recording) == pytest.approx(1, abs=1e-4)
    assert steering_correlation(np.zeros_like(commands), recording) is None


def test_predictions_depend_on_neither_recorded_commands_nor_later_frames(tub, pilot_file):
    whole = kiang("predict", pilot_file, tub, "--json")
    assert whole["frames"] == [f"{number}_cam_image_array_.jpg" for number in USABLE]
    assert "Correlation with the person's steering" in kiang("predict", pilot_file, tub)

    catalog = tub / "catalog_0.catalog"
    full_right = {"user/angle": 1, "stick/angle": 1, "steering": 1}
    records = [json.loads(line) | full_right for line in catalog.read_text().splitlines()]
    catalog.write_text("\n".join(map(json.dumps, records[:9])))
    altered = kiang("predict", pilot_file, tub, "--json")
    assert (altered["steering"], altered["throttle"]) == (whole["steering"][:-1], whole["throttle"][:-1])


def has_colour(image, colour):
    return (np.abs(image.astype(int) - colour).max(axis=-1) < 25).sum() > 30


def test_movie_and_plot_overlay_a_pilot(tub, pilot_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for options in ([], ["--pilot", pilot_file]):
        kiang("tub", "movie", tub, *options)
        kiang("tub", "plot", tub, *options)
        frames = video_frames(tmp_path / "tub.webm")
        assert len(frames) == len(USABLE)
        assert has_colour(frames[0], (255, 140, 40)) == bool(options)
        assert has_colour(cv2.imread("tub.png")[..., ::-1], (224, 123, 35)) == bool(options)
    kiang("tub", "movie", tub, "--start", 0.25, "--seconds", 0.1)
    assert len(video_frames(tmp_path / "tub.webm")) == 2
    assert "nothing to show" in kiang("tub", "movie", tub, "--start", 9, succeeds=False)
    assert ".webm" in kiang("tub", "movie", tub, "--out", "a.mp4", succeeds=False)


def test_a_video_is_quiet_keeps_its_colours_and_survives_an_interrupted_rewrite(tmp_path, capfd):
    path = tmp_path / "video.webm"
    with webm(path, 12.82) as add_frame:
        add_frame(picture(0)[:119])
        add_frame(picture(1)[:50, :50])
    with pytest.raises(KeyboardInterrupt), webm(path, 20) as add_frame:
        add_frame(picture(2))
        raise KeyboardInterrupt
    with pytest.raises(KiangError, match="no frames"), webm(path, 20):
        pass
    first, _ = video_frames(path)
    assert first[60:].mean(axis=(0, 1)) == pytest.approx([200, 20, 20], abs=10)
    assert list(tmp_path.iterdir()) == [path]
    assert capfd.readouterr().err == ""
