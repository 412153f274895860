"""The newest pictures of the drive, handed from the loop to whoever is watching."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from parts.pictures import jpeg, shrunk

_WIDTH = 320
_JPEG_QUALITY = 75


class LiveView:
    """Pictures are compressed on the viewers' thread: once however many are watching, and not at all if none is."""

    def __init__(self, feeds: Sequence[str]) -> None:
        self.feeds = list(feeds)
        self._pictures: Sequence[np.ndarray | None] = ()
        self._encoded: tuple[object, list[bytes]] = ((), [])
        self._next: asyncio.Future[None] | None = None

    def show(self, pictures: Sequence[np.ndarray | None]) -> None:
        """From the loop's thread: one RGB picture, or None, for each feed."""
        self._pictures = pictures
        waiting, self._next = self._next, None
        if waiting:
            with suppress(RuntimeError):  # the server has just closed
                waiting.get_loop().call_soon_threadsafe(waiting.set_result, None)

    async def changed(self) -> None:
        waiting = self._next
        if waiting is None:
            waiting = asyncio.get_running_loop().create_future()
            self._next = waiting
        await asyncio.shield(waiting)

    def jpegs(self) -> list[bytes]:
        """Each starts with one byte: the number of its feed."""
        pictures = self._pictures
        if self._encoded[0] is not pictures:
            shown = [(feed, picture) for feed, picture in enumerate(pictures) if picture is not None]
            self._encoded = (
                pictures,
                [bytes([feed]) + jpeg(shrunk(picture, _WIDTH), _JPEG_QUALITY) for feed, picture in shown],
            )
        return self._encoded[1]
