"""Everything that a learner needs to know, in a form that can be handed to another process."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from controllers.learned_pilot import LearnedPilot
from kiang import __version__
from kiang.console import say
from kiang.training.job import Job, short_name
from kiang.training.recipes import PilotRecipe
from srl.encoder import Encoder
from vehicle.settings import Settings

if TYPE_CHECKING:
    from controllers.learning.apprentice import Apprentice
    from controllers.learning.run import Run


def without_address(world: str) -> str:
    """A simulator that comes back on another host or port is still the same world."""
    return re.sub(r"://[^/]*", "://", world)


class Lesson(Settings):
    job: Job
    world: str
    encoder: Path
    recipe: PilotRecipe
    fresh: bool

    def begin(self) -> tuple["Apprentice", "Run"]:
        """This is where PyTorch is loaded."""
        from controllers.learning.apprentice import Apprentice
        from controllers.learning.run import Run, checkpoint_of, digest

        job, encoder = self.job, Encoder.load(self.encoder)
        world = without_address(self.world)
        plan = {
            "learner": "sac",
            "world": world,
            "seed": job.seed,
            "encoder": digest(encoder.graph.model),
            "recipe": self.recipe.model_dump(mode="json"),
        }
        made = {"kiang": __version__, **plan, "world": short_name(world)}
        first_actor = LearnedPilot.load(job.start).actor if job.start else None
        earlier = checkpoint_of(job.start) if job.start else None
        run = Run(job.out, plan, job.begin("Policy", self.recipe.steps), self.fresh)
        if run.saved_state:
            say(f"Resuming after {run.budget.steps_done:,} steps.")
        return Apprentice(self.recipe, encoder, job.seed, made, first_actor, earlier.arrays if earlier else None), run
