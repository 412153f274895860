"""Each page in Chromium, used as a person would."""

import json
import re
import shlex
import shutil

import numpy as np
import psutil

import kiang
from kiang.pilots import pilot_path
from sim_bridge.tracks.catalogue import find_track
from tests.garage_user import PHONE, bean, board_points, drag, draw_and_train
from tests.tflite_models import write_model
from tests.tubs import read_with_donkeycar, write_tub

MARKUP = "<img src=x>"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def shows(page, selector, text=""):
    return page.locator(selector, has_text=text).first.wait_for() is None


def complains(page, field, text):
    return shows(page, f'[data-field="{field}"] > .problem', text)


def enter(page, selector, text):
    page.locator(selector).fill(text)
    page.locator(selector).blur()


def middle(locator):
    box = locator.bounding_box()
    return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])


def test_a_new_user_draws_a_track_trains_a_ray_dqn_and_watches_a_clean_lap(visit, garage):
    page = visit()
    draw_and_train(page, "bean")
    assert shows(page, "#practice-about", re.compile("The policy after|best policy"))
    assert shows(page, "#run-detail", "steps in")
    page.close()

    garage.wait_for_training()
    page = visit("train")
    assert shows(page, "#run-state", "finished") and shows(page, "#curves output", "m/s")
    assert shows(page, "#practice-laps .badge") and page.locator("#practice-laps .good").count() == 1
    assert page.locator("#practice-map .rays").get_attribute("d").count("M") == 5
    made = kiang.load_pilot(garage.folder / "pilots/dqn-rays.pilot").made
    assert (made["learner"], made["world"]) == ("dqn", "sim:bean")
    press(page, "Race it")
    assert shows(page, "#command", "kiang race pilots/dqn-rays.pilot --world sim:bean")


def test_a_run_is_set_up_stopped_and_resumed_and_says_why_it_dies(visit, garage):
    page = visit("train")
    enter(page, "[name=discount]", "1.5")
    assert complains(page, "discount", "less than 1")
    enter(page, "[name=discount]", "0.8")
    enter(page, "[name=layers]", "32 16")
    enter(page, "[name=length]", "90,000,000")
    assert shows(page, "#command", "--set dqn.gamma=0.8 --set policy.hidden=32,16 --steps 90000000")
    command = shlex.split(page.locator("#command").inner_text())

    (garage.folder / "car.toml").write_text("[car\n")
    press(page, "Start training")
    assert shows(page, "#run-state", "failed") and shows(page, "#run-why", "car.toml")
    (garage.folder / "car.toml").unlink()
    press(page, "Resume")
    press(page, "Stop")
    assert shows(page, "#run-state", "stopped")
    press(page, "Resume")
    assert shows(page, "#run-state", "training")
    [trainee] = psutil.Process(garage.process.pid).children()
    assert trainee.cmdline()[4:] == command[1:]  # the same command, which resumes
    trainee.kill()
    assert shows(page, "#run-why", "killed by SIGKILL")
    enter(page, "[name=name]", "dqn-rays")
    press(page, "Start training")
    assert complains(page, "name", "already")


def test_a_track_is_drawn_with_a_finger_resized_and_saved(visit, garage):
    page = visit(viewport=PHONE, is_mobile=True, has_touch=True)
    assert shows(page, "#editor .ghost")
    screen = page.context.new_cdp_session(page)
    for i, (x, y) in enumerate(board_points(page, bean, 30)):
        touch = {"type": "touchMove" if i else "touchStart", "touchPoints": [{"x": x, "y": y}]}
        screen.send("Input.dispatchTouchEvent", touch)
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    assert shows(page, "#ideal", "ideal lap") and shows(page, ".racing-line path")

    enter(page, "#width", "0.01")
    assert complains(page, "width", "0.2 to 50 m")
    enter(page, "#length", "8")
    assert shows(page, "#faults", "Too tight") and shows(page, ".fault.tight")
    enter(page, "#length", "50")
    assert shows(page, "#faults", "every corner")
    enter(page, "#track-name", MARKUP)
    press(page, "Save")
    assert complains(page, "name", "letters")
    enter(page, "#track-name", "Große Runde")
    press(page, "Save")
    assert shows(page, "#command", "--world 'sim:Große Runde'")
    track = find_track(str(garage.folder / "tracks/Große Runde.csv"))
    assert track.closed and abs(track.length - 50) < 0.1 and np.allclose(track.half_width, 0.45)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_a_track_file_is_edited_by_its_points_and_left_alone_if_unchanged(visit, garage):
    def upload(text):
        page.locator("#track-file").set_input_files({"name": "hall.csv", "mimeType": "text/csv", "buffer": text})

    text = b"# measured by hand\nx,y,width\n0,0,1\n4,-1,1\n8,0,1\n8,5,1\n4,6,1\n0,5,1\n0,0,1\n"
    (file := garage.folder / "tracks/yard.csv").parent.mkdir()
    file.write_bytes(text)
    page = visit()
    assert shows(page, "#editor .ghost")
    upload(b"just some words\n")
    assert complains(page, "file", "that file")
    upload(text)
    assert shows(page, "#faults", "every corner") and page.locator("#track-name").input_value() == "hall"

    handles = page.locator(".handle")
    bottom, top = middle(handles.nth(1)), middle(handles.nth(4))
    drag(page, [bottom, (bottom + top) / 2, top - [0, 40]])
    assert shows(page, "#faults", "crosses itself") and shows(page, ".fault.crossing")
    press(page, "Undo")
    assert shows(page, "#faults", "every corner")
    page.mouse.click(*(middle(handles.nth(3)) + middle(handles.nth(4))) / 2)
    assert handles.count() == 7 and "chosen" in handles.nth(4).get_attribute("class")
    press(page, "Remove point")
    assert handles.count() == 6

    page.locator("#shelf .own").click()
    assert shows(page, "#command", "sim:yard")
    press(page, "Save")
    assert shows(page, "#saved", "sim:yard") and file.read_bytes() == text
    press(page, "Reverse")
    press(page, "Save")
    assert shows(page, "#saved", "sim:yard") and file.read_bytes() != text


def test_a_person_races_pilots_through_traffic_and_records_it(visit, garage):
    page = visit(f"race?track=oval&pilots={json.dumps(['pretrained', 'mpc'])}")
    assert shows(page, "#sees", "What the encoder sees") and shows(page, "#camera canvas")
    page.locator("#standings tr", has_text="mpc").dispatch_event("pointerdown")
    assert shows(page, "#followed", "mpc") and page.locator("#race-map .plan").get_attribute("d")

    enter(page, "#traffic", "50")
    assert complains(page, "track", "too short")
    enter(page, "#traffic", "2")
    page.get_by_label("Drive a car myself").check()
    page.get_by_label("Record my driving").check()
    assert shows(page, "#banner", "Open the throttle") and page.locator("#race-map .car").count() == 5
    page.keyboard.down("ArrowUp")
    page.keyboard.down("ArrowLeft")
    assert shows(page, "#recorded", re.compile(r"\d\d frames"))
    for key in ("ArrowUp", "ArrowLeft"):
        page.keyboard.up(key)
    page.evaluate("navigator.getGamepads = () => [{ mapping: 'standard', axes: [1, 0, 0, -1] }]")
    page.locator('#steering[style="--value: 1;"]').wait_for()

    page.get_by_role("link", name="Recordings").click()
    assert shows(page, "#recording-about", "tub v2")
    recording = kiang.open_recording(next((garage.folder / "recordings").iterdir()))
    assert recording.by_hand.all() and recording.speed.max() > 0.5
    assert recording.commands[:, 0].min() < -0.5 and recording.commands[:, 1].max() == 0.5


def test_a_tub_is_scrubbed_and_a_range_deleted_and_restored(visit, garage):
    tub = write_tub(garage.folder / MARKUP, 120)
    page = visit("recordings")
    assert shows(page, "#strange img") and shows(page, "#command", f"kiang predict pretrained '{MARKUP}'")
    page.locator("#scrubber").fill("11")
    assert shows(page, "#position", "record 11") and shows(page, "#recorded-steering", "1.00")
    expected = kiang.predict(kiang.load_pilot("pretrained"), kiang.open_recording(tub))[11, 0]
    assert abs(float(page.locator("#predicted-steering").inner_text()) - expected) < 0.01

    box = page.locator("#timeline .u-over").bounding_box()
    drag(page, [(box["x"] + box["width"] * frame / 119, box["y"] + 20) for frame in (10, 20, 29)])
    press(page, "Delete")
    assert shows(page, "#position", "deleted") and shows(page, "#command", "10 29")
    assert len(read_with_donkeycar(tub)) == 100
    enter(page, "#first", "20")
    press(page, "Restore")
    assert shows(page, "#deleted", "10\N{EN DASH}19") and len(kiang.open_recording(tub)) == 110
    enter(page, "#first", "500")
    press(page, "Delete")
    assert complains(page, "last", "no records")
    assert not page.locator("img[src=x]").count()


def test_a_frame_that_vanishes_during_a_prediction_is_named(visit, garage):
    tub = write_tub(garage.folder / "tub", 30)
    page = visit("recordings")
    assert shows(page, "#strange img")
    last = kiang.open_recording(tub).names[-1]
    (tub / "images" / last).unlink()
    page.locator("#predictor").select_option("pid")
    assert complains(page, "pilot", last) and not page.locator("#predicting").inner_text()


def test_pilots_are_scored_compared_and_downloaded(visit, garage):
    (garage.folder / "broken.pilot").write_text("not a zip")
    write_model(garage.folder / "models/donkey.tflite")
    file = shutil.copy(pilot_path("pid"), garage.folder / f"{MARKUP}.pilot")
    page = visit("recordings")
    page.route(re.compile(r"score\?name=\w+&"), lambda route: None)  # the shipped pilots would only add to the wait
    page.get_by_role("link", name="Pilots").click()
    row = page.locator(".pilot", has_text=MARKUP)
    assert shows(page, ".pilot small", "SAC on the camera's latent") and shows(page, ".pilot .problem", "damaged")
    assert shows(row, ".clean", "of 20") and shows(row, ".lap", " s") and shows(row, ".step", " ms")
    assert shows(page.locator(".pilot", has_text="Donkeycar model"), ".clean", "0 of 20")

    for name in (MARKUP, "donkey", "pretrained"):
        page.get_by_label(f"Compare {name}").check()
    assert shows(page, "#compared", MARKUP) and shows(page, "#differences tr", "sac.learning_rate")
    row.get_by_role("button", name="Copy deploy command").click()
    assert shows(row, "button", "Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"kiang deploy USER@HOST --pilot '{MARKUP}.pilot'"
    with page.expect_download() as download:
        row.get_by_role("link", name="Download").click()
    assert download.value.path().read_bytes() == file.read_bytes()
    press(page, "Race the ticked pilots")
    assert (
        shows(page, "#standings", "donkey.tflite")
        and shows(page, "#standings", MARKUP)
        and not page.locator("img[src=x]").count()
    )
