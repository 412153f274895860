"""Training a pilot by reinforcement, in a world given by name."""

from dataclasses import replace
from pathlib import Path

from controllers.learned_pilot import LearnedPilot
from kiang.pilots import SHIPPED_ENCODER, pilot_path
from kiang.training.job import Job, Trained, is_wild, with_rehearsal
from kiang.training.lesson import Lesson
from kiang.training.new_encoder import new_encoder
from kiang.training.real_time import Watching, train_in_real_time
from kiang.training.recipes import ADAPTING, PilotRecipe, RecipeName, preset, recipe_for
from kiang.worlds import WorldRequest, open_world
from srl.encoder import Encoder
from vehicle.errors import KiangError
from vehicle.world import WorldInfo

NEW_ENCODER = Path("new")


def make_pilot(
    job: Job,
    world_name: str,
    encoder_path: Path | None = None,
    fresh: bool = False,
    *,
    request: WorldRequest | None = None,
    recipe_name: RecipeName | None = None,
    watching: Watching | None = None,
) -> Trained:
    """Train with SAC. `fresh` discards an unfinished run at the same place, which would otherwise be resumed."""
    job, watching = replace(job, start=job.start and pilot_path(job.start)), watching or Watching()
    start = LearnedPilot.load(job.start) if job.start else None
    encoder_path = None if encoder_path == NEW_ENCODER else pilot_path(encoder_path or job.start or SHIPPED_ENCODER)
    encoder = Encoder.load(encoder_path) if encoder_path else None
    if start and not (encoder and encoder.speaks_like(start.encoder)):
        raise KiangError(
            f"{job.start} knows only its own encoder, or one made --from it; leave out --encoder or --from"
        )
    recipe = _recipe(job, start, recipe_name or "fast")
    recipe.reward.build(recipe.policy.actions)  # mistakes are found before a simulator is started
    job.begin("Policy", recipe.steps)

    view = encoder.shape.view if encoder else None
    request = replace(request or WorldRequest(), cars=recipe.cars, seed=job.seed, purpose="practise", view=view)
    if start:
        world_name, request = with_rehearsal(world_name, start.made), replace(request, rehearse=True)
    with open_world(world_name, request) as world:
        info = world.info
        if info.physical:
            raise KiangError("training by driving needs a simulator to judge the laps; choose one with --world")
        if watching != Watching() and (info.waits or info.cars > 1):
            raise KiangError("--listen and --save-unfamiliar are for one car in a simulator that runs in real time")
        recipe = _recipe(job, start, recipe_name or recipe_for(info, request.cars), info)
        reward = recipe.reward.build(recipe.policy.actions)
        encoder_path = encoder_path or new_encoder(job, world_name, world, recipe, fresh)
        lesson = Lesson(job=job, world=world_name, encoder=encoder_path, recipe=recipe, fresh=fresh)
        if info.waits:
            from controllers.learning.trainer import train

            apprentice, run = lesson.begin()
            validation = replace(request, cars=recipe.validation_episodes, purpose="validate")
            path = train(apprentice, world, lambda: open_world(world_name, validation), reward, run)
            interrupted = run.budget.interrupted
        else:
            path, interrupted = train_in_real_time(lesson, world, reward, watching)
    return Trained(path, interrupted, LearnedPilot.load(path).made)


def _recipe(job: Job, start: LearnedPilot | None, name: RecipeName, world: WorldInfo | None = None) -> PilotRecipe:
    """The preset, under what `--from` fixes, under `--set`, under what the world fixes."""
    recipe = preset(name, world)
    if start and name == "fast" and is_wild(start.made.get("world")):
        recipe = recipe.overridden(ADAPTING)
    recipe = (recipe.model_copy(update={"policy": start.shape}) if start else recipe).overridden(job.overrides)
    if world is None:
        return recipe
    policy = recipe.policy.model_copy(update={"rate_hz": world.rate_hz, "car": world.car})
    return recipe.model_copy(update={"policy": policy})
