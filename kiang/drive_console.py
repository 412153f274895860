"""What `kiang drive` prints while it runs, and when it has ended."""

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

from kiang.assembly import Drive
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


def summary(drive: Drive) -> dict[str, Any]:
    controls = drive.controls
    board, recorder = controls.scoreboard, controls.recorder
    return {
        "world": controls.world.name,
        "pilot": controls.pilot_name,
        "frames": drive.ticks,
        "seconds": round(board.seconds + bool(drive.ticks) / controls.world.rate_hz, 3),
        "laps": board.laps,
        "lap_times": [round(lap_time, 3) for lap_time in board.lap_times],
        "departures": board.departures,
        "pilot_counts": dict(pilot.counts) if (pilot := controls.seat.pilot) else {},
        "recorded": recorder.count if recorder else None,
        "recording_problem": recorder.problem if recorder else None,
        "timings": [timing._asdict() for timing in drive.timings()],
    }


def describe(result: dict[str, Any]) -> str:
    lines = [f"Drove {result['seconds']:.1f} s in {result['world']}: {result['frames']} frames."]
    if result["laps"] or result["departures"]:
        best = f" (best {min(result['lap_times']):.2f} s)" if result["lap_times"] else ""
        lines.append(f"Laps: {result['laps']}{best}. Departures: {result['departures']}.")
    lines += [f"{name.replace('_', ' ').capitalize()}: {n}." for name, n in result["pilot_counts"].items() if n]
    if result["recorded"] is not None:
        lines.append(f"Recorded {result['recorded']} frames.")
    if result["recording_problem"]:
        lines.append(f"Warning: {result['recording_problem']}")
    lines.append(f"{'Part':<16}{'median ms':>10}{'p99 ms':>10}")
    lines += [f"{row['part']:<16}{row['median_ms']:>10.3f}{row['p99_ms']:>10.3f}" for row in result["timings"]]
    return "\n".join(lines)
