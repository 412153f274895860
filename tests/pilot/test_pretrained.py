"""The shipped pilot, as the car runs it: nothing here needs the [train] extra."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

from kiang import Observation, WorldInfo, load_pilot
from kiang.cli import main
from kiang.pilots import pilot_path
from kiang.prediction import predict, steering_correlation
from parts.recordings.reader import open_recording
from tests.drive_process import DriveProcess
from tests.fake_car import NEUTRAL
from tests.pilots import lane_picture

RNG = np.random.default_rng(0)
NO_TRACK = {
    "lens cap": lambda: RNG.normal(6, 2, (120, 160, 3)),
    "finger": lambda: RNG.normal([140, 30, 25], 3, (120, 160, 3)) * np.linspace(0.5, 1, 160)[:, None],
    "wall": lambda: RNG.normal([190, 185, 170], 3, (120, 160, 3)) * np.linspace(1, 0.8, 120)[:, None, None],
    "static": lambda: RNG.uniform(0, 255, (120, 160, 3)),
}


def commands_for(frames):
    pilot, commands = load_pilot("pretrained"), [np.zeros((1, 2), np.float32)]
    pilot.start(WorldInfo("test"))
    for number, frame in enumerate(frames):
        seen = Observation(np.array([number / 20]), np.array([number == 0]), frame.clip(0, 255).astype(np.uint8)[None])
        commands.append(pilot.step(seen, commands[-1]))
    return np.concatenate(commands[1:]), pilot.trouble


def test_it_is_small_and_learned_from_the_simulator_alone():
    pilot = load_pilot("pretrained")
    assert pilot_path("pretrained").stat().st_size < 5e6
    assert (pilot.made["world"], pilot.encoder.made["world"], pilot.encoder.made["recordings"]) == ("wild", "wild", [])


@pytest.mark.parametrize("bend", [-1, 1])
def test_it_steers_into_a_bend(bend):
    commands, trouble = commands_for([lane_picture(number, bend) for number in range(15)])
    assert trouble is None and commands[:, 1].min() > 0.2 and bend * commands[:, 0].mean() > 0.15


@pytest.mark.parametrize("view", NO_TRACK)
def test_it_cuts_the_throttle_within_half_a_second_of_losing_the_view(view):
    commands, trouble = commands_for([lane_picture(n) for n in range(20)] + [NO_TRACK[view]() for _ in range(30)])
    assert commands[:20, 1].min() > 0.2 and not commands[29:, 1].any() and "the pilot sees no" in trouble


def test_on_the_car_a_covered_lens_is_a_stop_that_latches_and_is_explained(fake_car):
    lit = [False] * 3 + [True] * 150 + [False] * 25 + [True] * 150  # a camera may also start dark
    fake_car.show(np.array([lane_picture(number) * shown for number, shown in enumerate(lit)]))
    with DriveProcess(fake_car, "--pilot", "pretrained", "--arm", "--seconds", 60, module="kiang") as drive:
        fake_car.wait_for(lambda: (fake_car.throttle or 0) > NEUTRAL)
        fake_car.wait_for(lambda: "Stopped: the pilot sees nothing" in drive.output, seconds=30)
        frames = len(fake_car.frames())
        fake_car.wait_for(lambda: len(fake_car.frames()) > frames + 50)
        assert fake_car.throttle == NEUTRAL


@pytest.mark.parametrize(("name", "least"), [("real_v2_black_mat", 0.4), ("real_v2_warehouse", 0.7)])
def test_it_steers_like_a_person_on_real_tracks(real_recording, name, least):
    recording = open_recording(real_recording(name))
    commands = predict(load_pilot("pretrained"), recording)
    assert steering_correlation(commands, recording) > least and (commands[:, 1] == 0).mean() < 0.05


def test_preview_films_the_lane_and_says_where_it_was_lost(tmp_path):
    import cv2

    for number in range(60):
        picture = np.zeros((120, 160, 3), np.uint8) if 20 <= number < 40 else lane_picture(number)
        cv2.imwrite(str(tmp_path / f"{number}.png"), picture[..., ::-1])
    output = CliRunner().invoke(main, ["preview", str(tmp_path), "--out", str(tmp_path / "lane.webm"), "--json"]).stdout
    result = json.loads(output.splitlines()[-1])
    assert result["doubtful_seconds"] == [[1.0, 1.95]] and result["lost"] == pytest.approx(1 / 3)
    blue, green, red = cv2.VideoCapture(result["video"]).read()[1][130:170, 100:130].mean(axis=(0, 1))
    assert green > max(red, blue) + 20
