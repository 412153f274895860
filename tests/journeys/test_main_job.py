import json
import subprocess
import sys

import cv2
import pytest

import kiang
from kiang.evaluation import evaluate_pilot
from tests.command import run_process


def run(*arguments):
    return json.loads(run_process(*arguments, "--json").stdout.splitlines()[-1])


def test_the_demo_makes_a_pilot_that_laps_from_nothing(tmp_path):
    result = run("demo", "--out", tmp_path, "--effort", 0.3)
    video = cv2.VideoCapture(result["video"])
    assert result["lap_times"] and video.get(cv2.CAP_PROP_FRAME_COUNT) >= 20 * sum(result["lap_times"]) - 2
    assert kiang.load_pilot(tmp_path / "demo.pilot").encoder.made["steps"] == 540
    score = run("eval", tmp_path / "demo.pilot", "--world", "sim", "--episodes", 20)
    assert score["episodes"] == 20 and score["clean"] == len(score["lap_times"]) >= 14 and score["mean_speed"] > 2


@pytest.mark.parametrize(("world", "least"), [("sim", 28), ("wild", 21)])
def test_the_shipped_pilot_laps_unseen_loops(world, least):
    score = evaluate_pilot(kiang.load_pilot("pretrained"), world, episodes=30)
    assert score["clean"] >= least and score["mean_speed"] > 2


def test_the_shipped_pilot_laps_a_world_that_shares_no_code_with_ours(rig):
    referee = rig("donkey", "wood_tape", "--blind", "--lockstep", "--seconds", 20)
    subprocess.run(
        [sys.executable, "-m", "kiang", "drive", "--pilot", "pretrained", "--world", referee.world], timeout=120
    )
    score = referee.finish()
    assert score["clean_laps"] >= 2 and score["interventions"] == 0


def test_the_shipped_pilot_can_be_rebuilt_and_adapted_to_a_track(tmp_path):
    small = ["--set", "validation_episodes=4", "--set", "episode.max_seconds=1", "--set", "cars=16"]
    rebuilt = kiang.load_pilot(
        run("train", "pretrained", "--out", tmp_path / "p.pilot", "--effort", 0.0002, *small)["out"]
    )
    shipped = kiang.load_pilot("pretrained")
    assert (rebuilt.shape, rebuilt.encoder.shape) == (shipped.shape, shipped.encoder.shape)
    mine = run(
        "train",
        "sac",
        "--from",
        "pretrained",
        "--world",
        "sim:oval",
        "--out",
        tmp_path / "m.pilot",
        "--steps",
        500,
        *small,
    )
    assert kiang.load_pilot(mine["out"]).made["world"] == "wild:oval"
