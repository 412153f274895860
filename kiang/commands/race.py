"""`kiang race`: pilots against each other, on one track."""

from contextlib import nullcontext
from pathlib import Path

import click

from kiang.console import PATH, json_option, report, say, seed_option
from vehicle.activity import doing


@click.command("race")
@click.argument("pilots", nargs=-1, required=True, metavar="PILOT...")
@click.option("--world", default="sim", help="A world of the built-in simulator. In `sim`, the seed picks the loop.")
@click.option("--laps", type=click.IntRange(1, 1000), default=3, help="An open road is raced once.")
@click.option(
    "--traffic", type=click.IntRange(0), metavar="CARS", help="Slower cars to pass.  [default: the road's own]"
)
@click.option("--video", type=PATH, metavar="FILE", help="Film the race, as .webm.")
@click.option("--config", type=PATH, metavar="FILE", help="The car that all drive.  [default: car.toml, if any]")
@seed_option
@json_option
@doing("Racing")
def command(
    pilots: tuple[str, ...],
    world: str,
    laps: int,
    traffic: int | None,
    video: Path | None,
    config: Path | None,
    seed: int,
    as_json: bool,
) -> None:
    """Race pilots on one track, where they see and bump each other.

    They start in the order given. Each PILOT is named as for `kiang eval`.
    """
    from kiang.outputs import VIDEOS, check_output
    from kiang.racing import Race
    from kiang.scoring.films import filming
    from kiang.scoring.lineup import line_up
    from kiang.scoring.tables import race_table
    from kiang.worlds import WorldRequest
    from vehicle.progress import progress_bar

    if video:
        check_output(video, VIDEOS)
    entries = line_up(pilots, seed)
    frames = any(pilot.view for _, pilot in entries)
    request = WorldRequest(frames=frames).with_config(config)
    race = Race(entries, world, seed=seed, laps=laps, traffic=traffic, request=request)
    with filming(race, video) if video else nullcontext() as film, progress_bar("Racing", 100, layout="") as bar:
        while not race.over:
            if film:
                film()
            race.step()
            bar.update(max(int(100 * race.completed) - bar.n, 0))
    standings = race.standings()
    result = {"laps": race.laps, "standings": [standing._asdict() for standing in standings]}
    report(result, race_table(standings), as_json)
    if video:
        say(f"Filmed in {video}")
