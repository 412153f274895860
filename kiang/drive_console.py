"""What `kiang drive` prints while it runs."""

import io
import queue
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import click
import segno

from vehicle.activity import under_way
from vehicle.safety import Mode

_REFRESH_SECONDS = 0.2
_CLOSING_SECONDS = 2.0


class DriveConsole:
    """Prints from its own thread, because a terminal on a stalled SSH connection blocks whoever writes to it."""

    def __init__(self) -> None:
        self.status: Callable[[], dict[str, Any]] | None = None
        """Set it to keep a live line at the foot of a terminal."""
        self._messages: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._live = sys.stderr.isatty()
        self._thread = threading.Thread(target=self._keep_printing, name="console", daemon=True)

    def tell(self, message: str) -> None:
        self._messages.put(message)

    def show_links(self, links: list[str]) -> None:
        self.tell(f"Phone page: {'  or  '.join(links)}")
        if not links[0].startswith(("http://127.", "http://[::1]")):  # no phone can reach those
            self.tell(qr_code(links[0]))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._messages.put(None)
        self._thread.join(_CLOSING_SECONDS)

    def _keep_printing(self) -> None:
        wipe = "\r\x1b[K" if self._live else ""
        with suppress(OSError):  # the terminal has gone
            while True:
                try:
                    message = self._messages.get(timeout=_REFRESH_SECONDS)
                except queue.Empty:
                    message = ""
                if message == "" and under_way:  # the foot of the terminal says what holds things up
                    continue
                text = wipe + (f"{message}\n" if message else "")
                if self._live and self.status and message is not None:
                    text += _status_line(self.status())[: shutil.get_terminal_size().columns - 1]
                click.echo(text, err=True, nl=False)
                if message is None:
                    return


def qr_code(link: str) -> str:
    drawing = io.StringIO()
    segno.make(link, error="l", micro=False).terminal(drawing, compact=True, border=2)
    return drawing.getvalue().rstrip("\n")


def _status_line(status: dict[str, Any]) -> str:
    fields = [
        "ARMED" if status["armed"] else "disarmed",
        Mode(status["mode"]).label,
        f"throttle {status['throttle']:+.2f} (cap {status['throttle_cap']:.2f})",
        f"{status['rate_hz']:.0f} Hz, {status['latency_ms']:.0f} ms",
    ]
    if status["recorded"] is not None:
        fields.append(f"{'REC ' * status['recording']}{status['recorded']} frames")
    return " | ".join(fields)
