"""What the car side does with measurements, and how it makes them."""

import tomllib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calibration.drive_log import DriveLog
from calibration.dynamics import measure_dynamics
from controllers.translation import Translation
from kiang import load_pilot, measuring_drive
from kiang.driving import DriveOptions, run_drive
from kiang.worlds import WorldRequest
from tests.drive_process import SteadyPilot
from tests.fake_car import CALIBRATED, NEUTRAL
from vehicle.car import Car
from vehicle.config import load_config
from vehicle.config_file import save_measurements, save_trim
from vehicle.errors import KiangError
from vehicle.world import Observation, WorldInfo

cars = st.builds(
    Car,
    steering_trim=st.floats(-0.5, 0.5),
    dead_band=st.floats(0, 0.8),
    top_speed=st.floats(0.5, 20),
    full_lock_deg=st.floats(10, 45),
)


def translation(learned, car):
    return Translation(learned, WorldInfo("car", car=car, measured=frozenset(car.model_fields_set)))


@given(cars, cars, st.floats(-1, 1), st.floats(-1, 1))
def test_translation_keeps_zero_at_zero_and_never_changes_direction(learned, car, steering, throttle):
    commands = np.array([[steering, 0], [steering, throttle]], np.float32)
    translated = translation(learned, car).onto_car(commands)
    assert translated[0, 1] == 0 and translated[1, 1] * throttle >= 0 and np.abs(translated).max() <= 1
    if abs(commands[1, 1]) <= learned.dead_band - 1e-6:
        assert abs(translated[1, 1]) <= car.dead_band + 1e-6


@given(cars, cars, st.floats(0, 1))
def test_no_measurement_more_than_doubles_the_effort(learned, car, throttle):
    [[_, translated]] = translation(learned, car).onto_car(np.array([[0, throttle]]))
    effort = max(throttle - learned.dead_band, 0) / (1 - learned.dead_band)
    assert (translated - car.dead_band) / (1 - car.dead_band) <= 2 * effort + 1e-9


def test_a_dead_band_that_is_stated_too_wide_does_not_hide_a_stuck_car():
    pilot = load_pilot("pretrained")
    pilot.shape = pilot.shape.model_copy(update={"least_confidence": 0})
    pilot.start(WorldInfo("car", car=Car(dead_band=0.4), measured=frozenset({"dead_band"})))
    wall = np.random.default_rng(0).integers(0, 255, (1, 12, 16, 3), np.uint8).repeat(10, 1).repeat(10, 2)
    for tick in range(25):
        seen = Observation(np.array([tick / 20]), np.array([not tick]), frame=wall)
        commands = pilot.step(seen, np.array([[0, 0.3]], np.float32))
    assert "stuck" in pilot.trouble and commands[0, 1] == 0


def test_translation_asks_for_the_same_curve_and_speed_and_ignores_guesses():
    car, commands = Car(steering_trim=0.2, dead_band=0.3, top_speed=7, full_lock_deg=50), np.array([[0.6, 0.54]])
    translated = translation(Car(), car).onto_car(commands)
    assert translated[0] == pytest.approx([0.3 - 0.2, 0.3 + 0.7 * 0.25])
    assert translation(Car(), car).from_car(translated) == pytest.approx(commands)
    assert Translation(Car(), WorldInfo("guessed", car=car)).onto_car(commands) is commands


@pytest.mark.parametrize("moving", [False, True])
def test_a_steady_drive_tells_nothing(moving):
    time, chance = np.arange(400) / 20, np.random.default_rng(0)
    pose = np.column_stack([time * moving, 0 * time, 0 * time]) + chance.normal(0, 1e-3, (400, 3))
    found = measure_dynamics(DriveLog(time, time == 0, np.tile([0.0, 0.3], (400, 1)), None, pose), None, Car())
    assert not found.values and len(found.untold) == 8


def test_a_blank_floor_tells_nothing():
    time, chance = np.arange(80) / 20, np.random.default_rng(0)
    frames = list(chance.normal(100, 3, (80, 60, 80)).astype(np.uint8))
    found = measure_dynamics(DriveLog(time, time == 0, chance.uniform(0, 1, (80, 2)), frames=frames), None, Car())
    assert not found.values and "floor" in found.untold["delay"]


def test_the_guided_drive_waits_to_be_armed_keeps_to_the_cap_and_ends_at_neutral(fake_car, monkeypatch):
    quiet = "[safety]\nthrottle_cap = 0.2\n[phone]\nenabled = false\n[gamepad]\nenabled = false\n"
    fake_car.config_path.write_text(CALIBRATED + quiet)

    class Operator:
        def __init__(self, drive):
            self._drive = drive

        def run(self):
            if self._drive.ticks == 10:
                assert {write.count for write in fake_car.writes()} == {NEUTRAL}
                self._drive.controls.nudge_trim(30)
            if self._drive.ticks >= 10:  # on a busy machine a late frame rightly stops the car
                self._drive.controls.safety.arm(None)

    def attended(options, request, pilot, equip):
        return run_drive(options, request, pilot, lambda drive: (drive.add(Operator(drive)), equip(drive)))

    monkeypatch.setattr(measuring_drive, "run_drive", attended)
    monkeypatch.setattr(measuring_drive, "load_pilot", lambda name: SteadyPilot(steering=0.0, throttle=1.0))
    request = WorldRequest(config=load_config(fake_car.config_path), config_path=fake_car.config_path)
    log, _ = measuring_drive.guided_drive(DriveOptions(), request, seconds=1)
    assert NEUTRAL < max(write.count for write in fake_car.writes()) <= NEUTRAL + 0.2 * (500 - NEUTRAL)
    assert fake_car.throttle == NEUTRAL
    assert len(log.frames) == len(log.time) and np.ptp(log.commands[:, 0]) > 0.1
    assert log.commands[:, 0].max() == pytest.approx(0.2 + 0.3)
    assert fake_car.config_path.read_text() == CALIBRATED + quiet


def test_trimming_by_hand_moves_the_measured_pull_along(tmp_path):
    (path := tmp_path / "car.toml").write_text("[steering]\ntrim = 0.02\n[dynamics]\nsteering_trim = 0.1\n")
    save_trim(path, -0.08)
    assert tomllib.loads(path.read_text()) == {"steering": {"trim": -0.08}, "dynamics": {"steering_trim": 0}}


@pytest.mark.parametrize(
    "mine",
    [
        "\ufeff# Blå\r\n[dynamics]\r\ndelay = 0.2 # by eye\r\ngrip = 0.5\r\n[steering]\r\ntrim = 0.1",
        "dynamics = {delay = 0.2, grip = 0.5} # by eye\n[steering]\ntrim = 0.1\n",
        "dynamics.delay = 0.2 # by eye\nsteering.trim = 0.1\ndynamics.grip = 0.5\nversion = 1\n",
        "dynamics.grip = 0.5 # by eye\nsteering.trim = 0.1",
        "steering.trim = 0.1 # by eye\n[ dynamics ]\n'grip' = 0.5\n# top_speed = 3.5",
    ],
)
def test_saving_keeps_the_rest_of_the_file_however_it_is_written(tmp_path, mine):
    (path := tmp_path / "car.toml").write_bytes(mine.encode())
    path.chmod(0o600)
    new = {"dynamics": {"delay": 0.1, "top_speed": 2.0}, "lens": {"height": 0.2}}
    save_measurements(path, new)
    before, text = tomllib.loads(mine.lstrip("\ufeff")), path.read_text("utf-8")
    assert tomllib.loads(text) == before | new | {"dynamics": before["dynamics"] | new["dynamics"]}
    assert "# by eye" in text and path.stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_saved_is_in_the_error(tmp_path):
    with pytest.raises(KiangError, match=r"in \[dynamics\] delay = 0.1"):
        save_measurements(tmp_path, {"dynamics": {"delay": 0.1}})
