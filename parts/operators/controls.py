"""What any operator can see and change, beyond the safety rules' arming, stopping and sticks."""

import threading
from collections.abc import Callable, Mapping, Sequence, Sized
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from parts.pilot_parts import PilotSeat
from parts.recordings.recorder import Recorder
from parts.scoreboard import Scoreboard
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.safety import Decision, Mode, Safety, Wheels
from vehicle.world import WorldInfo

CAP_STEP = 0.05
TRIM_STEP = 0.01
GAIN_STEP = 1.1
MAX_TRIM = 0.5
ERASE_SECONDS = 5.0

RecordWhen = Literal["throttle", "always", "never"]


class Notices:
    """Short messages for whoever is driving. `listener` is called on any thread, and must not block."""

    def __init__(self, listener: Callable[[str], None] | None = None) -> None:
        self.latest = (0, "")
        """How many there have been, and the last."""
        self._listener = listener

    def tell(self, message: str) -> None:
        self.latest = (self.latest[0] + 1, message)
        if self._listener:
            self._listener(message)


@dataclass
class Controls:
    """Its methods may be called from any thread, and never wait for a disk.

    As a part, it takes the decision and outputs whether to record this frame.
    """

    world: WorldInfo
    safety: Safety
    seat: PilotSeat
    scoreboard: Scoreboard
    notices: Notices
    wheels: Wheels | None = None
    record_when: RecordWhen = "throttle"
    recorder: Recorder | None = None
    pilot_name: str | None = None
    pilot_choices: Mapping[str, Callable[[], Pilot]] = field(default_factory=dict)
    """The pilots that an operator may choose, each with the function that loads it."""
    save_trim: Callable[[float], object] | None = None
    save_pilot: Callable[[Pilot], object] | None = None
    """Keeps a pilot whose gains have been changed."""
    review_pilot: Callable[[Pilot], str | None] | None = None
    """Says what the driver should know about a pilot before arming, such as a mismatched sensor crop."""
    standing_warnings: dict[str, str | None] = field(default_factory=dict)
    """Shown until they are cleared, by topic."""
    readings: dict[str, str] = field(default_factory=dict)
    """Values that the phone page shows beside the car's health, by name."""

    def __post_init__(self) -> None:
        self._chores = ThreadPoolExecutor(1, "controls")
        self._closed = threading.Event()
        self._resume_when: RecordWhen = "throttle" if self.record_when == "never" else self.record_when
        self._recording = False
        self._decision: Decision | None = None
        self._saved_trim = self.wheels.steering_trim if self.wheels else 0.0

    def run(self, decision: Decision) -> bool:
        self._decision = decision
        wanted = self.record_when == "always" or (self.record_when == "throttle" and decision.throttle != 0)
        self._recording = wanted and self.recorder is not None
        self._watch_for_trouble()
        return self._recording

    def shutdown(self) -> None:
        self._closed.set()
        self._chores.shutdown()

    def warn(self, topic: str, message: str | None) -> None:
        """Raise a standing warning, or clear it with None."""
        if message and message != self.standing_warnings.get(topic):
            self.notices.tell(f"Warning: {message}")
        self.standing_warnings[topic] = message

    def next_mode(self) -> None:
        modes = list(Mode)
        self.safety.set_mode(modes[(modes.index(self.safety.mode) + 1) % len(modes)])

    def nudge_cap(self, steps: int) -> None:
        self.safety.set_throttle_cap(round(self.safety.throttle_cap + steps * CAP_STEP, 3))
        self.notices.tell(f"Throttle cap: {self.safety.throttle_cap:.0%}")

    def nudge_trim(self, steps: int) -> None:
        if self.wheels:
            trim = round(self.wheels.steering_trim + steps * TRIM_STEP, 3)
            self.wheels.steering_trim = max(-MAX_TRIM, min(trim, MAX_TRIM))
            self.notices.tell(f"Steering trim: {self.wheels.steering_trim:+.2f}")
            self.later(self._save_trim)

    def nudge_gain(self, name: str, steps: int) -> None:
        """It holds from the next frame, and until the drive ends unless it is saved."""
        if (pilot := self.seat.next) and name in pilot.gains():
            pilot.scale_gain(name, GAIN_STEP**steps)

    def save_gains(self) -> None:
        if (pilot := self.seat.next) and pilot.gains() and (save := self.save_pilot):
            self.later(lambda: save(pilot))

    def toggle_recording(self) -> None:
        if self._has_recorder():
            self.record_when = self._resume_when if self.record_when == "never" else "never"
            meaning = {"throttle": "while the throttle is on", "always": "every frame", "never": "is off"}
            self.notices.tell(f"Recording {meaning[self.record_when]}")

    def erase(self) -> None:
        if self._has_recorder() and self.recorder:
            self.notices.tell(f"Erased the last {self.recorder.erase_last(ERASE_SECONDS)} frames")

    def choose_pilot(self, name: str) -> None:
        if name not in self.pilot_choices:
            self.notices.tell("That pilot is not on this car")
        elif self._may_change_pilot():
            self.later(lambda: self._load_pilot(name))

    def seat_pilot(self, pilot: Pilot, name: str) -> bool:
        """Put a pilot that has been started in the seat, unless the physical car is armed."""
        with self.safety.lock:  # someone may have armed the car while the pilot was loading
            if seated := self._may_change_pilot():
                self.seat.next, self.pilot_name, self.safety.has_pilot = pilot, name, True
                self.notices.tell(f"Pilot: {name}")
                self.review(pilot)
        return seated

    def review(self, pilot: Pilot) -> None:
        self.warn("pilot", self.review_pilot(pilot) if self.review_pilot else None)

    def later(self, chore: Callable[[], object]) -> None:
        """Do something slow on another thread. If it fails the driver is told, and the car drives on."""

        def attempt() -> None:
            try:
                chore()
            except Exception as error:
                self.notices.tell(str(error) if isinstance(error, KiangError | OSError) else repr(error))

        if not self._closed.is_set():
            self._chores.submit(attempt)

    def status(self) -> dict[str, Any]:
        """Everything that a display shows, as plain data."""
        safety, board, decision = self.safety, self.scoreboard, self._decision
        owner, stopped = safety.owner, safety.stopped
        return {
            "world": self.world.name,
            "physical": self.world.physical,
            "armed": safety.armed,
            "armed_by": owner.name if owner else None,
            "stop_reason": stopped.reason if stopped else None,
            "mode": safety.mode.value,
            "steering": decision.steering if decision else 0.0,
            "throttle": decision.throttle if decision else 0.0,
            "throttle_cap": safety.throttle_cap,
            "trim": self.wheels.steering_trim if self.wheels else None,
            "has_pilot": safety.has_pilot,
            "pilot": self.pilot_name,
            "pilots": list(self.pilot_choices),
            "gains": pilot.gains() if (pilot := self.seat.next) else {},
            "record_when": self.record_when,
            "recording": self._recording and not self.standing_warnings.get("recorder"),
            "recorded": self.recorder.count if self.recorder else None,
            "rate_hz": board.rate_hz,
            "latency_ms": board.latency_ms,
            "laps": board.laps,
            "lap_time": board.lap_times[-1] if board.lap_times else None,
            "warnings": [message for message in self.standing_warnings.copy().values() if message],
            "readings": self.readings.copy(),
            "notice": self.notices.latest,
        }

    def _watch_for_trouble(self) -> None:
        if self.wheels:
            self.warn("wheels", self.wheels.trouble)
        if self.recorder:
            self.warn("recorder", self.recorder.problem)

    def _has_recorder(self) -> bool:
        if self.recorder is None:
            self.notices.tell("Nothing is being recorded: start with --record DIR")
        return self.recorder is not None

    def _save_trim(self) -> None:
        if self.wheels and self.save_trim and (trim := self.wheels.steering_trim) != self._saved_trim:
            self.save_trim(trim)
            self._saved_trim = trim

    def _may_change_pilot(self) -> bool:
        if driving := self.safety.physical and self.safety.armed:
            self.notices.tell("Stop the car before changing its pilot")
        return not driving

    def _load_pilot(self, name: str) -> None:
        pilot = self.pilot_choices[name]()
        pilot.start(self.world)
        self.seat_pilot(pilot, name)


class Readout:
    """A part that shows its inputs on the phone page."""

    def __init__(self, controls: Controls, names: Sequence[str]) -> None:
        self._controls, self._names = controls, names

    def run(self, *values: Any) -> None:
        for name, value in zip(self._names, values, strict=True):
            if isinstance(value, Real):
                self._controls.readings[name] = f"{float(value):.2f}"
            elif isinstance(value, Sized):
                self._controls.readings[name] = f"{len(value)} values"
