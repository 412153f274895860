"""The page in Chromium at phone size, over plain HTTP from a host that is not localhost."""

import sys
import threading

import pytest
from playwright.sync_api import expect

import kiang
from kiang.driving import DriveOptions, run_drive
from kiang.worlds import WorldRequest
from parts import channels, health
from parts.operators import phone
from tests.chromium import chromium
from tests.drive_process import SteadyPilot, get_going
from tests.fake_car import CENTRE, NEUTRAL
from vehicle.config import CarConfig
from vehicle.safety import Mode

HOST = "kiang-car.test"
MARKUP = "<img src=x>"


@pytest.fixture(scope="module")
def browser():
    with chromium(HOST) as launched:
        yield launched


@pytest.fixture
def opened(browser, bench, tmp_path, monkeypatch):
    monkeypatch.setattr(phone, "POWER_OFF", (sys.executable, "-c", f"open({str(tmp_path / 'off')!r}, 'w')"))
    car = bench(SteadyPilot(), record=tmp_path / "tub")
    server = phone.PhonePage(car.controls, "127.0.0.1", 0)
    car.start(server, inputs=[channels.IMAGE])
    with browser.new_context(viewport={"width": 390, "height": 740}, is_mobile=True, has_touch=True) as context:
        page, problems = context.new_page(), []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: HOST in request.url or problems.append(request.url))
        page.goto(server.links[0].replace("127.0.0.1", HOST))
        expect(page.locator("canvas")).to_be_visible()
        yield car, page
        assert not problems


def middle(page, selector, right=0, down=0):
    box = page.locator(selector).bounding_box()
    return {"x": box["x"] + box["width"] / 2 + right, "y": box["y"] + box["height"] / 2 + down}


def tap_arm(page):
    return lambda: page.touchscreen.tap(**middle(page, "#arm"))


def set_hidden(page, hidden):
    """Headless Chromium never hides a page by itself."""
    page.evaluate(
        """hidden => {
            Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
            document.dispatchEvent(new Event("visibilitychange"));
        }""",
        hidden,
    )


def test_one_thumb_drives_while_the_other_raises_the_cap_and_stops(opened, fake_car):
    _, page = opened
    assert not page.evaluate("isSecureContext")
    screen = page.context.new_cdp_session(page)

    def touch(kind, *points):
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": list(points)})

    page.get_by_role("button", name="Manual").tap()
    page.tap("#arm")
    expect(page.locator("#state")).to_have_text("Armed")
    thumb = middle(page, "#stick", right=80, down=-80) | {"id": 0}
    touch("touchStart", middle(page, "#stick") | {"id": 0})
    touch("touchMove", thumb)
    fake_car.wait_for(lambda: (fake_car.steering, fake_car.throttle) == (290, NEUTRAL + 39))
    expect(page.locator("#count")).to_contain_text("REC")
    other = middle(page, "[aria-label='Raise the throttle cap']") | {"id": 1}
    touch("touchStart", thumb, other)
    touch("touchEnd", other)
    expect(page.locator("#cap")).to_have_text("35%")
    fake_car.wait_for(lambda: fake_car.throttle > NEUTRAL + 39)
    touch("touchStart", thumb, middle(page, "#stop") | {"id": 1})
    expect(page.locator("#detail")).to_have_text("emergency stop from the phone")
    touch("touchEnd")
    fake_car.wait_for(lambda: fake_car.throttle == NEUTRAL)
    page.tap("#erase")
    expect(page.locator("#count")).to_have_text("0 frames")


def test_a_hidden_page_stops_the_car_then_reconnects_and_arms_in_one_tap(opened, fake_car):
    car, page = opened
    get_going(fake_car, tap_arm(page))
    set_hidden(page, True)
    car.wait_to_say("the phone's page was hidden")
    set_hidden(page, False)
    expect(page.locator("#state")).to_have_text("Stopped")
    assert fake_car.throttle == NEUTRAL
    get_going(fake_car, tap_arm(page))


def test_a_stop_pressed_while_reconnecting_is_sent_once_the_car_answers(opened, monkeypatch):
    car, page = opened
    car.safety.set_mode(Mode.MANUAL)
    with monkeypatch.context() as outage:
        outage.setattr(phone, "MAX_VIEWERS", 0)
        set_hidden(page, True)
        set_hidden(page, False)
        expect(page.locator("#state")).to_have_text("Reconnecting…")
        page.tap("#stop")
        expect(page.locator("#detail")).to_contain_text("STOP has not reached the car")
        assert car.safety.arm(None)
    expect(page.locator("#detail")).to_have_text("emergency stop from the phone")
    assert car.safety.arm(None)
    expect(page.locator("#detail")).to_have_text("by the command line")
    car.wait_frames(10)
    assert sum("emergency stop" in message for message in car.said) == 1


def test_the_page_comes_back_by_itself_when_the_car_does(opened):
    car, page = opened
    _, _, address, key, _ = page.url.split("/")
    car.end()
    expect(page.locator("#state")).to_have_text("Reconnecting…")
    expect(page.locator("#arm")).to_be_disabled()
    drive = kiang.assemble(kiang.open_world("sim"), paced=True)
    drive.add(phone.PhonePage(drive.controls, "127.0.0.1", int(address.split(":")[1]), key=key), threaded=True)
    loop = threading.Thread(target=drive.start)
    loop.start()
    try:
        expect(page.locator("#state")).to_have_text("Simulator", timeout=20_000)
        page.keyboard.down("ArrowUp")
        car.car.wait_for(lambda: drive.channels[channels.THROTTLE] == 1)
        page.keyboard.up("ArrowUp")
        car.car.wait_for(lambda: drive.channels[channels.THROTTLE] == 0)
    finally:
        drive.on = False
        loop.join()


def test_settings_trim_choose_a_pilot_show_health_and_shut_down(opened, fake_car, tmp_path, monkeypatch):
    car, page = opened
    monkeypatch.setattr(health, "power_supply", lambda: "low")
    monkeypatch.setattr(health, "temperature", lambda: 61.2)
    car.controls.pilot_choices = {MARKUP: SteadyPilot}
    page.tap("#more")
    page.select_option("#pilot", MARKUP)
    expect(page.locator("#notice")).to_have_text(f"Pilot: {MARKUP}")
    for _ in range(3):
        page.get_by_label("Trim left").tap()
    expect(page.locator("#trim")).to_have_text("0.03 left")
    expect(page.locator("#warnings")).to_contain_text("under-voltage")
    expect(page.locator("#temperature")).to_have_text("61 °C")
    expect(page.locator("#disk")).to_contain_text("GB")
    get_going(fake_car, tap_arm(page))
    assert fake_car.steering > CENTRE
    page.tap("#power-off")
    assert not (tmp_path / "off").exists()
    page.tap("#power-off")
    fake_car.wait_for(lambda: (tmp_path / "off").exists() and fake_car.throttle == NEUTRAL)


def test_every_control_fits_the_screen_and_a_thumb(opened):
    _, page = opened
    for width, height in [(320, 560), (390, 740), (640, 310), (844, 340)]:
        page.set_viewport_size({"width": width, "height": height})
        for control in page.locator("button:visible, #stick, canvas").all():
            box = control.bounding_box()
            assert min(box["width"], box["height"]) >= 36 and min(box["x"], box["y"]) >= 0, control
            assert box["x"] + box["width"] <= width and box["y"] + box["height"] <= height, control


def test_gains_are_changed_while_it_drives_and_saved_as_a_new_pilot(browser, tmp_path):
    (tmp_path / "pilots").mkdir()
    (tmp_path / "pilots/pid-1.pilot").write_text("an earlier tuning")
    drives, ready = [], threading.Event()
    options = DriveOptions("sim:oval", "pid", listen=("127.0.0.1", 0))
    request = WorldRequest(config=CarConfig(), config_path=tmp_path / "car.toml")
    loop = threading.Thread(target=run_drive, args=(options, request, None, lambda d: (drives.append(d), ready.set())))
    loop.start()
    try:
        assert ready.wait(120)
        with browser.new_context(viewport={"width": 390, "height": 740}, is_mobile=True, has_touch=True) as context:
            page = context.new_page()
            page.goto(drives[0].phone_page.links[0].replace("127.0.0.1", HOST))
            page.tap("#more")
            page.select_option("#gain-name", "top_speed")
            expect(page.locator("#gain")).to_have_text("1")
            page.get_by_role("button", name="Lower the gain").tap()
            expect(page.locator("#gain")).to_have_text("0.909")
            page.tap("#save-gains")
            expect(page.locator("#pilot")).to_contain_text("pid-2")
    finally:
        for drive in drives:
            drive.on = False
        loop.join()
    assert kiang.load_pilot(tmp_path / "pilots/pid-2.pilot").settings.telemetry.top_speed == 0.909
    assert (tmp_path / "pilots/pid-1.pilot").read_text() == "an earlier tuning"
