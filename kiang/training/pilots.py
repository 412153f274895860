"""Training a pilot by reinforcement, in a world given by name."""

from dataclasses import replace
from pathlib import Path

from controllers.learned_pilot import LearnedPilot
from controllers.learning.apprentice import Apprentice
from controllers.learning.recipe import Recipe
from controllers.learning.run import Run, checkpoint_of, digest
from controllers.learning.trainer import train
from kiang import __version__
from kiang.console import say
from kiang.pilots import SHIPPED_ENCODER, pilot_path
from kiang.training.job import Job, Trained, with_rehearsal
from kiang.worlds import WorldRequest, open_world
from sim_bridge.rewards import ProgressReward
from srl.encoder import Encoder
from vehicle.errors import KiangError


class PilotRecipe(Recipe):
    reward: ProgressReward = ProgressReward()


def make_pilot(job: Job, world_name: str, encoder_path: Path | None = None, fresh: bool = False) -> Trained:
    """Train with SAC. `fresh` discards an unfinished run at the same place, which would otherwise be resumed."""
    start = LearnedPilot.load(pilot_path(job.start)) if job.start else None
    encoder = start.encoder if start and not encoder_path else Encoder.load(pilot_path(encoder_path or SHIPPED_ENCODER))
    if start and not encoder.speaks_like(start.encoder):
        raise KiangError(f"{job.start} knows only its own encoder, or one made --from it; leave out --encoder or --from")
    recipe = (PilotRecipe(policy=start.shape) if start else PilotRecipe()).overridden(job.overrides)
    earlier = checkpoint_of(pilot_path(job.start)) if job.start else None

    request = WorldRequest(cars=recipe.cars, seed=job.seed, purpose="practise", view=encoder.shape.view)
    if start:
        world_name, request = with_rehearsal(world_name, start.made), replace(request, rehearse=True)
    with open_world(world_name, request) as world:
        if world.info.physical or not world.info.waits:
            raise KiangError(f"training needs a simulator that waits for each command, and {world_name} does not")
        policy = recipe.policy.model_copy(update={"rate_hz": world.info.rate_hz, "car": world.info.car})
        recipe = recipe.model_copy(update={"policy": policy})
        plan = {
            "learner": "sac",
            "world": world_name,
            "seed": job.seed,
            "encoder": digest(encoder.graph.model),
            "recipe": recipe.model_dump(mode="json"),
        }
        made = {"kiang": __version__, **plan, "world": Path(world_name).name}
        first_actor, first_state = start.actor if start else None, earlier.state if earlier else None
        budget = job.begin("Policy", recipe.steps)
        run = Run(job.out, plan, budget, fresh)
        if run.saved_state:
            say(f"Resuming after {budget.steps_done:,} steps.")
        apprentice = Apprentice(recipe, encoder, job.seed, made, first_actor, first_state)
        validation = replace(request, cars=recipe.validation_episodes, purpose="validate")
        path = train(apprentice, world, lambda: open_world(world_name, validation), recipe.reward, run)
    return Trained(path, budget.interrupted, LearnedPilot.load(path).made)
