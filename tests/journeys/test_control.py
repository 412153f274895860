"""docs/guides/control.md, for a car that has been measured."""

import cv2

import kiang
from tests.guides import Guide

PILOTS = {"my-pid", "my-mpc", "pretrained", "rays"}


def test_the_control_guide(tmp_path):
    (tmp_path / "car.toml").write_text("[dynamics]\ntop_speed = 3.0\nsteering_trim = 0.1\ncoasting = 3\n")
    with Guide("control", tmp_path) as guide:
        for kind in ("pid", "mpc"):
            tuned = guide.run(f"kiang calibrate {kind}", "--effort", 0.01, "--json")
            pilot = kiang.load_pilot(tmp_path / tuned["pilot"])
            assert (tuned["source"], pilot.kind, pilot.settings.lane) == ("camera", kind, "camera")
            assert pilot.made["tuned"]["car"]["coasting"] == 3 and tuned["after"]["clean"]

        rows = {row["name"]: row for row in guide.run("kiang eval", "--episodes", 3, "--json")["pilots"]}
        assert rows.pop("random")["clean"] == 0 and rows.keys() == PILOTS
        assert all(row["clean"] >= 2 for row in rows.values())
        assert cv2.imread(str(tmp_path / "laps.png")) is not None

        standings = guide.run("kiang race", "--laps", 1, "--json")["standings"]
    assert {standing["name"] for standing in standings} == PILOTS
    assert all(standing["laps"] == 1 for standing in standings)
