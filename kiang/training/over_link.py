"""Training over `link://`. The car drives and explores by itself, and this process only learns."""

import secrets
from pathlib import Path

from controllers.learning.live import learn_live
from controllers.learning.plain_actor import PlainActor
from kiang.console import say
from kiang.training.lesson import Lesson
from parts.link.protocol import Terms, fingerprint
from sim_bridge.link.judge import Judge
from sim_bridge.link.streams import LinkStreams
from sim_bridge.link.world import LinkedCar
from srl.encoder import Encoder
from vehicle.episodes import Reward


def train_over_link(lesson: Lesson, car: LinkedCar, reward: Reward) -> tuple[Path, bool]:
    """Returns where the pilot is, and whether the run was interrupted."""
    from controllers.learning.run import digest

    recipe, encoder = lesson.recipe, Encoder.load(lesson.encoder)
    PlainActor(recipe.policy.input_size(encoder), recipe.policy.hidden)  # refuses what the car would
    judge = Judge(car.info, recipe, reward, encoder)
    if not encoder.shape.lane_size:
        say("This encoder sees no lane, so the reward is only the throttle and the takeovers. Expect it to be slow.")
    say("Starting the learner.")
    apprentice, run = lesson.begin()
    terms = Terms(
        session=secrets.token_hex(8),
        run=digest(repr((run.out.resolve(), run.plan)).encode()),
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
