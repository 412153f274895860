"""The part that lets one laptop at a time teach the car."""

import math
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from controllers.learning.messages import Message
from parts.link.log import MomentLog
from parts.link.protocol import MAX_JSON_BYTES, Request, Terms, fingerprint
from parts.link.student import Student
from parts.operators.controls import Controls
from srl.encoder import Encoder, encoder_of
from vehicle.errors import KiangError
from vehicle.pilot import Percept, Pilot
from vehicle.safety import Decision, Mode
from vehicle.world import Observation, WorldInfo

SILENT_SECONDS = 0.75
"""On the world's clock. A laptop that has not been heard for this long is lost."""
PILOT_NAME = "learner"
_MOMENTS_PER_REPLY = 200
_REPLY_SECONDS, _LONGEST_WAIT_SECONDS = 0.09, 0.3
_FAREWELL_SECONDS = 1.5
_ENDED = "learning has ended"


@dataclass
class _Session:
    terms: Terms
    student: Student
    heard_at: float
    weights: int = 0
    seated: bool = False
    learning: bool = True
    refusal: str | None = None
    """Why the laptop's latest request was turned down, if it was."""


class Tuition:
    """`run` follows the actuator in the loop, and `answer` is called on the server's thread.

    A laptop can do one thing to the car: give weights to a pilot, which takes the seat as any other does.
    """

    def __init__(self, controls: Controls, log_file: Path) -> None:
        self._controls, self._log_file = controls, log_file
        self._session: _Session | None = None
        self._log: MomentLog | None = None
        """Of a run that has not finished."""
        self._now, self._ticked = 0.0, threading.Condition()
        self._replied_at = self._turned_away_at = -math.inf
        self._stranded = False
        self._world = TypeAdapter(WorldInfo).dump_python(controls.world, mode="json")
        self._closing, self._said_farewell = threading.Event(), threading.Event()

    def run(self, seen: Observation, percept: Percept, decision: Decision, steering: float, throttle: float) -> None:
        self._now = float(seen.time[0])
        if session := self._session:
            self._attend(session, seen, percept, decision.mode, np.array([[steering, throttle]], np.float32))
        with self._ticked:
            self._ticked.notify()
        if session and session.student.plain_actor.exploring:
            self._controls.readings[PILOT_NAME] = "exploring"
        elif self._now - self._turned_away_at < SILENT_SECONDS:
            self._controls.readings[PILOT_NAME] = "waiting for a stop"
        else:
            self._controls.readings.pop(PILOT_NAME, None)

    def _attend(self, session: _Session, seen: Observation, percept: Percept, mode: Mode, applied: np.ndarray) -> None:
        controls, student = self._controls, session.student
        learning = session.learning and controls.seat.pilot is student
        lost = learning and not self._in_touch(session)
        student.throttle_cap = controls.safety.throttle_cap
        student.plain_actor.exploring = learning and not lost and mode is Mode.PILOT
        cause = session.refusal or "the laptop is out of reach"
        controls.warn("link", f"the pilot has stopped exploring: {cause}" if lost else None)
        if learning:
            student.note(seen, percept, applied, mode, controls.safety)
        stranded = lost and not controls.safety.armed and student.log.undelivered > 0
        if stranded and not self._stranded:  # the next thing may be that its battery is pulled
            controls.later(lambda: student.log.save(self._log_file))
        self._stranded = stranded

    def shutdown(self) -> None:
        self._closing.set()
        if self._session and self._in_touch(self._session):
            self._said_farewell.wait(_FAREWELL_SECONDS)
        if self._log:
            self._log.save(self._log_file)

    def answer(self, frames: list[bytes]) -> bytes:
        """No request, however wrong, may end the drive or be answered out of turn."""
        try:
            text, weights = frames
            reply = self._answer(Request.model_validate_json(text[:MAX_JSON_BYTES]), weights)
        except KiangError as error:
            reply = Message({"end": str(error)}, {})
        except Exception as error:
            cause = "does not understand the request" if isinstance(error, ValidationError) else f"failed: {error!r}"
            reply = Message({"end": f"the car {cause}; deploy this release of Kiang to it"}, {})
        if "weights" not in reply.header:  # one that carries moments has waited already
            self._await_turn()
        return reply.packed()

    def _answer(self, request: Request, weights: bytes) -> Message:
        if request.terms is None:
            return Message({"world": self._world}, {})
        session = self._session
        if session is None or session.terms != request.terms:
            if request.stage != "learning":
                raise KiangError("the car is no longer learning with this laptop")
            if session and self._in_touch(session):
                raise KiangError("the car is already learning with another `kiang train`; stop that one first")
            if self._armed_car():
                self._closing.wait(_LONGEST_WAIT_SECONDS)
                return Message({"state": "armed"}, {})
            session = self._begin(request.terms, request.received)
        if not session.learning:
            raise KiangError(_ENDED)
        student = session.student
        try:
            if not student.log.continues(request.terms.run, request.received):
                raise KiangError("the car does not have the moments that were asked for")
            if request.weights > session.weights:
                student.plain_actor.take(weights)
                session.weights = request.weights
        except KiangError as error:
            session.refusal = str(error)
            raise
        session.heard_at, session.refusal = self._now, None
        if request.stage != "learning":
            self._finish(session, request.stage == "finished")
            raise KiangError(_ENDED)
        if session.weights and not session.seated and not self._armed_car():
            self._seat(session)
        self._await_turn()
        moments = student.log.after(request.received, _MOMENTS_PER_REPLY)
        return Message({"weights": session.weights} | self._state(session, bool(moments)), moments)

    def _await_turn(self) -> None:
        """The car sets the pace: about ten replies a second, each just after a command has gone."""
        with self._ticked:
            self._ticked.wait_for(lambda: self._now >= self._replied_at + _REPLY_SECONDS, _LONGEST_WAIT_SECONDS)
        self._replied_at = self._now

    def _state(self, session: _Session, more_to_come: bool) -> dict[str, Any]:
        safety = self._controls.safety
        replaced = session.seated and self._controls.seat.next is not session.student
        if (self._closing.is_set() or replaced) and not more_to_come:
            if not replaced:
                self._said_farewell.set()
            return {"end": "the car's operator chose another pilot" if replaced else "the drive on the car has ended"}
        if not session.seated:
            return {"state": "armed" if self._armed_car() else "starting"}
        return {"state": "driving" if safety.armed and safety.mode is Mode.PILOT else "waiting"}

    def _in_touch(self, session: _Session) -> bool:
        return session.learning and not session.refusal and self._now - session.heard_at < SILENT_SECONDS

    def _armed_car(self) -> bool:
        """Nothing slow is loaded, and no pilot is changed, under a car that may be moving."""
        safety = self._controls.safety
        if armed := safety.physical and safety.armed:
            self._turned_away_at = self._now
        return armed

    def _begin(self, terms: Terms, received: int) -> _Session:
        log = self._log or MomentLog.load(self._log_file)
        if not (log and log.continues(terms.run, received)):
            log = MomentLog(terms.run, received)
        student = Student(terms, *self._pilot_with(terms.encoder), self._controls.world, log)
        if self._session:
            self._session.student.plain_actor.exploring = False
        self._session, self._log = _Session(terms, student, self._now), log
        return self._session

    def _pilot_with(self, wanted: str) -> tuple[Pilot, Encoder]:
        for load in (lambda: self._controls.seat.next, *self._controls.pilot_choices.values()):
            with suppress(KiangError, OSError):
                encoder = encoder_of(pilot := load())
                if pilot and encoder and fingerprint(encoder) == wanted:
                    return pilot, encoder
        raise KiangError(
            "no pilot on the car has this encoder, and the link carries only an actor's weights; "
            "put one that has it there first, with `kiang deploy USER@HOST --pilot P`"
        )

    def _seat(self, session: _Session) -> None:
        safety = self._controls.safety
        session.student.throttle_cap, had_pilot = safety.throttle_cap, safety.has_pilot
        session.seated = self._controls.seat_pilot(session.student, PILOT_NAME)
        if not safety.physical and not had_pilot:  # a simulator starts at once
            safety.set_mode(Mode.PILOT)

    def _finish(self, session: _Session, for_good: bool) -> None:
        if session.seated:
            self._controls.notices.tell("Learning has ended: the pilot no longer explores")
        session.learning = False
        if for_good:
            self._log = None
            self._log_file.unlink(missing_ok=True)
