import errno
import os
import shutil
import stat
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.recorder_kill import kill_while_recording
from parts.recordings.reader import open_recording, read_recording
from parts.recordings.recorder import Recorder
from parts.recordings.writer import Moment, TubWriter
from tests.tubs import CAR, SIMULATOR, drive, moment, number_in, picture, read_with_donkeycar, snapshot, write_tub
from vehicle.errors import KiangError
from vehicle.world import Observation, WorldInfo


def numbers(folder):
    """The frames in a tub, on which Kiang and Donkeycar must agree."""
    ours = [number_in(frame) for frame in read_recording(folder).frames()]
    assert ours == [number_in(record["image"]) for record in read_with_donkeycar(folder)]
    return ours


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "tub"


def test_donkeycar_and_kiang_read_back_what_was_driven(folder):
    recorder = Recorder(folder, CAR)
    recorder.run(picture(0), 100.0, "local_angle", np.float32(-0.25), 0.5, 0.75, 0.125, 0.75, 0.3, True)
    recorder.run(picture(1), 100.05, "user", None, float("nan"), None, None, 0.0, 0.0, True)
    drive(recorder, [2], recording=False)
    recorder.shutdown()

    first, second = read_with_donkeycar(folder)
    channels = ["user/mode", "stick/angle", "stick/throttle", "pilot/angle", "pilot/throttle", "steering", "throttle"]
    assert [first[name] for name in channels] == ["local_angle", -0.25, 0.5, 0.75, 0.125, 0.75, 0.3]
    assert (first["cam/time"], second["user/angle"], second["user/throttle"]) == (100.0, 0, 0)
    assert first["image"][60:, :, 0].mean() > 190 > 30 > first["image"][60:, :, 2].mean()
    recording = open_recording(folder)
    assert (recorder.count, recorder.problem) == (2, None)
    assert (recording.camera, recording.sensor_crop, recording.rate_hz) == (CAR.camera, "full", 20)
    assert recording.by_hand.tolist() == [False, True]
    assert recording.applied[0] == pytest.approx([0.75, 0.3])
    assert recording.time == pytest.approx([0, 0.05], abs=2e-3)


def test_donkeycar_trains_on_whoever_drove_and_kiang_still_reads_the_person(folder):
    person, pilot = (-0.125, 0.25), (0.75, 0.875)
    applied = {"user": person, "local_angle": (0.75, 0.25), "local": (0.75, 0.5)}
    with TubWriter(folder, CAR) as tub:
        tub.write([Moment(picture(0), 0.0, mode, *person, *pilot, *command) for mode, command in applied.items()])
    trained_on = [(record["user/angle"], record["user/throttle"]) for record in read_with_donkeycar(folder)]
    assert trained_on == list(applied.values())
    assert open_recording(folder).commands.tolist() == [list(person)] * 3


def test_a_fast_simulator_loses_nothing_and_keeps_its_own_clock(folder):
    recorder = Recorder(folder, SIMULATOR)
    drive(recorder, range(1100))
    recorder.shutdown()
    assert numbers(folder) == list(range(1100))
    assert open_recording(folder).time[-1] == pytest.approx(1099 / 20, abs=2e-3)


def test_a_reused_frame_buffer_is_copied(folder):
    recorder, buffer = Recorder(folder, CAR), picture(0)
    for number in range(3):
        buffer[:] = picture(number)
        recorder.run(buffer, *moment(number)[1:9], True)
    recorder.shutdown()
    assert numbers(folder) == [0, 1, 2]


def test_speed_and_a_reset_between_recorded_frames_are_kept(folder):
    recorder = Recorder(folder, SIMULATOR)
    for number in range(5):
        seen = Observation(np.array([number / 20]), np.array([number == 2]), speed=np.array([1.5]))
        recorder.run(*moment(number)[:9], number != 2, seen)
    recorder.shutdown()
    recording = open_recording(folder)
    assert recording.first.tolist() == [True, False, True, False]
    assert recording.speed.tolist() == [1.5] * 4


def test_erasing_takes_the_last_recorded_seconds_of_this_drive_only(folder):
    write_tub(folder, 5)
    recorder = Recorder(folder, CAR)
    drive(recorder, [*range(100, 130), *range(500, 510)])
    assert recorder.erase_last(1.0) == 20
    assert recorder.erase_last(0.5) == 10
    drive(recorder, [600])
    assert recorder.count == 11
    wait_until(lambda: read_recording(folder).indexes.tolist() == [*range(15), 45])
    assert recorder.erase_last(60) == 11
    recorder.shutdown()
    assert numbers(folder) == list(range(5))


def test_a_second_drive_is_appended_after_a_torn_line(folder):
    write_tub(folder, 4)
    with (folder / "catalog_0.catalog").open("ab") as catalog:
        catalog.write(b'{"_index": 4, "_sess\0\0\0')
    with TubWriter(folder, CAR) as tub:
        tub.write([moment(number) for number in (10, 11, 12)])
        tub.delete([5])
    recording = open_recording(folder)
    assert numbers(folder) == [0, 1, 2, 3, 10, 12]
    assert (recording.damaged, recording.first.nonzero()[0].tolist()) == (0, [0, 4])


def test_a_drive_that_records_nothing_leaves_a_tub_that_opens(folder):
    folder.mkdir()
    Recorder(folder, CAR).shutdown()
    assert numbers(folder) == []
    assert numbers(write_tub(folder, 2)) == [0, 1]


@pytest.mark.parametrize("kind", ["photos", "foreign tub", "other camera", "cut manifest"])
def test_what_cannot_be_appended_to_is_left_untouched(folder, kind):
    if kind == "photos":
        folder.mkdir()
        (folder / "holiday.jpg").write_bytes(b"precious")
    else:
        manifest = write_tub(folder, 2, WorldInfo("other") if kind == "other camera" else CAR) / "manifest.json"
        text = manifest.read_text()
        manifest.write_text({"foreign tub": text.replace("kiang", "x"), "cut manifest": text[:-20]}.get(kind, text))
    before = snapshot(folder)
    with pytest.raises(KiangError, match="record into a new folder"):
        Recorder(folder, CAR)
    assert snapshot(folder) == before


def test_two_drives_cannot_share_a_tub(folder):
    with TubWriter(folder, CAR), pytest.raises(KiangError, match="another drive"):
        TubWriter(folder, CAR)


@pytest.mark.parametrize("world", [CAR, SIMULATOR])
@pytest.mark.parametrize("warning", ["little free space", "a failed write"])
def test_a_full_disk_stops_the_recording_and_not_the_car(folder, monkeypatch, world, warning):
    def no_space(descriptor):
        if stat.S_ISREG(os.fstat(descriptor).st_mode):
            raise OSError(errno.ENOSPC, "the disk is full")

    recorder = Recorder(folder, world)
    drive(recorder, range(5))
    wait_until(lambda: 'current_index": 5' in (folder / "manifest.json").read_text())
    if warning == "a failed write":
        monkeypatch.setattr(os, "fsync", no_space)
    else:
        monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
    drive(recorder, range(5, 400))
    recorder.shutdown()
    assert "recording has stopped" in recorder.problem
    assert "full" in recorder.problem
    assert (recorder.count, recorder.dropped) == (5, 395)
    assert numbers(folder) == list(range(5))


def test_a_stalled_disk_pauses_the_recording_without_blocking_the_loop(folder, monkeypatch):
    now, disk_answers, fsync = 0.0, threading.Event(), os.fsync
    recorder = Recorder(folder, CAR, clock=lambda: now)
    monkeypatch.setattr(os, "fsync", lambda descriptor: disk_answers.wait(60) and fsync(descriptor))
    for number in range(200):
        now = number / 20
        drive(recorder, [number])
    assert "catches up" in recorder.problem
    assert (recorder.count, recorder.dropped) == (41, 159)

    disk_answers.set()
    wait_until(lambda: recorder.problem is None)
    drive(recorder, [200])
    recorder.shutdown()
    assert numbers(folder) == [*range(41), 200]


class VolatileDisk:
    """Knows what would survive a power cut: a file's bytes and a folder's names as they were when last synced."""

    def __init__(self, root, monkeypatch):
        self.root, self.contents, self.names, self.moments = root, {}, {}, []
        self._lock, self._pinned = threading.Lock(), []
        monkeypatch.setattr(os, "fsync", self._sync)

    def _sync(self, descriptor):
        with self._lock:
            about = os.fstat(descriptor)
            self._pinned.append(os.dup(descriptor))  # so that the inode's number is not used again
            if stat.S_ISDIR(about.st_mode):
                self.names[about.st_ino] = {e.name: (e.inode(), e.is_dir()) for e in os.scandir(descriptor)}
            else:
                self.contents[about.st_ino] = Path(f"/proc/self/fd/{descriptor}").read_bytes()
            self.moments.append((dict(self.contents), dict(self.names)))

    def reboot(self, moment, target, inode=None):
        contents, names = self.moments[moment]
        target.mkdir()
        for name, (child, is_folder) in names.get(inode or self.root.stat().st_ino, {}).items():
            if is_folder:
                self.reboot(moment, target / name, child)
            else:
                (target / name).write_bytes(contents.get(child, b""))
        return target

    def close(self):
        for descriptor in self._pinned:
            os.close(descriptor)


@pytest.fixture
def disk(tmp_path, monkeypatch):
    if not Path("/proc/self/fd").exists():
        pytest.skip("the simulated power cut needs Linux")
    (tmp_path / "card").mkdir()
    disk = VolatileDisk(tmp_path / "card", monkeypatch)
    yield disk
    disk.close()


def test_a_power_cut_at_any_point_keeps_every_finished_batch(disk, tmp_path):
    folder, promised = disk.root / "drives" / "tub", {}
    TubWriter(folder, CAR).close()
    promised[len(disk.moments) - 1] = 0
    manifest = folder / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"max_len": 1000', '"max_len": 4'))  # to cross into new catalogs
    with TubWriter(folder, CAR) as tub:
        for start in (0, 3, 6):
            tub.write([moment(number) for number in range(start, start + 3)])
            promised[len(disk.moments) - 1] = start + 3

    for cut in range(min(promised), max(promised) + 1):
        survivor = disk.reboot(cut, tmp_path / f"after_{cut}") / "drives" / "tub"
        kept = numbers(survivor)
        assert kept == list(range(len(kept)))
        assert len(kept) >= max(frames for synced, frames in promised.items() if synced <= cut)
        assert read_recording(survivor).damaged == 0
        if cut % 5 == 0:
            assert numbers(write_tub(survivor, 2)) == [*kept, 0, 1]


def test_frames_reach_the_disk_without_a_shutdown(disk, tmp_path):
    recorder = Recorder(disk.root / "tub", CAR)
    drive(recorder, range(3))
    reboots = (disk.reboot(-1, tmp_path / f"after_{attempt}") / "tub" for attempt in range(10**6))
    wait_until(lambda: len(read_recording(next(reboots))) == 3)
    assert numbers(next(reboots)) == [0, 1, 2]
    recorder.shutdown()


def test_a_killed_recorder_leaves_a_tub_that_opens_and_can_be_continued(folder):
    for after in (0.0, 0.31, 1.5):
        kill_while_recording(folder, after)
    assert len(numbers(folder)) > 0


def test_a_moment_needs_only_a_picture_and_a_time(folder):
    with TubWriter(folder, CAR) as tub:
        tub.write([Moment(picture(7), 0.0)])
    assert numbers(folder) == [7]


def test_a_world_without_pictures_is_not_recorded_in_silence(folder):
    recorder = Recorder(folder, CAR)
    recorder.run(None, 0.0, "user", 0.0, 0.5, None, None, 0.0, 0.5, True)
    recorder.shutdown()
    assert "no pictures" in recorder.problem
