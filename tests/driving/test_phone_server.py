import json
import socket
import urllib.error
import urllib.request

import aiohttp
import cv2
import ifaddr
import numpy as np
import pytest

import kiang
from kiang.agent_view import add_agent_view
from kiang.drive_console import DriveConsole
from kiang.drive_operators import add_phone_page
from parts import channels
from parts.operators import phone as phone_module
from parts.operators.phone import PhonePage
from parts.stop_log import StopLog
from tests.drive_process import SteadyPilot, get_going
from tests.fake_car import NEUTRAL
from tests.fake_phone import FakePhone
from vehicle.safety import Stop


@pytest.fixture
def served(bench):
    car = bench(SteadyPilot())
    page = PhonePage(car.controls, "127.0.0.1", 0)
    car.link = page.links[0]
    return car.start(page, inputs=[channels.IMAGE])


def fetch(url, **headers):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers)) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def test_only_the_printed_link_opens_the_page_and_not_from_another_site(served):
    root = served.link.rsplit("/", 2)[0]
    assert fetch(served.link) == fetch(served.link[:-1]) == fetch(served.link + "phone.js") == 200
    assert {fetch(root + path) for path in ("/", "/phone.js", "/link", "/guess/", "/guess/link", "/%C3%A9/")} == {403}
    assert fetch(served.link + "phone.py") == 404
    for link, origin in [(f"{root}/guess/", root), (served.link, "http://other-site.test"), (served.link, "null")]:
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            FakePhone(link, origin=origin)


def test_video_has_the_cameras_colours_and_waits_for_a_slow_viewer(served, fake_car):
    with FakePhone(served.link) as phone:
        fake_car.wait_for(lambda: phone.pictures > 3)
        picture = cv2.imdecode(np.frombuffer(phone.picture[1:], np.uint8), cv2.IMREAD_COLOR)[..., ::-1]
        assert np.abs(picture.astype(int) - served.drive.channels[channels.IMAGE]).mean() < 3
        phone.watching = False
        before = phone.pictures
        served.wait_frames(10)
        assert phone.pictures <= before + 3


def test_a_spectator_may_leave_or_stop_the_car_and_a_silent_driver_stops_it(served, fake_car):
    with FakePhone(served.link) as driver:
        with FakePhone(served.link) as spectator:
            get_going(fake_car, lambda: driver.send("arm"))
            spectator.send("stop", age=60)
            served.wait_to_say("emergency stop from the phone")
            fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
            get_going(fake_car, lambda: driver.send("arm"))
        served.wait_frames(3)
        assert not any("connection was lost" in message for message in served.said)
        driver.silent = True
        served.wait_to_say("the phone went silent")
        driver.silent = False
        served.wait_frames(5)
        assert fake_car.throttle == NEUTRAL


def test_late_messages_do_nothing(served):
    with FakePhone(served.link) as phone:
        phone.send("cap", age=1, steps=1)
        phone.send("arm", age=1)
        served.wait_to_say("too slow")
    assert not served.safety.armed and served.safety.throttle_cap == 0.3


def test_nonsense_ends_that_link_and_nothing_else(served, fake_car):
    for nonsense in ("{", "[]", '{"do": "sticks", "throttle": NaN}', '{"do": "cap", "steps": 20}', "x" * 5000):
        with FakePhone(served.link) as phone:
            get_going(fake_car, lambda: phone.send("arm"))
            phone.send_text(nonsense)
            fake_car.wait_for(lambda: not phone.connected and fake_car.throttle == NEUTRAL)
    assert served.error is None


def test_the_pilot_changes_only_while_disarmed_and_a_wrong_crop_is_reported_before_arming(served, fake_car):
    cropped = SteadyPilot(1.0, view=kiang.View(sensor_crop="centre"))
    broken = fake_car.folder / "broken.pilot"
    broken.write_text("not a pilot")
    served.controls.pilot_choices = {"cropped": lambda: cropped, "broken": lambda: kiang.load_pilot(broken)}
    with FakePhone(served.link) as phone:
        get_going(fake_car, lambda: phone.send("arm"))
        phone.send("pilot", name="cropped")
        served.wait_to_say("Stop the car before")
        phone.send("stop")
        phone.send("pilot", name="broken")
        served.wait_to_say("broken.pilot")
        phone.send("pilot", name="cropped")
        fake_car.wait_for(lambda: phone.status["warnings"])
        assert "sensor's centre view" in phone.status["warnings"][0] and not phone.status["armed"]
        fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
        get_going(fake_car, lambda: phone.send("arm"))
        fake_car.wait_for(lambda: fake_car.steering == 290)


def test_a_starting_pilots_wrong_crop_is_the_first_thing_said(bench):
    car = bench(SteadyPilot(view=kiang.View(sensor_crop="centre")))
    assert "sensor's centre view" in car.said[0] and not car.safety.armed


def test_a_shut_down_that_fails_says_why(served, monkeypatch):
    monkeypatch.setattr(phone_module, "POWER_OFF", ("sh", "-c", "echo a password is required >&2; exit 1"))
    with FakePhone(served.link) as phone:
        phone.send("power_off")
        served.wait_to_say("failed: a password is required")


def test_the_link_for_all_interfaces_is_the_wifi_address_with_a_qr_code_that_scans(monkeypatch, capsys):
    addresses = {"lo": "127.0.0.1", "eth0": "192.0.2.1", "wlan0": "192.0.2.7"}
    adapters = [ifaddr.Adapter(name, name, [ifaddr.IP(ip, 24, name)]) for name, ip in addresses.items()]
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: adapters)
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("0.0.0.0", 8887))
    page = PhonePage(kiang.assemble(kiang.open_world("sim")).controls, "127.0.0.1", 0, key="0123456789abcdef")
    with DriveConsole() as console:
        console.show_links(page.links)
    page.shutdown()
    first_line, *drawing = capsys.readouterr().err.splitlines()
    assert "127.0.0.1" not in first_line and "192.0.2.1" in first_line
    light = [[cell in halves for cell in line] for line in drawing for halves in ("█▀", "█▄")]
    picture = np.kron(np.pad(light[:-1], 4, constant_values=True), np.full((8, 8), 255)).astype(np.uint8)
    assert cv2.QRCodeDetector().detectAndDecode(picture)[0] == "http://192.0.2.7:8887/0123456789abcdef/"


def test_a_stop_log_holds_the_last_ten_seconds_and_never_replaces_another(tmp_path):
    log = StopLog(tmp_path, kiang.WorldInfo("car"), pytest.fail)
    for frame in range(300):
        log.run(np.zeros((480, 640, 3), np.uint8), frame / 16, "local", 0, 0, 0.5, 0.9, 0.5, frame / 1000)
    for reason in ("one", "two"):
        log.save(Stop(reason, 0.0, fault=False))
    log.shutdown()
    first, second = sorted(tmp_path.iterdir())
    assert [json.loads((folder / "stop.json").read_text())["reason"] for folder in (first, second)] == ["one", "two"]
    recording = kiang.open_recording(first)
    assert recording.time[-1] == pytest.approx(10, abs=0.01) and recording.applied[-1] == pytest.approx([0.5, 0.299])


def test_pictures_are_drawn_only_while_a_page_is_open(bench):
    car = bench(SteadyPilot())
    add_agent_view(car.drive)
    page = add_phone_page(car.drive, ("127.0.0.1", 0), car.config)

    def painters():
        return {timing.part for timing in car.drive.timings()} & {"AgentView", "LaneOverlay"}

    car.start().wait_frames(3)
    assert not painters()
    with FakePhone(page.links[0]) as phone:
        car.car.wait_for(lambda: phone.pictures)
        assert len(painters()) == 2
    car.car.wait_for(lambda: not car.drive.channels[channels.WATCHED])
    drawn = car.drive.channels[channels.OVERLAID]
    car.wait_frames(3)
    assert car.drive.channels[channels.OVERLAID] is drawn
