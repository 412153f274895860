"""Training runs. Each is a `kiang train` process of its own, with a note in its run folder of how it went."""

import re
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, Literal

from controllers.learning.run_files import checkpoints
from kiang.console import say
from kiang.garage import workspace
from kiang.garage.api import command_line
from kiang.signals import INTERRUPTED_STATUS
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.run_folder import run_folder
from vehicle.settings import Settings

_NOTE, _OUTPUT = "garage.json", "output.txt"
_LINES_OF_WHY = 12


class Note(Settings):
    version: Literal[1] = 1
    form: dict[str, Any]
    """The Train page's choices. A run is resumed from these, so a note never holds a command to run."""
    state: Literal["stopped", "finished", "failed"] = "stopped"
    why: str = ""


def pilot_of(name: str) -> Path:
    return workspace.PILOTS / f"{name}.pilot"


def newest_policy(name: str) -> tuple[int | None, Path] | None:
    """A run's newest numbered pilot and its step. Once the run has ended, the one that it kept as its best."""
    out = pilot_of(name)
    step, path = max(checkpoints(out).items(), default=(None, out))
    if out.exists() and not (path.exists() and path.stat().st_mtime > out.stat().st_mtime):
        step, path = None, out
    return (step, workspace.inside(path)) if path.exists() else None


class Runs:
    """One trains at a time, so that it has the cores to itself."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._name: str | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._waiter: threading.Thread | None = None

    def _notes(self) -> dict[str, Note]:
        """The newest first. One that cannot be read is left out."""
        notes = {}
        for path in workspace.newest_first(workspace.PILOTS.glob(f"*.pilot.run/{_NOTE}")):
            try:
                notes[path.parent.name.removesuffix(".pilot.run")] = Note.model_validate_json(path.read_bytes())
            except ValueError:
                continue
        return notes

    def states(self) -> dict[str, tuple[str, Note]]:
        name, process = self._name, self._process  # before the notes, as a run that ends writes its note first
        states: dict[str, tuple[str, Note]] = {run: (note.state, note) for run, note in self._notes().items()}
        if name in states and process and process.stdin:
            states[name] = "stopping" if process.stdin.closed else "training", states[name][1]
        return states

    def look_up(self, name: str) -> tuple[str, Note]:
        return workspace.one_of(self.states(), name, "run")

    def start(self, name: str, form: dict[str, Any], arguments: list[str]) -> None:
        with self._lock:
            if self._name:
                raise KiangError(f"{self._name} is still training; stop it, or wait for it to finish")
            folder = workspace.inside(run_folder(workspace.inside(pilot_of(name))))
            _write(folder, Note(form=form))
            with (workspace.wholly_inside(folder) / _OUTPUT).open("wb") as output:
                self._process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "kiang.garage.trainee", *arguments],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,  # or Ctrl-C would reach it twice, and the second does not wait to save
                    creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
                )
            self._name = name
            self._waiter = threading.Thread(target=self._wait, args=[self._process, folder, form])
            self._waiter.start()
        say(command_line(*arguments))

    def stop(self) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.close()

    def close(self) -> None:
        if self._name and self._waiter:
            say(f"Stopping {self._name}, which can be resumed.")
            self.stop()
            self._waiter.join()

    def _wait(self, process: "subprocess.Popen[bytes]", folder: Path, form: dict[str, Any]) -> None:
        try:
            code = process.wait()
            if code == 0:
                _write(folder, Note(form=form, state="finished"))
            elif code != INTERRUPTED_STATUS:
                why, was_stopped = _why(code, folder / _OUTPUT), process.stdin and process.stdin.closed
                # Stopped while starting, it may end in any way. Only its own message means that it could not save.
                if not was_stopped or why.splitlines()[-1].startswith("Error:"):
                    _write(folder, Note(form=form, state="failed", why=why))
        finally:
            self._name = None
            if process.stdin:
                process.stdin.close()


def _write(folder: Path, note: Note) -> None:
    write_file(folder / _NOTE, note.model_dump_json(indent=2))


def _why(code: int, output: Path) -> str:
    """The signal that killed it, or its last words."""
    if code < 0:
        hint = " That is how a system ends a program when memory runs out." * (-code == signal.SIGKILL)
        return f"It was killed by {signal.Signals(-code).name}.{hint}"
    lines = output.read_text(errors="replace").splitlines()
    words = [line for line in lines if line.strip() and not re.search(r"\d%\|| \[[\d:]+\]$", line)]  # no progress
    return "\n".join(words[-_LINES_OF_WHY:]) or f"It ended with status {code}, and said nothing."
