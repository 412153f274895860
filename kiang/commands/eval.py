"""`kiang eval`: score pilots in closed loop, and compare them."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from kiang.console import PATH, finite, json_option, report, say, seed_option
from kiang.world_options import world_options
from vehicle.activity import doing


@click.command("eval")
@click.argument("pilots", nargs=-1, required=True, metavar="PILOT...")
@click.option("--world", default="sim", help="Where to drive. `sim` is the unseen loops.")
@click.option(
    "--episodes",
    type=click.IntRange(1, 1_000_000),
    help="Each is one lap, from rest.  [default: 100, or 5 in an outside simulator]",
)
@click.option(
    "--seconds",
    type=click.FloatRange(0, 1e6, min_open=True),
    callback=finite,
    help="An episode's time limit.  [default: the world's own]",
)
@click.option("--person", "people", type=PATH, multiple=True, metavar="REC", help="Add a person's recorded drive.")
@click.option("--baseline/--no-baseline", default=None, help="Add a random pilot.  [default: in a comparison]")
@click.option(
    "--best", type=PATH, metavar="FILE", help="Pick the best pilot on other episodes, save it here, score it."
)
@click.option("--plot", type=PATH, metavar="FILE", help="Draw the results, as .png, .svg or .pdf.")
@click.option("--video", type=PATH, metavar="FILE", help="Film the pilots side by side, as .webm.")
@click.option("--show", "shown", type=click.IntRange(0), default=0, help="The episode in the plot and the video.")
@world_options
@seed_option
@json_option
@doing("Evaluating")
def command(
    pilots: tuple[str, ...],
    people: tuple[Path, ...],
    baseline: bool | None,
    best: Path | None,
    plot: Path | None,
    video: Path | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Count pilots' clean laps and time them, all on the same episodes.

    A PILOT is a file or a built-in name, `random`, FILE.run for all of a run's checkpoints, or FILE@STEP for one.
    """
    from kiang.evaluation import describe
    from kiang.outputs import PLOTS, VIDEOS, check_output
    from kiang.scoring.comparison import Trial
    from kiang.scoring.films import film_comparison
    from kiang.scoring.lineup import RANDOM, files_of, line_up
    from kiang.scoring.tables import comparison_table

    for path, suffixes in ((best, (".pilot",)), (plot, PLOTS), (video, VIDEOS)):
        if path:
            check_output(path, suffixes, files_of(pilots))
    if plot:
        from kiang.scoring.plots import plot_comparison

    trial, entries = Trial(filming=video is not None, **options), line_up(pilots, options["seed"])
    recorded = [trial.replay(path) for path in people]
    result: dict[str, Any] = {}
    texts = []
    with closing(trial):
        if len(entries) > 1:
            trial.check(entries)
        if best:
            name, pilot, candidates = trial.pick(entries)
            pilot.save(best)
            entries, result = [(name, pilot)], {"picked": name, "candidates": [row.as_json() for row in candidates]}
            texts += [
                comparison_table(result["candidates"]),
                f"{name} is best on the validation episodes: saved {best}",
            ]
        alone = len(entries) == 1
        if baseline is None:
            baseline = len(entries) + len(people) > 1
        if baseline and RANDOM not in map(str.lower, pilots):
            entries += line_up([RANDOM], trial.seed)
        rows = [trial.drive(name, pilot) for name, pilot in entries] + recorded

    if alone:
        result |= rows[0].results
    if len(rows) > 1:
        result["pilots"] = [row.as_json() for row in rows]
    texts.append(comparison_table(result["pilots"]) if len(rows) > 1 else describe(rows[0].results))
    report(result, "\n\n".join(texts), as_json)
    if plot:
        plot_comparison(rows, f"{trial.world}, seed {trial.seed}", trial.shown, plot)
        say(f"Plotted in {plot}")
    if video:
        film_comparison(rows, f"Episode {trial.shown}", video)
        say(f"Filmed in {video}")
