"""docs/guides/sim-to-real.md, on a scratch Pi whose fake hardware drives a simulated car."""

import json
import platform
import re
import subprocess
import urllib.request
from urllib.parse import urlsplit

import cv2
import pytest

from calibration.chessboard import Board
from calibration.lens import is_new
from calibration.sightings import HELD_VIEWS
from kiang import Camera, Car, load_pilot
from tests.chessboards import Photographer
from tests.deployment.helpers import succeed
from tests.fake_phone import FakePhone
from tests.garage_user import bean
from tests.guides import Guide
from tests.journeys.car_owner import ESC, SERVO, SETTINGS, STAND_INS, drive_until, new_pi
from tests.live_scene import Floor, live_scene
from tests.scratch_pi import DESTINATION
from tests.training import wait_until
from vehicle.config import load_config

CALIBRATION = (
    "[steering]\nleft = {}\ncentre = {}\nright = {}\n[throttle]\nneutral = {}\nforward = {}\narming_seconds = 0\n"
)
CAR, LENS = Car(wheelbase=0.19, steering_trim=0.15), {"height": 0.16, "pitch_deg": 23, "fov_deg": 110}
SHORT_WARM_UP = ("--set", "sac.critic_warm_up=10")
ON_THE_CAR = "ssh -t pi@car.local kiang"


class BoardHolder:
    """Holds the chessboard still until it has been counted, and lays it on the floor after the last view."""

    def __init__(self):
        self.said, self.on_floor, self._counted = str, False, 0
        camera, self._pictures, places = Photographer(**LENS, width=320), [], []
        while len(places) < HELD_VIEWS:
            corners = Board().find(picture := cv2.resize(camera.in_hand(), (640, 480)))
            if corners is not None and is_new(corners, places, 0.1):
                places.append(corners)
                self._pictures.append(picture)
        self._pictures.append(camera.on_floor())

    def __call__(self, periods):
        self.on_floor = self._counted == HELD_VIEWS  # the camera has had that picture
        self._counted = self.said().count("View ")
        return self._pictures[self._counted]


def measure(guide, pi, floor):
    guide.run("kiang calibrate camera --board")
    assert (guide.folder / "board.pdf").read_bytes().startswith(b"%PDF")
    with (
        live_scene(pi.car, holder := BoardHolder()),
        guide.start(f"{ON_THE_CAR} calibrate camera", stdin=subprocess.PIPE) as camera,
    ):
        holder.said = camera.said
        wait_until(lambda: holder.on_floor or camera.poll() is not None, 240)
        camera.communicate(b"\n", 240)
    assert camera.returncode == 0, guide.output

    with live_scene(pi.car, floor), guide.start(f"{ON_THE_CAR} calibrate dynamics", "--seconds", 20) as dynamics:
        link = wait_until(lambda: re.search(r"Phone page: (\S+)\s.*Ready", dynamics.said(), re.DOTALL))[1]
        drive_until(link, lambda: dynamics.poll() is not None)
        assert dynamics.wait(240) == 0, dynamics.said()
    return link


def draw(garage, name):
    """What the page asks of the server."""
    address = wait_until(lambda: re.search(r"(http://\S+)\s", garage.said()))[1]

    def ask(path, form):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return json.load(opener.open(f"{address}api/track/{path}", json.dumps(form).encode(), 240))

    stroke = [[5 * x, 4 * y] for x, y in (bean(number / 60) for number in range(60))]
    ask("save", ask("draw", {"points": stroke, "width": 0.9}) | {"name": name})


def pilot_on_the_phone(deployed):
    with FakePhone(deployed["links"][0]) as phone:
        assert not phone.status["armed"]
        return phone.status["pilot"]


def test_a_measured_car_learns_in_the_simulator_and_then_on_the_floor(tmp_path):
    (laptop := tmp_path / "work").mkdir()
    (tmp_path / "calibrated.toml").write_text(SETTINGS + CALIBRATION.format(*SERVO, *ESC))
    with new_pi(tmp_path, platform.machine()) as pi, Guide("sim-to-real", laptop, STAND_INS) as guide:
        bookmark = succeed("deploy", DESTINATION, "--config", tmp_path / "calibrated.toml")["links"][0]
        floor = Floor(pi.car, SERVO, ESC, car=CAR, camera=Camera(**LENS))
        assert urlsplit(measure(guide, pi, floor)).path == urlsplit(bookmark).path
        guide.run("kiang pull")
        measured = load_config(laptop / "car.toml")
        assert measured.lens.model_dump(include=set(LENS)) == pytest.approx(LENS, rel=0.06)
        assert measured.dynamics.wheelbase == CAR.wheelbase
        assert measured.dynamics.steering_trim == pytest.approx(CAR.steering_trim, abs=0.08)
        assert cv2.imread(str(laptop / "car-dynamics.png")) is not None

        with guide.start("kiang garage", "--port", 0) as garage:
            draw(garage, "hall")
        guide.run(
            "kiang train sac --from pretrained", "--steps", 2048, *SHORT_WARM_UP, "--set", "validation_episodes=4"
        )
        clean = dict(re.findall(r"\| (\w+) +\| (\d) of 4", guide.run("kiang eval", "--episodes", 4)))
        assert int(clean["hall"]) > int(clean["random"]) < int(clean["pretrained"])
        assert pilot_on_the_phone(deployed := guide.run("kiang deploy", "--json")) == "hall"

        port = re.findall(r"teach this car, on port (\d+)", (pi.folder / "journal").read_text())[-1]
        guide.stand_ins["link://car.local"] = f"link://127.0.0.1:{port}"
        with guide.start("kiang train sac --world link://car.local", "--steps", 40, *SHORT_WARM_UP) as learner:
            wait_until(lambda: "Ready" in learner.said() or learner.poll() is not None, 240)
            with live_scene(pi.car, floor):
                assert drive_until(deployed["links"][0], lambda: learner.poll() is not None)["pilot"] == "learner"
        assert learner.returncode == 0, guide.output
        assert pilot_on_the_phone(guide.run("kiang deploy", "--json")) == "mine"
    hall, mine = (load_pilot(laptop / f"{name}.pilot") for name in ("hall", "mine"))
    assert (
        mine.made["steps"] == 40 and len({pilot.actor.model for pilot in (load_pilot("pretrained"), hall, mine)}) == 3
    )
