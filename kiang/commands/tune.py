"""`kiang tune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from controllers.sense_names import SENSE_NAMES
from kiang.console import PATH, Choice, finite, json_option, preset_option, report, seed_option, set_option
from kiang.registry import CONTROLLERS
from kiang.signals import INTERRUPTED_STATUS
from kiang.world_options import world_options
from vehicle.activity import doing

if TYPE_CHECKING:
    from kiang.worlds import WorldRequest

_KINDS = ["sac", "ppo", "dqn", "ddpg", "clone", "classifier", *CONTROLLERS]


@click.command("tune")
@click.argument("kind", type=Choice(_KINDS))
@click.option("--out", type=PATH, metavar="FILE.toml", help="The preset to write.  [default: KIND-preset.toml]")
@click.option("--world", default="sim", metavar="W", help="Where each trial drives.")
@click.option("--trials", type=click.IntRange(1, 10_000), default=30, help="In all. Raise it to go on with a search.")
@click.option(
    "--minutes", type=click.FloatRange(0, 1e6, min_open=True), callback=finite, help="Start no trial after this long."
)
@click.option(
    "--search",
    multiple=True,
    metavar="NAME=RANGE",
    help="A setting to search, as NAME=LOW:HIGH or NAME=A/B/C.  [default: those that matter most]",
)
@click.option("--workers", type=click.IntRange(1, 1024), help="Trials at once.  [default: one for each core]")
@click.option("--ray", metavar="HOST:PORT", help="Run the trials on this Ray cluster.")
@click.option("--fresh", is_flag=True, help="Discard an earlier search at --out, rather than resume it.")
@click.option("--steps", type=click.IntRange(1), help="Of each trial's training.  [default: as `kiang train`]")
@click.option(
    "--observe",
    type=Choice(SENSE_NAMES),
    help="What a learner sees.  [default: latent]",
)
@click.option("--encoder", type=PATH, help="An encoder, or a pilot's.  [default: the shipped one]")
@click.option("--from", "start", type=PATH, metavar="P", help="The pilot that each trial starts from.")
@click.option("--data", type=PATH, multiple=True, metavar="REC", help="For a clone or a classifier.")
@preset_option
@set_option
@world_options
@seed_option
@json_option
@doing("Searching")
def command(
    kind: str,
    out: Path | None,
    preset: Path | None,
    overrides: tuple[str, ...],
    request: "WorldRequest",
    as_json: bool,
    **given: Any,
) -> None:
    """Search a learner's or controller's settings, and save the best as a preset.

    Poor trials are cut short. Ctrl-C saves, and the same command resumes.
    """
    from kiang.preset_file import Preset
    from kiang.tuning.search import SearchOptions, tune
    from kiang.tuning.subjects import subject_of

    searching = {name: given.pop(name) for name in ("trials", "minutes", "search", "workers", "ray", "fresh")}
    if preset:
        earlier, searched = Preset.read(preset, kind), {text.partition("=")[0].strip() for text in searching["search"]}
        overrides = (*(each for each in earlier.assignments if each.partition("=")[0] not in searched), *overrides)
        given["observe"] = given["observe"] or earlier.observe
    subject = subject_of(kind, fixed=overrides, request=request, **given)
    result = tune(subject, SearchOptions(out or Path(f"{kind}-preset.toml"), **searching))

    use = f"calibrate {kind} --no-search" if kind in CONTROLLERS else f"train {kind}"
    untuned = "" if result["untuned_score"] is None else f", against {result['untuned_score']:.4g} with nothing changed"
    lines = [
        f"{'Interrupted. ' * result['interrupted']}{result['trials']} trials, of which {result['pruned']} were pruned "
        f"and {result['failed']} failed.",
        f"The best scored {result['score']:.4g}{untuned} ({subject.meaning}).",
        *(f"  {name} = {value}" for name, value in result["settings"].items()),
        f"Saved {result['out']}. Use it with: kiang {use} --preset {result['out']} --out NAME.pilot",
    ]
    report(result, "\n".join(lines), as_json)
    if result["interrupted"]:
        raise SystemExit(INTERRUPTED_STATUS)
