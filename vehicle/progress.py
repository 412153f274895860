"""Progress bars."""

import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from vehicle.activity import doing

_Item = TypeVar("_Item")


@contextmanager
def progress_bar(label: str, total: float, layout: str = "{n_fmt}/{total_fmt} ") -> Iterator[tqdm]:
    """On standard error: live in a terminal, and a line now and then in a log. A short job shows none."""
    live = sys.stderr.isatty()
    bar = tqdm(
        desc=label,
        total=total,
        file=sys.stderr if live else _Log(),
        position=None if live else 0,
        bar_format="{desc}: {percentage:3.0f}%|{bar:12}| " + layout + "[{elapsed}<{remaining}]{postfix}",
        mininterval=0.25 if live else 5,
        miniters=0,
        delay=1,
    )

    def show() -> None:
        bar.delay = 0  # or it would not know that it has a line to end
        bar.refresh()

    with bar, doing(show):
        yield bar


def tracked(label: str, items: Collection[_Item]) -> Iterator[_Item]:
    with progress_bar(label, len(items)) as bar:
        for item in items:
            yield item
            bar.update()


class _Log:
    """Gives each state of a bar a line of its own."""

    def write(self, text: str) -> None:
        if line := text.strip():
            print(line, file=sys.stderr, flush=True)
