"""docs/guides/data.md, with the independent simulator for a car and a scripted person at the sticks."""

import cv2
import numpy as np
import pytest

import kiang
from kiang import driving
from parts import channels
from tests.guides import Guide
from tests.rig import LaneKeeper
from vehicle.safety import Operator, Sticks


def add_person(drive, *_):
    """Moves the sticks as each frame is answered, so that a busy computer cannot make them stale."""
    safety, decide, gamepad, hands = (
        drive.controls.safety,
        drive.controls.safety.decide,
        Operator("pad"),
        LaneKeeper(1.3),
    )
    hands.start(drive.controls.world)

    def move_and_decide(pilot):
        safety.report(gamepad, Sticks(*hands.step(drive.channels[channels.OBSERVATION], None)[0].tolist()))
        return decide(pilot)

    safety.decide = move_and_decide


def test_the_data_guide(rig, tmp_path, monkeypatch):
    with Guide("data", tmp_path) as guide:

        def drive(seconds, *options):
            referee = rig("donkey", "wood_tape", "--lockstep", *options)
            guide.stand_ins["car"] = referee.world
            summary = guide.run("kiang drive", "--seconds", seconds, "--listen", "127.0.0.1:0", "--json")
            return summary["recorded"], referee.finish()

        with monkeypatch.context() as patch:
            patch.setattr(driving, "add_operators", add_person)
            (recorded, _), (examined, _) = drive(24), drive(10)

        report = guide.run("kiang tub check", "--json")
        assert (report["usable"], report["damaged"]) == (recorded, 0) and recorded > 300
        guide.run("kiang tub movie", "--seconds", 1)
        assert cv2.VideoCapture(str(tmp_path / "laps.webm")).get(cv2.CAP_PROP_FRAME_COUNT) == 20
        guide.run("kiang tub delete")
        laps = kiang.open_recording(tmp_path / "laps")
        assert len(laps) == recorded - 41 and laps.by_hand.all()

        guide.run("kiang train clone", "--steps", 300)
        guide.run("kiang train encoder", "--steps", 10, "--set", "sheets=1")
        guide.run("kiang train clone", "--steps", 300)
        plain, mine = (kiang.load_pilot(tmp_path / name) for name in ("plain.pilot", "mine.pilot"))
        assert (plain.encoder.made["recordings"], mine.encoder.made["recordings"]) == ([], ["laps"])

        for _ in (plain, mine):
            predicted = guide.run("kiang predict", "--json")
            assert len(predicted["steering"]) == examined and predicted["correlation"] > 0.6
        guide.run("kiang tub plot")
        assert cv2.imread(str(tmp_path / "exam.png")) is not None

        _, score = drive(10, "--blind")
    assert score["interventions"] == 0 and score["metres"] > 8
    more = kiang.open_recording(tmp_path / "more")
    assert not more.by_hand.any() and np.median(more.applied[:, 1]) == pytest.approx(laps.commands[-1, 1], abs=0.1)
