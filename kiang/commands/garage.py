"""`kiang garage`: the web app."""

from pathlib import Path

import click


@click.command("garage")
@click.option("--port", type=click.IntRange(0, 65535), default=8880, help="0 picks a free one.")
@click.option(
    "--workspace",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="The only folder that it reads and writes.",
)
@click.option("--browser/--no-browser", default=True, help="Open the page, when started from a terminal.")
def command(port: int, workspace: Path, browser: bool) -> None:
    """Draw a track, train, watch and race in the browser."""
    from kiang.garage.server import serve

    serve(workspace, port, browser)
