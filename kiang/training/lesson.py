"""Everything that a learner needs to know, in a form that can be handed to another process."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from controllers.learned_pilot import LearnedPilot
from kiang import __version__
from kiang.console import say
from kiang.training.job import Job, short_name
from kiang.training.recipes import LEARNERS, PilotRecipe
from srl.encoder import Encoder
from vehicle.settings import Settings

if TYPE_CHECKING:
    from controllers.learning.apprentice import Apprentice
    from controllers.learning.run import Run


def without_address(world: str) -> str:
    """A simulator that comes back on another host or port is still the same world."""
    return re.sub(r"://[^/]*", "://", world)


class Materials(NamedTuple):
    """The files that a lesson names, each read once."""

    start: LearnedPilot | None
    encoder: Encoder | None

    @classmethod
    def load(cls, start_path: Path | None, encoder_path: Path | None) -> Self:
        start = LearnedPilot.load(start_path) if start_path else None
        if start and encoder_path == start_path:
            return cls(start, start.encoder)
        return cls(start, Encoder.load(encoder_path) if encoder_path else None)


class Lesson(Settings):
    job: Job
    world: str
    encoder: Path | None
    recipe: PilotRecipe
    fresh: bool
    cars: int = 1

    def begin(self, materials: Materials | None = None) -> tuple["Apprentice", "Run"]:
        """This is where PyTorch is loaded. Pass the `materials` if they have been read already."""
        from controllers.learning.apprentice import Apprentice
        from controllers.learning.run import Run, checkpoint_of, digest

        job, recipe, world = self.job, self.recipe, without_address(self.world)
        start, encoder = materials or Materials.load(job.start, self.encoder)
        plan = {
            "learner": recipe.learner,
            "world": world,
            "number of cars": self.cars,
            "seed": job.seed,
            "from": start and digest(start.actor.model),
            "encoder": encoder and digest(encoder.graph.model),
            "recipe": recipe.model_dump(mode="json", exclude=set[str](LEARNERS) - {recipe.learner}),
        }
        made = {"kiang": __version__, **plan, "world": short_name(world)}
        same_learner = start and start.made.get("learner") == recipe.learner
        earlier = checkpoint_of(job.start) if job.start and same_learner else None
        apprentice = Apprentice(recipe, encoder, job.seed, made, start, earlier.arrays if earlier else None)
        run = Run(job.out, plan, job.begin("Policy", recipe.steps), self.fresh, recipe.keep_safest)
        if run.saved_state:
            say(f"Resuming after {run.budget.steps_done:,} steps.")
        return apprentice, run
