"""Training a pilot by reinforcement, in a world given by name."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import LearnerName
from controllers.sense_names import SenseName
from kiang.console import say
from kiang.pilots import SHIPPED_ENCODER, pilot_path
from kiang.training.job import Job, Trained, with_rehearsal
from kiang.training.lesson import Lesson, Materials
from kiang.training.new_encoder import new_encoder
from kiang.training.over_link import check_teachable, train_over_link
from kiang.training.real_time import Watching, train_in_real_time
from kiang.training.recipes import RecipeName, chosen_recipe, recipe_for
from kiang.worlds import WorldRequest, open_world
from sim_bridge.link.world import LinkedCar
from srl.encoder import Encoder
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from controllers.learning.trainer import OnValidation

NEW_ENCODER = Path("new")


def make_pilot(
    job: Job,
    world_name: str,
    encoder_path: Path | None = None,
    fresh: bool = False,
    *,
    learner: LearnerName = "sac",
    observe: SenseName | None = None,
    request: WorldRequest | None = None,
    recipe_name: RecipeName | None = None,
    watching: Watching | None = None,
    on_validation: "OnValidation | None" = None,
) -> Trained:
    """`fresh` discards an unfinished run at the same place, which would otherwise be resumed."""
    job, watching = replace(job, start=job.start and pilot_path(job.start)), watching or Watching()
    start = LearnedPilot.load(job.start) if job.start else None
    recipe = chosen_recipe(recipe_name or "fast", None, learner, observe, start, job.overrides)
    recipe.reward.build(recipe.policy.actions)  # mistakes are found before a simulator is started
    observed = recipe.policy.observe
    if encoder_path and observed != "latent":
        raise KiangError(f"a pilot that observes {observed} has no encoder; leave out --encoder")
    encoder_path, encoder = _encoder(encoder_path, job, start) if observed == "latent" else (None, None)
    job.begin("Policy", recipe.steps)

    view = encoder.shape.view if encoder else recipe.policy.pixels.view if observed == "pixels" else None
    request = replace(request or WorldRequest(), cars=recipe.cars, seed=job.seed, purpose="practise")
    request = replace(request, view=view, frames=observed in ("latent", "pixels"), rays=observed == "rays")
    request = replace(request, frame_skip=recipe.frame_skip, rehearse=bool(start))
    if start:
        world_name = with_rehearsal(world_name, start.made)
    with open_world(world_name, request) as world:
        info, linked = world.info, isinstance(world, LinkedCar)
        if linked:
            check_teachable(recipe, encoder)
            recipe_name = recipe_name or ("polish" if start else "car")
        elif info.physical:
            raise KiangError("a car learns from a laptop: run `kiang drive` on it, and train with --world link://HOST")
        if watching != Watching() and (linked or info.waits or info.cars > 1):
            raise KiangError("--listen and --save-unfamiliar are for one car in a simulator that runs in real time")
        name = recipe_name or recipe_for(info, request.cars)
        recipe = chosen_recipe(name, info, learner, observe, start, job.overrides)
        reward = recipe.reward.build(recipe.policy.actions)
        if observed == "latent" and not encoder:
            encoder = Encoder.load(encoder_path := new_encoder(job, world_name, world, recipe, fresh))
        lesson = Lesson(job=job, world=world_name, encoder=encoder_path, recipe=recipe, fresh=fresh, cars=info.cars)
        if isinstance(world, LinkedCar):
            path, interrupted = train_over_link(lesson, Materials(start, encoder), world, reward)
        elif info.waits:
            from controllers.learning.trainer import train

            apprentice, run = lesson.begin(Materials(start, encoder))
            validation = replace(request, cars=recipe.validation_episodes, purpose="validate")
            proving_ground, incumbent = partial(open_world, world_name, validation), start if job.in_place else None
            path = train(apprentice, world, proving_ground, reward, run, on_validation, incumbent)
            interrupted = run.budget.interrupted
            if path != job.out and not interrupted:
                say(f"{job.out} is unchanged, as the new pilot was slower or crashed more in validation.")
        else:
            path, interrupted = train_in_real_time(lesson, encoder, world, reward, watching)
    return Trained(path, interrupted, LearnedPilot.load(path).made)


def _encoder(asked: Path | None, job: Job, start: LearnedPilot | None) -> tuple[Path | None, Encoder | None]:
    """Neither exists yet if a new one is asked for."""
    if start and not asked:
        return job.start, start.encoder
    path = None if asked == NEW_ENCODER else pilot_path(asked or SHIPPED_ENCODER)
    encoder = Encoder.load(path) if path else None
    if start and not (encoder and start.encoder and encoder.speaks_like(start.encoder)):
        raise KiangError(
            f"{job.start} knows only its own encoder, or one made --from it; leave out --encoder or --from"
        )
    return path, encoder
