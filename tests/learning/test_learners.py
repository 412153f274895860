import numpy as np
import pytest
import torch
from click.testing import CliRunner

from controllers.learned_pilot import LearnedPilot
from controllers.learning.actor_graph import export_actor
from controllers.learning.apprentice import Apprentice
from controllers.learning.checkpoint import read_checkpoint
from controllers.learning.experience import Experience
from controllers.learning.networks import Actor
from controllers.learning.ppo import Ppo
from controllers.policy_shape import PolicyShape
from kiang.commands.train import command as train
from kiang.evaluation import evaluate_pilot
from kiang.pilots import load_pilot
from kiang.training.job import Job
from kiang.training.pilots import make_pilot
from kiang.training.recipes import LEARNERS, chosen_recipe, preset
from kiang.worlds import open_world
from sim_bridge.carracing import discrete_action
from vehicle.car import Car
from vehicle.errors import KiangError
from vehicle.world import WorldInfo

BRIEF = ("validations=1", "validation_episodes=2")
TINY_PICTURES = ("policy.pixels.view.width=16", "policy.pixels.view.height=12", "policy.hidden=32")
TINY_PICTURES += ("policy.pixels.channels=8", "policy.pixels.kernels=4", "policy.pixels.strides=4")


@pytest.mark.parametrize(
    ("learner", "observe", "steps", "settings"),
    [
        ("ppo", "rays", 24_000, ""),
        ("ppo", "lane", 24_000, "policy.actions.kind=buckets"),
        ("dqn", "rays", 14_000, ""),
        ("dqn", "lane", 14_000, "policy.actions.kind=buckets dqn.double=false dqn.dueling=false"),
        ("dqn", "rays", 12_000, "policy.sequence=3 policy.recurrent=true policy.hidden=24,32"),
        ("ddpg", "lane", 12_000, "policy.actions.hold_speed=1.9 ddpg.critic_hidden=64,64 ddpg.batch_size=128"),
    ],
)
def test_it_learns_to_lap(learner, observe, steps, settings, tmp_path):
    job = Job(tmp_path / "p.pilot", steps=steps, overrides=(*BRIEF, *settings.split()))
    pilot = load_pilot(make_pilot(job, "sim:oval", learner=learner, observe=observe).path)
    assert evaluate_pilot(pilot, "sim:oval", 20)["clean"] >= 15


def moving_lights(rng, cars):
    """Three moments for each car: a light that moves left or right, then the pay for steering after it."""
    column, direction = rng.integers(4, 12, cars), rng.choice([-1, 1], cars)
    pictures = np.zeros((2, cars, 1, 12, 16), np.uint8)
    for moment in range(2):
        pictures[moment, np.arange(cars), 0, :, column + 4 * moment * direction] = 255
    return pictures, direction


@pytest.mark.parametrize("learner", ["dqn", "ddpg"])
def test_stacked_pixels_show_which_way_things_move(learner):
    settings = [*TINY_PICTURES, "policy.pixels.frames=2", "policy.actions.buckets=2", "ddpg.critic_hidden=32,32"]
    settings += [f"{learner}.{name}" for name in ("return_steps=1", "batch_size=64", "updates_per_step=1")]
    apprentice = Apprentice(preset("fast", None, learner, "pixels").overridden(settings), None, 0, {})
    learning, rng, cars = apprentice.learner(0, None), np.random.default_rng(0), 256
    pictures, direction = moving_lights(rng, cars)
    side = rng.integers(0, 2, cars)
    action = side if learner == "dqn" else rng.uniform(-1, 1, (cars, 2)).astype(np.float32)
    pay = (5 * direction * (2 * side - 1 if learner == "dqn" else action[:, 0])).astype(np.float32)
    for picture, last in zip(pictures[[0, 1, 1]], [False, False, True], strict=True):
        ended = np.full(cars, last)
        learning.remember(Experience(picture, np.zeros((cars, 0), np.float32), action, pay * last, ended, ended))
    learning.learn(250, 0)
    pictures, direction = moving_lights(rng, 50)
    chosen = apprentice.pilot(0).choose(pictures.swapaxes(0, 1).copy())
    assert np.mean(np.sign(2 * chosen - 1 if learner == "dqn" else chosen[:, 0]) == direction) > 0.9
    assert learning.buffer.state()["inputs"].nbytes == 3 * cars * 12 * 16


def test_ddpg_first_copies_the_classifier_that_it_starts_from():
    torch.manual_seed(1)
    shape = preset("fast", None, "dqn", "pixels").overridden(TINY_PICTURES).policy
    shape = shape.overridden(["pixels.frames=1", "pixels.pool=true", "actions.buckets=3", "actions.hold_speed=1.2"])
    actor, (pictures, _) = Actor(shape), moving_lights(np.random.default_rng(0), 64)
    with torch.no_grad():  # or it would make the same choice for every picture
        actor.head.bias -= actor(torch.tensor(pictures[0, :, None]))[0].mean(0)
    classifier = LearnedPilot(shape, None, export_actor(actor), {})
    recipe = chosen_recipe("fast", None, "ddpg", None, classifier, ["ddpg.batch_size=32", "ddpg.updates_per_step=1"])
    assert (recipe.policy.actions.kind, recipe.policy.actions.hold_speed) == ("continuous", 1.2)

    apprentice = Apprentice(recipe, None, 0, {}, classifier)
    learner, nothing, going = apprentice.learner(1, None), np.zeros((64, 2), np.float32), np.zeros(64, bool)
    for _ in range(6):
        learner.remember(Experience(pictures[0], nothing[:, :1], nothing, nothing[:, 0], going, going))
    learner.learn(300, 0)
    wanted = classifier.choose(pictures[0, :, None]) - 1
    assert len(set(wanted)) > 1
    assert np.abs(apprentice.pilot(0).choose(pictures[0, :, None])[:, 0] - wanted).mean() < 0.2


def test_ppo_counts_nothing_after_a_crash_and_everything_after_a_time_limit():
    settings = preset("fast", None, "ppo").ppo.overridden(["gamma=0.5", "gae_lambda=1", "reward_scale=1"])
    ppo = Ppo(settings, Actor(PolicyShape(observe="rays")), 0, 0)
    ended = np.array([[0, 0], [0, 0], [1, 1], [0, 0]], bool)
    rollout = Experience(None, None, None, np.ones((4, 2)), ended & [True, False], ended)
    returns = ppo._advantages(rollout, np.full((4, 2), 8.0)) + 8
    assert returns[:2].tolist() == [[1 + 0.5, 1 + 0.5 + 0.25 * 8], [1, 1 + 0.5 * 8]]


@pytest.mark.parametrize("learner", ["ppo", "dqn", "ddpg"])
def test_an_abandoned_run_resumes_and_a_finished_one_can_be_gone_on_from(learner, tmp_path, monkeypatch):
    def give_up(progress, validation):
        raise KeyboardInterrupt

    monkeypatch.setattr("controllers.learning.run._CHECKPOINT_SECONDS", 0)
    settings = (*BRIEF, "episode.max_seconds=0.5", "ddpg.batch_size=16")
    job = Job(tmp_path / "p.pilot", steps=3072, overrides=settings)
    with pytest.raises(KeyboardInterrupt):
        make_pilot(job, "sim:oval", learner=learner, observe="rays", on_validation=give_up)
    assert not read_checkpoint(job.out).header["finished"]
    assert make_pilot(job, "sim:oval", learner=learner, observe="rays").made["steps"] == 3072

    more = Job(tmp_path / "more.pilot", steps=2048, start=job.out, overrides=settings)
    assert load_pilot(make_pilot(more, "sim:oval", learner=learner).path).shape == load_pilot(job.out).shape
    updates, warm_up = read_checkpoint(more.out).arrays["updates"]
    assert updates > warm_up == 0


@pytest.mark.parametrize("name", ["fast", "frugal", "game"])
def test_every_preset_holds_together(name):
    world = WorldInfo("any", rate_hz=30, car=Car(top_speed=100, motor_lag=2), own_commands=((0, 1), (1, 0)))
    for learner in LEARNERS:
        for observe in ("latent", "pixels", "rays", "lane"):
            kinds = ["buckets", "incremental", "grid", "own"] * (learner in ("ppo", "dqn"))
            for kind in kinds + ["continuous"] * (learner != "dqn"):
                recipe = chosen_recipe(name, world, learner, observe, None, [f"policy.actions.kind={kind}"])
                assert (recipe.learner, recipe.policy.observe, recipe.policy.actions.kind) == (learner, observe, kind)
                assert recipe.policy.output_size >= 2


def test_a_speed_to_hold_lifts_the_presets_throttle_limits_but_not_ones_own():
    asked = ["policy.actions.hold_speed=0.5", "policy.actions.max_throttle=0.4"]
    actions = chosen_recipe("fast", None, "ddpg", None, None, asked).policy.actions
    assert (actions.min_throttle, actions.max_throttle) == (0, 0.4)


@pytest.mark.parametrize("asked", ["kind=buckets", "kind=grid", "hold_speed=3"])
@pytest.mark.parametrize("learner", ["dqn", "ppo"])
def test_going_on_from_a_pilot_never_widens_its_limits(learner, asked):
    start = load_pilot("pretrained")
    start.shape = start.shape.overridden(["actions.max_throttle=0.25", "actions.max_steering=0.5"])
    actions = chosen_recipe("fast", WorldInfo("any"), learner, None, start, [f"policy.actions.{asked}"]).policy.actions
    assert (actions.max_throttle, actions.max_steering) == (0.25, 0.5)


def test_a_games_own_actions_reach_it_unchanged():
    with open_world("carracing") as world:
        actions = chosen_recipe("game", world.info, "dqn", "pixels", None, []).policy.actions
    commands = actions.commands(actions.table(), actions.table(), np.ones(5))
    assert commands == pytest.approx(np.array(world.info.own_commands))
    assert [discrete_action(*command) for command in commands] == [0, 1, 2, 3, 4]


def test_options_become_settings(tmp_path):
    options = "--observe lane --actions incremental --hidden 12,9 --sequence 2 --no-dueling --world sim:oval --steps 9"
    arguments = ["dqn", *options.split(), "--out", tmp_path / "p.pilot", "--set", "episode.max_seconds=0.2"]
    assert CliRunner().invoke(train, list(map(str, arguments))).exit_code == 0
    pilot = load_pilot(tmp_path / "p.pilot")
    assert (pilot.shape.hidden, pilot.shape.recurrent, pilot.actor.output_shapes[0]) == ((12, 9), True, (4,))
    assert (pilot.made["recipe"]["dqn"]["dueling"], pilot.made["recipe"]["dqn"]["double"]) == (False, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("dqn --observe rays --encoder pretrained", "has no encoder"),
        ("ppo --observe rays --from pretrained", "observes latent"),
        ("ppo --from pretrained --hidden 8", "fixes what the policy observes and its layers"),
        ("ddpg --speed 15", "top speed is 3.5"),
        ("dqn --actions own", "no actions of its own"),
        ("dqn --set policy.actions.kind=continuous", "needs actions that are buckets"),
        ("dqn --observe pixels --sequence 4", "convolutional"),
        ("ddpg --observe pixels --set policy.pixels.kernels=30,3", "too small"),
    ],
)
def test_what_cannot_be_trained_is_refused(options, message, tmp_path):
    error = CliRunner().invoke(train, [*options.split(), "--out", str(tmp_path / "p.pilot")]).exception
    assert isinstance(error, KiangError)
    assert message in str(error)
