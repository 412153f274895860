"""Guided measurement of the servo's and the ESC's counts, with the wheels off the ground."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import click

from parts.actuator.client import DriveTrain
from parts.actuator.protocol import HEARTBEAT
from parts.actuator.reversing import TAP_SECONDS
from parts.actuator.wheels import steering_count, throttle_count
from vehicle.config import CarConfig
from vehicle.errors import KiangError
from vehicle.hardware_config import PULSE_RANGE_US

STEP = 5
SPIN_SECONDS = 1.0
"""How long the motor runs for each count that is tried."""
_USUAL_NEUTRAL_AT_60_HZ = 370
INSTRUCTIONS = (
    f"At each step type a count to try it, or + or - to move by {STEP} (+++ moves by {3 * STEP}, +2 by 2).\n"
    "Enter alone accepts the count shown. Ctrl-C leaves without saving."
)


class _Stand:
    """Keeps raw counts on the wire while a person thinks. If this process stalls or dies, the car goes to neutral."""

    def __init__(self, drive_train: DriveTrain, config: CarConfig) -> None:
        self._drive_train = drive_train
        self._counts = self._rest = steering_count(config.steering, 0), throttle_count(config.throttle, 0)
        self._range = tuple(map(config.drive_train.count_of, PULSE_RANGE_US))
        self.done = threading.Event()

    def keep_sending(self) -> None:
        with suppress(KiangError):  # a lost actuator process is reported by the next `hold`
            while not self.done.wait(HEARTBEAT):
                self._drive_train.send_counts(*self._counts)

    def hold(self, steering: int | None = None, throttle: int | None = None) -> None:
        self._counts = steering or self._rest[0], throttle or self._rest[1]
        if not self._drive_train.arm():
            raise KiangError(self._drive_train.trouble or "the actuator process did not answer in time; try again")
        self._drive_train.send_counts(*self._counts)

    def spin(self, *stages: tuple[int | None, float]) -> None:
        """Run the motor through (count, seconds) stages, and stop it."""
        for count, seconds in stages:
            self.hold(throttle=count)
            time.sleep(seconds)
            if not self._drive_train.armed:
                break
        self.hold()

    def find(
        self,
        question: str,
        count: int,
        attempt: Callable[[int], None],
        objection: Callable[[int], str | None] | None = None,
    ) -> int:
        """Let the person try counts, starting with this one, until they accept one."""
        click.echo(f"\n{question}", err=True)
        attempt(count)
        while True:
            typed = click.prompt(f"  {count}", "", show_default=False, prompt_suffix=" > ", err=True).strip()
            if not typed:
                if not (problem := objection and objection(count)):
                    return count
            elif (tried := _read_count(typed, count)) is None:
                problem = "Type a whole number, + or -."
            elif not self._range[0] <= tried <= self._range[1]:
                problem = "Counts run from {} to {}.".format(*self._range)
            else:
                attempt(count := tried)
                continue
            click.echo(f"  {problem}", err=True)


def _read_count(typed: str, count: int) -> int | None:
    if re.fullmatch(r"\++|-+", typed):
        return count + STEP * (typed.count("+") - typed.count("-"))
    if re.fullmatch(r"[+-]?[0-9]{1,5}", typed):
        return int(typed) + (count if typed[0] in "+-" else 0)
    return None


@contextmanager
def _on_stand(config: CarConfig) -> Iterator[_Stand]:
    with DriveTrain(config, calibrating=True) as drive_train:
        stand = _Stand(drive_train, config)
        threading.Thread(target=stand.keep_sending, daemon=True).start()
        try:
            yield stand
        finally:
            stand.done.set()


def _beyond(edge: int, name: str, direction: int = 0) -> Callable[[int], str | None]:
    """Objects to a count that is not past `edge`, in `direction` (its sign) if that is known."""

    def objection(count: int) -> str | None:
        if count != edge and (count - edge) * direction >= 0:
            return None
        relation = "differ from" if not direction else "be above" if direction > 0 else "be below"
        return f"It must {relation} {name}, {edge}."

    return objection


def calibrate_steering(config: CarConfig) -> dict[str, Any]:
    """The new settings for [steering]."""
    servo = config.steering
    with _on_stand(config) as stand:

        def find_end(side: str, direction: int) -> int:
            start = getattr(servo, side) if side in servo.model_fields_set else centre
            question = f"Turn the wheels fully {side}, as the car faces. Back off if the servo buzzes."
            return stand.find(question, start, stand.hold, _beyond(centre, "the centre", direction))

        centre = stand.find("Point the wheels straight ahead.", steering_count(servo, servo.trim), stand.hold)
        left = find_end("left", 0)
        right = find_end("right", centre - left)
    return {"left": left, "centre": centre, "right": right, "trim": 0.0}


def calibrate_throttle(config: CarConfig) -> dict[str, Any]:
    """The new settings for [throttle]."""
    usual = round(_USUAL_NEUTRAL_AT_60_HZ * config.drive_train.frequency / 60)
    neutral = config.throttle.neutral or usual
    with _on_stand(config) as stand:  # it rests at the saved neutral, or with no pulse: a guess may be a crawl
        question = "Switch the ESC on. Find the count at which it beeps that it is ready, with the wheels still."
        neutral = stand.find(question, neutral, lambda count: stand.hold(throttle=count))
    # A new process, so that from here on every way out ends at the neutral just found.
    with _on_stand(_resting_at(config, neutral)) as stand:

        def forwards(count: int) -> None:
            stand.spin((count, SPIN_SECONDS * (count != neutral)))

        def backwards(count: int) -> None:
            if count != neutral:
                stand.spin((count, TAP_SECONDS), (None, TAP_SECONDS), (count, SPIN_SECONDS))

        question = "Each try now runs the motor for a second. Find where the wheels just begin to turn forwards."
        start = stand.find(question, neutral, forwards, _beyond(neutral, "neutral"))
        question = "Go on the same way to full speed: where more makes no difference."
        forward = stand.find(question, start, forwards, _beyond(start, "where they begin to turn", start - neutral))
        found = {"neutral": neutral, "forward_start": start, "forward": forward}
        if not click.confirm("\nDoes the ESC have a brake or reverse?", default=True, err=True):
            return found | {"reverse_start": None, "reverse": None}
        question = "Find where the wheels just begin to turn backwards (or to brake, if it has no reverse)."
        back = stand.find(question, neutral, backwards, _beyond(neutral, "neutral", neutral - start))
        question = "Go on the same way to full reverse."
        reverse = stand.find(question, back, backwards, _beyond(back, "where they begin to turn", neutral - start))
        click.echo("\nWatch the wheels: a second forwards, then a second of brake.", err=True)
        stand.spin((start + (forward - start) // 4, SPIN_SECONDS), (back + (reverse - back) // 4, SPIN_SECONDS))
        direct = click.confirm("Did the brake make them spin backwards?", default=None, err=True)
    return found | {"reverse_start": back, "reverse": reverse, "reversing": "direct" if direct else "double-tap"}


def _resting_at(config: CarConfig, neutral: int) -> CarConfig:
    resting = config.throttle.model_copy(update={"neutral": neutral})
    return config.model_copy(update={"throttle": resting})
