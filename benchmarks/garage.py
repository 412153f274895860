"""The garage in Chromium: how soon it opens, a new user's first lap, the live view, watching a run, and scrubbing.

python -m benchmarks.garage [PART...] [--cold] [--repeats N]

--cold starts with the simulator not yet compiled, as after an install.
"""

import argparse
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from playwright.sync_api import Browser, Page

from parts.recordings.writer import TubWriter
from tests.chromium import chromium
from tests.garage_user import LAPTOP, Garage, draw_and_train
from tests.tubs import CAR, moment

GRID = ["pretrained", "mpc", "pid", "pretrained"] * 2
RACE_SECONDS = 10
TUB_FRAMES, SEEKS = 50_000, 200

COUNT_FRAMES = """async (seconds) => {
    const [moves, pictures] = [[], []];
    const draw = CanvasRenderingContext2D.prototype.drawImage;
    CanvasRenderingContext2D.prototype.drawImage = function (...given) {
        if (this.canvas.closest("#camera")) pictures.push(performance.now());
        draw.apply(this, given);
    };
    const car = document.querySelector("#race-map .car");
    new MutationObserver(() => moves.push(performance.now())).observe(car, { attributes: true });
    await new Promise((done) => setTimeout(done, 1000 * seconds));
    return [moves, pictures];
}"""
SEEK = """async (frame) => {
    const [scrubber, position] = ["scrubber", "position"].map((id) => document.getElementById(id));
    const started = performance.now();
    scrubber.value = frame;
    scrubber.dispatchEvent(new Event("input"));
    do await new Promise(requestAnimationFrame);
    while (!position.textContent.endsWith(`record ${frame}`));
    return performance.now() - started;
}"""


@contextmanager
def new_garage(browser: Browser) -> Iterator[tuple[Garage, Page, float]]:
    """Also a blank page, and when the command was given."""
    with tempfile.TemporaryDirectory() as folder, browser.new_context(viewport=LAPTOP) as context:
        context.set_default_timeout(600_000)
        page, started = context.new_page(), time.monotonic()
        with Garage(Path(folder)) as garage:
            yield garage, page, started


def opening(browser: Browser, repeats: int) -> str:
    seconds = []
    for _ in range(repeats):
        with new_garage(browser) as (garage, page, started):
            page.goto(garage.link)
            page.locator("#shelf button").first.wait_for()
            seconds.append(time.monotonic() - started)
    return f"Usable {statistics.median(seconds):.2f} s after the command (slowest {max(seconds):.2f} s; target 2 s)"


def journey(browser: Browser, repeats: int) -> str:
    with new_garage(browser) as (garage, page, started):
        page.goto(garage.link)
        draw_and_train(page, "bean")
        lap = page.locator("#practice-laps .good").first.inner_text()
        return f"From the command to a watched lap ({lap}): {time.monotonic() - started:.0f} s (target 90 s)"


def race(browser: Browser, repeats: int) -> str:
    with new_garage(browser) as (garage, page, _):
        page.goto(f"{garage.link}#race?track=circuit&pilots={json.dumps(GRID)}")
        page.locator("#race-clock", has_text="0:02").wait_for()
        moves, pictures = (np.diff(times) for times in page.evaluate(COUNT_FRAMES, RACE_SECONDS))
    return (
        f"With {len(GRID)} cars: map {1e3 / moves.mean():.1f} fps, camera {1e3 / pictures.mean():.1f} fps, "
        f"99% of the map's frames within {np.percentile(moves, 99):.0f} ms (target 30 fps)"
    )


def watching(browser: Browser, repeats: int) -> str:
    """The same run, in turn with the page closed and open. Its own clock leaves out the start of its process."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    with new_garage(browser) as (garage, page, _):
        for number, watched in enumerate([False, True] * repeats):
            garage.ask("run/start", {"name": f"run{number}", "track": "circuit"})
            page.goto(f"{garage.link}#train" if watched else "about:blank")
            garage.wait_for_training()
            run = garage.ask(f"run?name=run{number}")
            assert run["state"] == "finished", run["why"]
            seconds[watched].append(run["seconds"])
    alone, watched_time = (statistics.median(seconds[watched]) for watched in (False, True))
    return (
        f"A ray DQN takes {alone:.1f} s, and watched {watched_time:.1f} s: {watched_time / alone - 1:+.0%} (target 15%)"
    )


def scrubbing(browser: Browser, repeats: int) -> str:
    """While the pilot's predictions are still being worked out, which is the worst case."""
    with new_garage(browser) as (garage, page, _):
        moments = [moment(number) for number in range(500)]
        with TubWriter(garage.folder / "tub", CAR) as tub:
            for first in range(0, TUB_FRAMES, len(moments)):
                tub.write([each._replace(capture_time=each.capture_time + first / 20) for each in moments])
        started = time.monotonic()
        page.goto(f"{garage.link}#recordings")
        page.locator("#position", has_text="record 0").wait_for()
        opened = time.monotonic() - started
        delays = [page.evaluate(SEEK, frame) for frame in np.random.default_rng(0).choice(TUB_FRAMES, SEEKS).tolist()]
    median, slow, slowest = np.percentile(delays, [50, 99, 100])
    return (
        f"A tub of {TUB_FRAMES:,} frames opens in {opened:.1f} s. A frame shows in {median:.0f} ms, "
        f"99% in {slow:.0f} ms, the slowest in {slowest:.0f} ms (target 100 ms)"
    )


PARTS = {part.__name__: part for part in (opening, journey, race, watching, scrubbing)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--cold", action="store_true")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")
    with chromium() as browser, tempfile.TemporaryDirectory() as cache:
        if arguments.cold:
            os.environ["NUMBA_CACHE_DIR"] = cache
        for name in arguments.parts or PARTS:
            print(PARTS[name](browser, arguments.repeats), flush=True)


if __name__ == "__main__":
    main()
