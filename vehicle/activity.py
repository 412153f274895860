"""What the program is busy with, so that a command can say so whenever it has been quiet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Activity = str | Callable[[], object] | None
"""A few words, a function that shows a progress bar, or None while a child process shows its own."""

under_way: list[Activity] = []
"""The innermost is last."""


@contextmanager
def doing(activity: Activity) -> Iterator[None]:
    """Also a decorator. It prints nothing itself. Never put it round a prompt, which would be written over."""
    under_way.append(activity)
    try:
        yield
    finally:
        under_way.remove(activity)
