"""Progress through the files of a large recording."""

from collections.abc import Collection, Iterator
from typing import TypeVar

from vehicle.progress import progress_bar

_Item = TypeVar("_Item")


def tracked(label: str, items: Collection[_Item]) -> Iterator[_Item]:
    with progress_bar(label, len(items)) as bar:
        for item in items:
            yield item
            bar.update()
