"""`kiang train clone` and `kiang train classifier`."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kiang.console import PATH, Choice, finite
from kiang.training_options import training

if TYPE_CHECKING:
    from kiang.training.job import Job, Trained

_CLASSES = ("left", "straight", "right")


def _recording_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--throttle", type=click.FloatRange(0, 1, min_open=True), callback=finite, help="Hold this throttle."
        ),
        click.option("--speed", type=click.FloatRange(0, 120, min_open=True), callback=finite, help="Hold these m/s."),
        click.argument("more_data", type=PATH, nargs=-1, metavar=""),
        click.option(
            "--data", type=PATH, multiple=True, required=True, metavar="REC...", help="Tubs or Udacity recordings."
        ),
    ):
        command = option(command)
    return command


def _errors(score: dict[str, Any]) -> str:
    throttle = f", throttle RMSE {score['throttle_rmse']:.3f}" if "throttle_rmse" in score else ""
    return (
        f"\nOn frames that it had not learned from: steering RMSE {score['steering_rmse']:.3f} "
        f"(a constant's is {score['constant_steering_rmse']:.3f}){throttle}."
    )


def _confusion(score: dict[str, Any]) -> str:
    rows = [
        ("", [f"chose {name}" for name in _CLASSES]),
        *((f"driver {name}", counts) for name, counts in zip(_CLASSES, score["confusion"], strict=True)),
    ]
    table = "\n".join(f"{label:15}" + "".join(f"{cell:>16}" for cell in cells) for label, cells in rows)
    return (
        f"\nOn frames that it had not learned from, with steering beyond {score['threshold']:.2g} as a turn:\n{table}\n"
        f"Accuracy {score['accuracy']:.1%} (always straight: {score['always_straight']:.1%}), "
        f"balanced accuracy {score['balanced_accuracy']:.1%}."
    )


@click.command()
@_recording_options
@click.option(
    "--observe",
    type=Choice(["latent", "pixels"]),
    help="An encoder's latent, or pixels, from scratch.  [default: latent]",
)
@click.option("--encoder", "encoder_path", type=PATH, help="An encoder, or a pilot's.  [default: the shipped one]")
@training("Gradient steps.", _errors)
def clone(job: "Job", data: tuple[Path, ...], more_data: tuple[Path, ...], **options: Any) -> "Trained":
    """Learn to steer and throttle as a recording's driver did."""
    from kiang.training.imitation import make_imitator

    return make_imitator(job, data + more_data, "clone", **options)


@click.command()
@_recording_options
@training("Gradient steps.", _confusion)
def classifier(job: "Job", data: tuple[Path, ...], more_data: tuple[Path, ...], **options: Any) -> "Trained":
    """Learn left, straight or right from a recording."""
    from kiang.training.imitation import make_imitator

    return make_imitator(job, data + more_data, "classifier", **options)
