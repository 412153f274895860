"""What the subcommands of `kiang train` share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from kiang.console import PATH, finite, json_option, preset_option, report, seed_option, set_option
from kiang.signals import INTERRUPTED_STATUS
from vehicle.activity import doing

if TYPE_CHECKING:
    from kiang.training.job import Trained


def _figures(validation: dict[str, Any]) -> str:
    return " Validation: " + ", ".join(f"{name} {value:.3g}" for name, value in validation.items()) + "."


def training(
    steps_help: str, describe: Callable[[dict[str, Any]], str] = _figures
) -> Callable[[Callable[..., "Trained"]], Callable[..., None]]:
    """Gives a subcommand the options that all training has, as a `Job`, and reports what it made."""

    def decorate(train: Callable[..., "Trained"]) -> Callable[..., None]:
        @click.option("--out", type=PATH, required=True, help="The file to write. Logs go in a folder beside it.")
        @click.option("--from", "start", type=PATH, help="Go on from this file's weights.")
        @click.option("--steps", type=click.IntRange(1), help=steps_help)
        @click.option(
            "--minutes", type=click.FloatRange(0, 1e6, min_open=True), callback=finite, help="Stop after this long."
        )
        @seed_option
        @preset_option
        @set_option
        @json_option
        @functools.wraps(train)
        @doing("Training")
        def run(as_json: bool, preset: Path | None, **options: Any) -> None:
            from kiang.outputs import check_trained_output
            from kiang.training.job import Job
            from vehicle.run_folder import run_folder

            kind = click.get_current_context().command.name
            check_trained_output(options["out"], "encoder" if kind == "encoder" else "pilot")
            if preset:
                _apply_preset(preset, kind, options)
            job = Job(**{name: options.pop(name) for name in Job.__dataclass_fields__})
            path, interrupted, made = train(job, **options)
            validation = describe(made["validation"]) if made["validation"] else ""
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
                raise SystemExit(INTERRUPTED_STATUS)

        return run

    return decorate


def _apply_preset(path: Path, kind: str | None, options: dict[str, Any]) -> None:
    from kiang.preset_file import Preset

    preset = Preset.read(path, kind)
    if preset.observe and "observe" in options:
        options["observe"] = options["observe"] or preset.observe
    chosen = {assignment.partition("=")[0] for assignment in options.get("chosen", ())}
    kept = [assignment for assignment in preset.assignments if assignment.partition("=")[0] not in chosen]
    options["overrides"] = (*kept, *options["overrides"])


def setting(name: str, *settings: str, **attributes: Any) -> Callable[[Any], Any]:
    """An option that is short for `--set SETTING=VALUE`."""

    def note(context: click.Context, _: click.Parameter, value: Any) -> None:
        if value is not None:
            context.params.setdefault("chosen", []).extend(setting.format(value) for setting in settings)

    return click.option(name, default=None, callback=note, expose_value=False, **attributes)
