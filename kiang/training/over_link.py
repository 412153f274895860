"""Training over `link://`. The car drives and explores by itself, and this process only learns."""

import secrets
from pathlib import Path

from controllers.learning.live import learn_live
from controllers.learning.plain_actor import PlainActor
from controllers.learning.recipe import Recipe
from kiang.console import say
from kiang.training.lesson import Lesson, Materials
from parts.link.protocol import Terms, fingerprint
from sim_bridge.link.judge import Judge
from sim_bridge.link.streams import LinkStreams
from sim_bridge.link.world import LinkedCar
from srl.encoder import Encoder
from vehicle.episodes import Reward
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.run_folder import run_folder


def check_teachable(recipe: Recipe, encoder: Encoder | None) -> None:
    """Refuses at once what the car would."""
    if recipe.learner != "sac":
        raise KiangError("only `kiang train sac` learns over link://: driving a real car is too dear for the others")
    if recipe.policy.observe == "latent" and not encoder:
        raise KiangError("no frame crosses link://; record on the car, and use `kiang train encoder --data REC`")
    PlainActor(recipe.policy, encoder)


def train_over_link(lesson: Lesson, materials: Materials, car: LinkedCar, reward: Reward) -> tuple[Path, bool]:
    """Returns where the pilot is, and whether the run was interrupted."""
    say("Starting the learner.")
    recipe, encoder = lesson.recipe, materials.encoder
    assert encoder
    judge = Judge(car.info, recipe, reward, encoder)
    if not encoder.shape.lane_size:
        say("This encoder sees no lane, so the reward is only the throttle and the takeovers. Expect it to be slow.")
    apprentice, run = lesson.begin(materials)
    terms = Terms(
        session=secrets.token_hex(8),
        run=_run_token(run.out, resumed=bool(run.saved_state)),
        encoder=fingerprint(encoder),
        policy=recipe.policy,
        noise_seconds=recipe.noise_seconds,
        mirror=recipe.mirror,
        seed=(apprentice.seed + run.budget.steps_done) % 2**32,
    )
    streams = LinkStreams(car, terms, run.budget.steps_done, judge, say)
    try:
        path = learn_live(apprentice, streams, run, judge.truth_size)
    except Exception:
        streams.close(None, "interrupted")
        raise
    streams.close(apprentice.weights(), "interrupted" if run.budget.interrupted else "finished")
    return path, run.budget.interrupted


def _run_token(out: Path, resumed: bool) -> str:
    """By this the car knows which moments are the run's."""
    path = run_folder(out) / "link-run"
    if not (resumed and path.exists()):
        write_file(path, secrets.token_hex(8))
    return path.read_text()
