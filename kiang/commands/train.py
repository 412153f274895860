"""`kiang train`: learn an encoder or a pilot."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from controllers.sense_names import SENSE_NAMES
from kiang.console import PATH, Choice, effort_option, listen_option, save_unfamiliar_option
from kiang.imitation_commands import classifier, clone
from kiang.training_options import setting, training
from kiang.world_options import world_options

if TYPE_CHECKING:
    from controllers.learning.recipe import LearnerName
    from kiang.training.job import Job, Trained

SHAPINGS = {
    "threshold": "reward.threshold=0.15",
    "gaussian": "reward.gaussian=1",
    "moving-average": "policy.actions.steering_average=3",
    "rate-limit": "policy.actions.max_steering_rate=6",
}


@click.group("train")
def command() -> None:
    """Learn an encoder from frames, or a pilot by driving or from recordings."""


@command.command()
@click.option("--data", type=PATH, multiple=True, metavar="REC...", help="Tubs, Udacity recordings or image folders.")
@click.argument("more_data", type=PATH, nargs=-1, metavar="")
@click.option(
    "--world", help="Also learn from sim or wild, with or without :TRACK.  [default: sim, if there is no --data]"
)
@click.option("--kind", type=Choice(["vae", "ae"]), help="[default: vae]")
@click.option("--latent-size", type=int, help="[default: 32]")
@click.option("--crop-top", type=float, help="Share of the picture above the horizon.  [default: 0.25; wild: 0.2]")
@training("Gradient steps.")
def encoder(
    job: "Job", data: tuple[Path, ...], more_data: tuple[Path, ...], world: str | None, **shape: Any
) -> "Trained":
    """Learn to squeeze frames into latents. Reconstruction sheets appear beside the logs."""
    from dataclasses import replace

    from kiang.training.encoders import make_encoder

    shape["view.crop_top"] = shape.pop("crop_top")
    chosen = tuple(f"shape.{name}={value}" for name, value in shape.items() if value is not None)
    return make_encoder(replace(job, overrides=chosen + job.overrides), data + more_data, world)


def _add_learner(learner: "LearnerName", method: str, *own_options: Callable[[Any], Any]) -> None:
    @click.option(
        "--world",
        default="sim",
        metavar="W",
        help="One that `kiang --help` lists. The physical car learns over link://HOST.",
    )
    @click.option(
        "--observe",
        type=Choice(SENSE_NAMES),
        help="What it sees. A physical car has no rays or lane.  [default: latent]",
    )
    @click.option(
        "--encoder",
        "encoder_path",
        type=PATH,
        help="An encoder, or a pilot's. `new` collects frames and trains one first.  [default: the shipped one]",
    )
    @setting("--hidden", "policy.hidden={}", metavar="N,N...", help="The sizes of the network's layers.")
    @setting(
        "--sequence",
        "policy.sequence={}",
        "policy.recurrent=true",
        type=int,
        help="Make the network recurrent, over this many steps.",
    )
    @setting("--speed", "policy.actions.hold_speed={}", type=float, help="Hold this many m/s, and learn only to steer.")
    @setting(
        "--reward",
        "reward.terms={}",
        help="progress, centred-speed, average-throttle, last-throttle, cross-track, score or FILE.py:FUNCTION; "
        "or a sum, such as 'progress + 0.5*cross-track'.  [default: progress]",
    )
    @click.option("--shaping", type=Choice(list(SHAPINGS)), multiple=True, help="Of steering.")
    @click.option(
        "--recipe",
        "recipe_name",
        type=Choice(["fast", "frugal", "game"]),
        help="[default: fast in the built-in simulator, game in carracing, and elsewhere frugal, which saves steps]",
    )
    @click.option("--fresh", is_flag=True, help="Discard an unfinished run at --out, rather than resume it.")
    @world_options
    @listen_option
    @save_unfamiliar_option
    @training("Control steps, summed over all cars.")
    def train(
        job: "Job", world: str, shaping: tuple[str, ...], chosen: Sequence[str] = (), **options: Any
    ) -> "Trained":
        from dataclasses import replace

        from kiang.training.pilots import make_pilot
        from kiang.training.real_time import Watching

        job = replace(job, overrides=(*(SHAPINGS[name] for name in shaping), *chosen, *job.overrides))
        watching = Watching(options.pop("listen"), options.pop("save_unfamiliar"))
        return make_pilot(job, world, learner=learner, watching=watching, **options)

    for option in own_options:
        train = option(train)
    command.command(learner, help=f"Learn a pilot with {method}. Ctrl-C saves, and the same command resumes.")(train)


def _actions_option(*kinds: str) -> Callable[[Any], Any]:
    choice = Choice([*kinds, "buckets", "incremental", "grid", "own"])
    return setting("--actions", "policy.actions.kind={}", type=choice, help="What it chooses from.")


_add_learner("sac", "Soft Actor-Critic")
_add_learner("ppo", "proximal policy optimisation", _actions_option("continuous"))
_add_learner(
    "dqn",
    "deep Q-learning",
    setting("--dueling/--no-dueling", "dqn.dueling={}", help="Learn a value and advantages.  [default: on]"),
    setting("--double/--no-double", "dqn.double={}", help="Use double Q-learning's targets.  [default: on]"),
    _actions_option(),
)
_add_learner("ddpg", "the deep deterministic policy gradient")
command.add_command(clone)
command.add_command(classifier)


@command.command()
@effort_option
@training("Not used: --effort sets the length.")
def pretrained(job: "Job", effort: float) -> "Trained":
    """Rebuild the shipped pilot from nothing, on the built-in simulator alone."""
    from kiang.training.pretrained import make_pretrained

    if job.start or job.steps or job.minutes:
        raise click.UsageError("this starts from nothing, and --effort sets its length")
    return make_pretrained(job, effort)
