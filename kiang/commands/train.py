"""`kiang train`: learn an encoder or a pilot."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kiang.console import (
    PATH,
    effort_option,
    finite,
    json_option,
    listen_option,
    report,
    save_unfamiliar_option,
    seed_option,
    set_option,
)
from kiang.world_options import world_options

if TYPE_CHECKING:
    from kiang.training.job import Job, Trained

_INTERRUPTED = 130
SHAPINGS = {
    "threshold": "reward.threshold=0.15",
    "gaussian": "reward.gaussian=1",
    "moving-average": "policy.actions.steering_average=3",
    "rate-limit": "policy.actions.max_steering_rate=6",
}


@click.group("train")
def command() -> None:
    """Learn an encoder from frames, or a pilot by driving."""


def _training(steps_help: str) -> Callable[[Callable[..., "Trained"]], Callable[..., None]]:
    """Gives a subcommand the options that all training has, as a `Job`, and reports what it made."""

    def decorate(train: Callable[..., "Trained"]) -> Callable[..., None]:
        @click.option("--out", type=PATH, required=True, help="The file to write. Logs go in a folder beside it.")
        @click.option("--from", "start", type=PATH, help="Go on from this file's weights.")
        @click.option("--steps", type=click.IntRange(1), help=steps_help)
        @click.option(
            "--minutes", type=click.FloatRange(0, 1e6, min_open=True), callback=finite, help="Stop after this long."
        )
        @seed_option
        @set_option
        @json_option
        @functools.wraps(train)
        def run(as_json: bool, **options: Any) -> None:
            from kiang.training.job import Job
            from vehicle.budget import run_folder

            job = Job(**{name: options.pop(name) for name in Job.__dataclass_fields__})
            path, interrupted, made = train(job, **options)
            validation = ", ".join(f"{name} {value:.3g}" for name, value in (made["validation"] or {}).items())
            validation = validation and f" Validation: {validation}."
            report(
                {
                    "out": str(path),
                    "interrupted": interrupted,
                    "steps": made["steps"],
                    "validation": made["validation"],
                },
                f"{'Interrupted. ' * interrupted}Saved {path}, from step {made['steps']:,}.{validation}\n"
                f"Logs are in {run_folder(job.out)}; `tensorboard --logdir` shows them.",
                as_json,
            )
            if interrupted:
                raise SystemExit(_INTERRUPTED)

        return run

    return decorate


@command.command()
@click.option("--data", type=PATH, multiple=True, metavar="REC...", help="Tubs, Udacity recordings or image folders.")
@click.argument("more_data", type=PATH, nargs=-1, metavar="")
@click.option(
    "--world", help="Also learn from sim or wild, with or without :TRACK.  [default: sim, if there is no --data]"
)
@click.option("--kind", type=click.Choice(["vae", "ae"], case_sensitive=False), help="[default: vae]")
@click.option("--latent-size", type=int, help="[default: 32]")
@click.option("--crop-top", type=float, help="Share of the picture above the horizon.  [default: 0.25; wild: 0.2]")
@_training("Gradient steps.")
def encoder(
    job: "Job", data: tuple[Path, ...], more_data: tuple[Path, ...], world: str | None, **shape: Any
) -> "Trained":
    """Learn to squeeze frames into latents. Reconstruction sheets appear beside the logs."""
    from dataclasses import replace

    from kiang.training.encoders import make_encoder

    shape["view.crop_top"] = shape.pop("crop_top")
    chosen = tuple(f"shape.{name}={value}" for name, value in shape.items() if value is not None)
    return make_encoder(replace(job, overrides=chosen + job.overrides), data + more_data, world)


@command.command()
@click.option("--world", default="sim", metavar="W", help="sim, sim:TRACK, donkey://..., udacity://... or carracing.")
@click.option(
    "--encoder",
    "encoder_path",
    type=PATH,
    help="An encoder, or a pilot's. `new` collects frames and trains one first.  [default: the shipped one]",
)
@click.option("--observe", type=click.Choice(["latent"]), default="latent", expose_value=False, help="What it sees.")
@click.option(
    "--reward",
    help="progress, centred-speed, average-throttle, last-throttle, cross-track, score or FILE.py:FUNCTION; "
    "or a sum, such as 'progress + 0.5*cross-track'.  [default: progress]",
)
@click.option("--shaping", type=click.Choice(list(SHAPINGS), case_sensitive=False), multiple=True, help="Of steering.")
@click.option(
    "--recipe",
    "recipe_name",
    type=click.Choice(["fast", "frugal"], case_sensitive=False),
    help="frugal spends computing to save steps.  [default: fast in the built-in simulator, frugal elsewhere]",
)
@click.option("--fresh", is_flag=True, help="Discard an unfinished run at --out, rather than resume it.")
@world_options
@listen_option
@save_unfamiliar_option
@_training("Control steps, summed over all cars.")
def sac(job: "Job", world: str, reward: str | None, shaping: tuple[str, ...], **options: Any) -> "Trained":
    """Learn a pilot with Soft Actor-Critic. Ctrl-C saves, and the same command resumes."""
    from dataclasses import replace

    from kiang.training.pilots import make_pilot
    from kiang.training.real_time import Watching

    chosen = [SHAPINGS[name] for name in shaping] + [f"reward.terms={reward}"] * (reward is not None)
    watching = Watching(options.pop("listen"), options.pop("save_unfamiliar"))
    return make_pilot(replace(job, overrides=(*chosen, *job.overrides)), world, watching=watching, **options)


@command.command()
@effort_option
@_training("Not used: --effort sets the length.")
def pretrained(job: "Job", effort: float) -> "Trained":
    """Rebuild the shipped pilot from nothing, on the built-in simulator alone."""
    from kiang.training.pretrained import make_pretrained

    if job.start or job.steps or job.minutes:
        raise click.UsageError("this starts from nothing, and --effort sets its length")
    return make_pretrained(job, effort)
