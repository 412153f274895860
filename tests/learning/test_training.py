import shutil
import signal

import numpy as np
import pytest

from controllers.learned_pilot import LearnedPilot
from controllers.learning.checkpoint import checkpoint_path, read_checkpoint
from controllers.learning.run import Run
from kiang.evaluation import evaluate_pilot
from kiang.training.job import Job
from kiang.training.pilots import make_pilot
from kiang.training.recipes import recipe_for
from sim_bridge.builtin.simulator import Simulator
from tests.pilots import untrained_pilot_file
from tests.training import training, wait_until
from vehicle.budget import Budget
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder, unfinished
from vehicle.world import WorldInfo

BRIEF = ("validations=1", "validation_episodes=4")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    return make_pilot(Job(tmp_path_factory.mktemp("sac") / "p.pilot", steps=25_000, overrides=BRIEF), "sim:oval").path


def actor_changed(before, after):
    pilots = [LearnedPilot.load(path) for path in (before, after)]
    inputs = np.ones((1, *pilots[0].actor.input_shape), np.float32)
    return not np.array_equal(*(pilot.choose(inputs) for pilot in pilots))


def test_sac_learns_to_lap(trained, tmp_path):
    untrained = untrained_pilot_file(tmp_path / "p.pilot")
    before, after = (evaluate_pilot(LearnedPilot.load(path), "sim:oval", 20) for path in (untrained, trained))
    assert before["clean"] == 0
    assert after["clean"] >= 12


def test_from_reuses_the_critics_beside_the_pilot(trained, tmp_path):
    job = Job(tmp_path / "more.pilot", steps=3000, start=trained, overrides=BRIEF)
    assert actor_changed(trained, make_pilot(job, "sim:oval").path)


def test_from_without_a_checkpoint_fits_critics_before_it_changes_the_actor(trained, tmp_path):
    job = Job(
        tmp_path / "more.pilot", steps=3000, start=shutil.copy(trained, tmp_path / "alone.pilot"), overrides=BRIEF
    )
    assert not actor_changed(trained, make_pilot(job, "sim:oval").path)
    done, warm_up = read_checkpoint(job.out).arrays["updates"]
    assert 0 < done < warm_up


def test_the_best_validated_pilot_is_kept(tmp_path):
    pilot, out = LearnedPilot.load(untrained_pilot_file(tmp_path / "p.pilot")), tmp_path / "out.pilot"
    kept = []
    with Run(out, {}, Budget("Policy", 10, None)) as run:
        for step, score in enumerate([None, (3, 50), (1, 20), (2, 90), (1, 30), (1, 25), None]):
            pilot.made = {"steps": step}
            run.offer(pilot, score and {"failed": score[0], "mean_return": score[1]})
            kept.append(LearnedPilot.load(unfinished(out)).made["steps"])
    assert kept == [0, 1, 2, 2, 4, 4, 4]


def test_ctrl_c_saves_and_a_killed_run_resumes(tmp_path):
    out = untrained_pilot_file(tmp_path / "p.pilot")
    earlier, options = out.read_bytes(), ["--steps", 10**8, *(f"--set={setting}" for setting in BRIEF)]
    with training(out, *options) as process:
        wait_until(lambda: "steps," in process.said())
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    saved = read_checkpoint(out).header["steps"]
    assert out.read_bytes() == earlier
    assert str(unfinished(out)) in process.said()
    assert LearnedPilot.load(unfinished(out)).made["steps"] == saved > 0

    with training(out, *options) as process:
        wait_until(lambda: read_checkpoint(out).header["steps"] > saved)
    assert f"Resuming after {saved:,} steps" in process.said()
    killed = read_checkpoint(out)

    job = Job(out, steps=killed.header["steps"] + 2048, overrides=BRIEF)
    with pytest.raises(KiangError, match=r"another recipe\.sac\.gamma.*--fresh"):
        make_pilot(Job(out, overrides=(*BRIEF, "sac.gamma=0.5")), "sim")
    assert make_pilot(job, "sim").path == out
    assert out.read_bytes() != earlier
    assert 0 < read_checkpoint(out).arrays["updates"][0] - killed.arrays["updates"][0] <= 2048 / 32


def test_a_world_that_fails_leaves_a_checkpoint(tmp_path, monkeypatch):
    act = Simulator.act

    def act_for_a_second(world, commands):
        if world.now() > 1:
            raise KiangError("the simulator has gone")
        act(world, commands)

    monkeypatch.setattr(Simulator, "act", act_for_a_second)
    with pytest.raises(KiangError, match=r"(?s)has gone.*resume from step 2,048"):
        make_pilot(Job(tmp_path / "p.pilot"), "sim")
    assert not read_checkpoint(tmp_path / "p.pilot").header["finished"]
    assert LearnedPilot.load(tmp_path / "p.pilot").made["steps"] == 2048


@pytest.mark.parametrize("content", [b"", b"junk", b"PK\x03\x04 cut off"])
def test_a_damaged_checkpoint_is_named(content, tmp_path):
    out = tmp_path / "p.pilot"
    run_folder(out).mkdir()
    checkpoint_path(out).write_bytes(content)
    with pytest.raises(KiangError, match=r"damaged.*--fresh"):
        make_pilot(Job(out), "sim")


@pytest.mark.parametrize(
    ("waits", "cars", "recipe"), [(True, 128, "fast"), (True, 8, "frugal"), (False, 128, "frugal")]
)
def test_the_recipe_follows_from_what_a_step_costs(waits, cars, recipe):
    assert recipe_for(WorldInfo("any", cars, waits=waits), 128) == recipe


def test_training_in_place_never_leaves_a_worse_pilot(trained, tmp_path):
    out = shutil.copy(trained, tmp_path / "p.pilot")
    crawling = (*BRIEF, "policy.actions.max_throttle=0.15")
    worse = make_pilot(Job(out, steps=1000, start=out, overrides=crawling), "sim:oval").path
    assert out.read_bytes() == trained.read_bytes()
    assert LearnedPilot.load(worse).shape.actions.max_throttle == 0.15

    parked = LearnedPilot.load(out)
    parked.shape = parked.shape.overridden(["actions.max_throttle=0"])
    parked.save(out)
    make_pilot(Job(out, steps=1000, start=out, overrides=(*BRIEF, "policy.actions.max_throttle=1")), "sim:oval")
    assert LearnedPilot.load(out).shape.actions.max_throttle == 1


@pytest.mark.parametrize("name", ["p.pilot", "p.encoder"])
def test_whatever_is_trained_in_place_is_copied_first(name, tmp_path):
    out = tmp_path / name
    for content in (b"first", b"first", b"second"):
        out.write_bytes(content)
        Job(out, start=tmp_path / ".." / tmp_path.name / name).begin("Policy", 1)
    assert [path.read_bytes() for path in sorted(run_folder(out).iterdir())] == [b"first", b"second"]
