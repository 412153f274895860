"""The real `kiang train sac --world link://`."""

import shutil
import signal

import numpy as np
import pytest
from click.testing import CliRunner

from controllers.learned_pilot import LearnedPilot
from controllers.learning.checkpoint import read_checkpoint
from kiang.commands.pair import command as pair_command
from kiang.pilots import SHIPPED_ENCODER
from kiang.training.job import Job
from kiang.training.pilots import NEW_ENCODER, make_pilot
from kiang.training.recipes import chosen_recipe
from parts.link.keys import KEY_FILE, Keys, laptop_keys
from tests.training import training, wait_until
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.world import WorldInfo


def test_a_pilot_learns_through_an_interruption_and_the_deployed_one_is_untouched(car, tmp_path):
    (car.home / "pilots").mkdir()
    deployed = shutil.copy(SHIPPED_ENCODER, car.home / "pilots" / "mine.pilot")
    out = tmp_path / "mine.pilot"
    options = ["--world", f"link://127.0.0.1:{car.port}", "--from", deployed, "--steps", 60]
    options += ["--set", "sac.critic_warm_up=10"]

    def drive(process, frames):
        wait_until(lambda: process.poll() is not None or "Ready: arm the car" in process.said())
        car.safety.arm(None)
        car.step(frames)
        car.safety.stop("emergency stop")
        car.step()

    with training(out, *options) as process:
        drive(process, 30)
        wait_until(lambda: list(tmp_path.glob("*.run/metrics.jsonl")))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130, process.said()
    with training(out, *options) as process:
        drive(process, 40)
        assert process.wait(120) == 0, process.said()

    assert np.flatnonzero(read_checkpoint(out).arrays["buffer/failed"][:, 0]).tolist() == [30]
    learned, inputs = LearnedPilot.load(out), np.random.default_rng(0).standard_normal((5, 48), np.float32)
    assert learned.made["steps"] == 60
    assert car.controls.seat.next.actor(inputs)[0] == pytest.approx(learned.actor(inputs)[0], abs=1e-4)
    assert np.abs(learned.actor(inputs)[0] - LearnedPilot.load(deployed).actor(inputs)[0]).max() > 1e-3
    assert deployed.read_bytes() == SHIPPED_ENCODER.read_bytes()
    assert {path.name for path in car.home.iterdir()} == {KEY_FILE, "pilots", "stops"}
    assert list(deployed.parent.iterdir()) == [deployed]


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"learner": "ppo"}, "only `kiang train sac`"),
        ({"observe": "pixels"}, "sees one latent"),
        ({"encoder_path": NEW_ENCODER}, "no frame crosses"),
    ],
)
def test_what_cannot_learn_on_the_car_is_refused_at_once(car, tmp_path, options, says):
    with pytest.raises(KiangError, match=says):
        make_pilot(Job(tmp_path / "p.pilot"), f"link://127.0.0.1:{car.port}", **options)


def test_a_pilot_keeps_its_own_rate_and_car_while_the_recipe_follows_the_camera():
    start, world = LearnedPilot.load(SHIPPED_ENCODER), WorldInfo("car", rate_hz=40, car=Car(top_speed=6))
    recipe = chosen_recipe("polish", world, "sac", None, start, ())
    assert recipe.policy == start.shape
    assert recipe.steps == 5 * 60 * 40


def test_pairing_by_hand_keeps_the_keys_that_are_there(home):
    before = Keys.load(home / KEY_FILE)
    for folder in (home, home / "second"):
        assert CliRunner().invoke(pair_command, [str(folder)]).exit_code == 0
    assert Keys.load(home / KEY_FILE) == before
    assert Keys.load(laptop_keys()).trusted == (before.public, Keys.load(home / "second" / KEY_FILE).public)
