"""Takes the car from one release to another. It holds the hardware meanwhile, and so never disturbs an armed car."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kiang.deployment.on_car.releases import Release, Releases
from kiang.deployment.on_car.system import SERVICE, System, is_on, output_of
from parts.actuator import loan
from vehicle.errors import KiangError
from vehicle.files import write_file

CONFIG_FILE = "car.toml"
_START_SECONDS = 60.0


@dataclass
class Installer:
    home: Path
    say: Callable[[str], None]
    """It raises if nobody is listening any more, which calls off whatever has not been switched to."""

    def __post_init__(self) -> None:
        self.releases = Releases(self.home)
        loan.make_room()

    def install(self, release: Release, files: dict[str, str], system: System | None) -> dict[str, Any]:
        """`files` go beside the releases, once the check has passed. `system` is given if it needs setting up."""
        earlier, was_ready = self.releases.current, loan.service_status().ready
        with loan.borrowed():
            if (self.home / CONFIG_FILE).exists():
                files = {name: text for name, text in files.items() if name != CONFIG_FILE}
            if system:
                system.prepare(self.say)
            known = self.releases.read(earlier) if earlier else None
            name = earlier if earlier and release == known else self.releases.build(release)
            new = [pilot for pilot, digest in release.pilots.items() if not known or known.pilots.get(pilot) != digest]
            step_ms = self._check(name, new, files.get(CONFIG_FILE))
            self.say(f"Switching to release {name}")
            for file_name, text in files.items():
                write_file(self.home / file_name, text, 0o644 if file_name == CONFIG_FILE else 0o600)
            self._switch(name)
            self.releases.prune()
            if system:
                system.start(enable=system.is_new)
                system.note_done()
        return {"step_ms": step_ms} | self._await_service(earlier if was_ready else None)

    def roll_back(self, name: str) -> dict[str, Any]:
        with loan.borrowed():
            step_ms = self._check(name, [], None)
            self.say(f"Switching to release {name}")
            self._switch(name)
        return {"step_ms": step_ms} | self._await_service(None)

    def _check(self, name: str, new_pilots: list[str], config: str | None) -> dict[str, float]:
        self.say(f"Checking release {name} on the car")
        pilots = {pilot: self.releases.pilot(name, pilot) for pilot in (self.releases.read(name).pilot, *new_pilots)}
        command = (self.releases.python(name), "-P", "-m", "kiang.deployment.self_check")
        try:
            answer = output_of(*command, given=json.dumps({"pilots": pilots, "config": config}), folder=self.home)
        except KiangError as error:
            kept = f"the car keeps release {self.releases.current}" if self.releases.current else "it was not installed"
            raise KiangError(f"release {name} failed its self-check, so {kept}: {error}") from error
        return json.loads(answer.splitlines()[-1])

    def _switch(self, name: str) -> None:
        self.releases.switch(name)
        loan.publish(links=None, problem=None)

    def _await_service(self, fallback: str | None) -> dict[str, Any]:
        """`fallback` is a release on which the service was ready a moment ago."""
        name, problem = self.releases.current, self._start_problem()
        if problem and fallback and fallback != name:
            with loan.borrowed():
                self._switch(fallback)
            self._start_problem()
            raise KiangError(f"release {name} did not start, so the car went back to release {fallback}: {problem}")
        return {"release": name, "problem": problem}

    def _start_problem(self) -> str | None:
        if not is_on(SERVICE):
            return None
        with suppress(OSError):
            self.say("Starting the service")
        give_up = time.monotonic() + _START_SECONDS
        while not ((status := loan.service_status()).ready or status.problem or loan.is_wanted()):
            if time.monotonic() > give_up:
                return f"it was not ready after {_START_SECONDS:.0f} s; see `journalctl -u kiang` on the car"
            time.sleep(loan.POLL_SECONDS)
        return None if status.ready else status.problem
