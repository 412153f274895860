"""`kiang train clone` and `kiang train classifier`."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from kiang import Car, Observation, WorldInfo, assemble, load_pilot, open_recording, open_world, predict
from parts.recordings.writer import Moment, TubWriter
from tests.command import run_here
from tests.pilots import lane_picture
from tests.tubs import CAR, moment, picture, write_tub

FRAMES = 150
BENDS = np.sin(np.arange(FRAMES) / 5)
STEERING, THROTTLE = 0.7 * BENDS, 0.5 - 0.2 * np.abs(BENDS)
QUICK = ("--set", "viewpoints.most=1")


def record(folder, steering=STEERING, modes=("user",) * FRAMES, speed=None):
    """Wherever the pilot drives, it steers the wrong way."""
    with TubWriter(folder, CAR) as tub:
        for i, mode in enumerate(modes):
            person = (steering[i], THROTTLE[i]) if mode == "user" else (0, 0)
            pilot = (-steering[i], 0.9)
            applied = person if mode == "user" else pilot
            commands = map(float, (*person, *pilot, *applied))
            tub.write([Moment(lane_picture(i, BENDS[i]), i / 20, mode, *commands, speed=speed)])
    return folder


def kiang(*arguments, fails=False):
    result = run_here(*arguments)
    assert bool(result.exit_code) == fails, result.output
    return result


def train(kind, data, out, steps, *options):
    result = kiang("train", kind, "--data", data, "--out", out, "--steps", steps, *QUICK, *options, "--json")
    return json.loads(result.stdout)["validation"]


def command(pilot, world=CAR, speed=None):
    pilot.start(world)
    speeds = None if speed is None else np.array([speed])
    seen = Observation(np.zeros(1), np.ones(1, bool), lane_picture(0, 0.8)[None], speeds)
    return pilot.step(seen, np.zeros((1, 2), np.float32))[0]


@pytest.fixture(scope="module")
def tub(tmp_path_factory):
    return record(tmp_path_factory.mktemp("tub") / "tub")


@pytest.fixture(scope="module")
def clone(tub):
    train("clone", tub, path := tub.with_name("clone.pilot"), 200)
    return path


@pytest.fixture(scope="module")
def classifier(tmp_path_factory):
    """Of someone on a keyboard, at 1.5 m/s."""
    tub = record(tmp_path_factory.mktemp("taps") / "tub", 0.6 * np.sign(BENDS) * (np.abs(BENDS) > 0.6), speed=1.5)
    path = tub.with_name("classifier.pilot")
    return tub, path, kiang("train", "classifier", "--data", tub, "--out", path, "--steps", 80, *QUICK).stdout


@pytest.mark.parametrize("observe", ["latent", "pixels"])
def test_a_clone_steers_and_slows_as_its_driver_did(tub, clone, tmp_path, observe):
    if observe == "pixels":
        train("clone", tub, clone := tmp_path / "pixels.pilot", 120, "--observe", "pixels")
    pilot = load_pilot(clone)

    steering, throttle = predict(pilot, open_recording(tub)).T

    score = pilot.made["validation"]
    assert score["steering_rmse"] < 0.3 * score["constant_steering_rmse"]
    assert np.std(steering - STEERING) < 0.12 and np.corrcoef(throttle, THROTTLE)[0, 1] > 0.7
    assert THROTTLE.min() <= throttle.min() and throttle.max() <= THROTTLE.max()


def test_a_clone_keeps_its_cars_commands_when_that_car_is_measured(clone):
    measured = replace(CAR, car=Car(top_speed=1.5, steering_trim=0.2), measured={"top_speed", "steering_trim"})
    assert np.array_equal(command(load_pilot(clone), measured), command(load_pilot(clone)))


@pytest.mark.parametrize(("modes", "sign"), [(["local", "local_angle", "user"], 1), (["local"] * 3, -1)])
def test_it_copies_takeovers_and_a_pilot_only_if_nobody_drove(tmp_path, modes, sign):
    tub = record(tmp_path / "tub", modes=np.resize(np.repeat(modes, 8), FRAMES).tolist())
    train("clone", tub, tmp_path / "my.pilot", 100)
    assert sign * command(load_pilot(tmp_path / "my.pilot"))[0] > 0.3


def test_going_on_from_a_clone_keeps_what_it_knew_and_a_seed_repeats(tub, clone, tmp_path):
    for name in ("a", "b"):
        score = train("clone", tub, tmp_path / name, 4, "--from", clone, "--throttle", 0.2)
    assert score["steering_rmse"] < 0.15 and command(load_pilot(tmp_path / "a"))[1] == pytest.approx(0.2)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_track_that_the_encoder_doubts_does_not_stop_its_clone(tmp_path):
    with TubWriter(tmp_path / "tub", CAR) as tub:
        shading = np.linspace(0, 40, 160, dtype=np.uint8)[:, None]
        tub.write([moment(i)._replace(image=picture(i) // 2 + shading + 30 * (i % 2)) for i in range(40)])
    recording = open_recording(tmp_path / "tub")
    train("clone", recording.path, tmp_path / "my.pilot", 4)
    pilot = load_pilot(tmp_path / "my.pilot")
    assert np.mean(predict(load_pilot("pretrained"), recording)[:, 1] == 0) > 0.5
    assert predict(pilot, recording)[:, 1].all()


def test_the_classifiers_report_is_what_its_pilot_does_on_the_last_fifth(classifier):
    tub, path, said = classifier
    pilot, recording = load_pilot(path), open_recording(tub)
    chosen, driver = (np.sign(commands[120:, 0]) for commands in (predict(pilot, recording), recording.commands))
    confusion = np.array([[np.sum((driver == a) & (chosen == b)) for b in (-1, 0, 1)] for a in (-1, 0, 1)])

    score = pilot.made["validation"]

    assert score["confusion"] == confusion.tolist() and score["always_straight"] == np.mean(driver == 0)
    assert score["accuracy"] == np.mean(chosen == driver) > 0.8
    assert score["balanced_accuracy"] == pytest.approx(np.mean(confusion.diagonal() / confusion.sum(axis=1)))
    assert f"Accuracy {score['accuracy']:.1%}" in said and "driver straight" in said


def test_the_classifier_holds_the_recorded_speed_or_blind_the_recorded_throttle(classifier):
    pilot = load_pilot(classifier[1])
    slow, right, blind, fast = (command(pilot, speed=speed)[1] for speed in (1.0, 1.5, None, 2.0))
    assert slow > right == blind == pytest.approx(THROTTLE.mean(), abs=0.01) and right > fast


def test_only_the_classifier_of_a_driver_who_taps_sees_motion(classifier, tub, tmp_path):
    score = train("classifier", tub, smooth := tmp_path / "smooth.pilot", 2)
    assert score["threshold"] > 0 and load_pilot(smooth).shape.pixels.frames == 1
    assert load_pilot(classifier[1]).shape.pixels.frames == 2


def test_ddpg_goes_on_from_a_classifier(classifier, tmp_path):
    small = ["cars=4", "steps_per_round=32", "validations=1", "validation_episodes=1", "episode.max_seconds=1"]
    options = [word for setting in (*small, "ddpg.batch_size=16") for word in ("--set", setting)]
    out = tmp_path / "ddpg.pilot"
    kiang("train", "ddpg", "--world", "sim:oval", "--from", classifier[1], "--out", out, "--steps", 128, *options)
    steering, throttle = command(load_pilot(out), speed=1.5)
    assert steering > 0.2 and throttle == pytest.approx(THROTTLE.mean(), abs=0.01)


def test_a_clone_of_a_drive_in_the_simulator_laps_it(tmp_path):
    with open_world("sim:oval") as world:
        assemble(world, load_pilot("pretrained"), record=tmp_path / "tub").start(20)
    train("clone", tmp_path / "tub", out := tmp_path / "my.pilot", 300, "--set", "viewpoints.most=3")
    result = json.loads(kiang("eval", out, "--world", "sim:oval", "--episodes", 4, "--json").stdout)
    assert result["clean"] >= 3


def test_a_udacity_log_with_side_cameras_and_no_throttle_needs_a_speed(tmp_path):
    rows = ["center,left,right,steering"]
    for i in range(20):
        names = [f"{camera}_{i}.jpg" for camera in ("center", "left", "right")]
        for name, bend in zip(names, (0, 0.5, -0.5), strict=True):
            cv2.imwrite(str(tmp_path / name), lane_picture(i, bend))
        rows.append(",".join([*names, "0"]))
    (tmp_path / "driving_log.csv").write_text("\n".join(rows))
    out = tmp_path / "my.pilot"
    assert "--speed or --throttle" in kiang("train", "clone", "--data", tmp_path, "--out", out, fails=True).output

    score = train("clone", tmp_path, out, 100, "--speed", 2, "--set", "viewpoints.turn_deg=0")

    steering, throttle = command(load_pilot(out), WorldInfo("blind"))
    assert "throttle_rmse" not in score and steering > 0.1 and throttle > 0.3


def test_mistakes_get_one_message_and_write_nothing(tub, clone, tmp_path):
    for kind, data, options, message in [
        ("clone", tub / "images", [], "does not say how it was steered"),
        ("clone", write_tub(tmp_path / "short", 5), [], "too few to learn from"),
        ("clone", tub, ["--from", "pretrained"], "use --encoder pretrained"),
        ("clone", tub, ["--from", clone, "--observe", "pixels"], "fixes what it observes"),
        ("clone", tub, ["--observe", "pixels", "--encoder", clone], "has no encoder"),
        ("clone", tub, ["--set", "policy.history=4"], "pictures alone"),
        ("clone", tub, ["--speed", 1, "--throttle", 0.3], "not both"),
        ("classifier", tub, ["--from", clone], "must be a classifier"),
        ("classifier", tub, ["--set", "policy.actions.buckets=5"], "3 buckets"),
    ]:
        assert message in kiang("train", kind, "--data", data, "--out", tmp_path / "p", *options, fails=True).output
    assert [path.name for path in tmp_path.iterdir()] == ["short"]
