"""The streams between a learner and its driver, where the driver is a car on the network."""

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from controllers.learning.live import end_message, moment_message
from controllers.learning.messages import Message, State
from controllers.learning.plain_actor import flattened
from parts.link.log import unstacked
from parts.link.protocol import Request, Stage, Terms
from sim_bridge.link.judge import Judge
from sim_bridge.link.world import LinkedCar
from srl.graph import Weights

LOST_SECONDS = 180.0
"""How long the learner waits for a car that has gone quiet. That is time to change its battery."""
_QUIET_SECONDS = 3.0
_FAREWELL_SECONDS = 6.0
_ADVICE = {
    "armed": "Waiting: stop the car, so that the learner can take the pilot's seat.",
    "waiting": "Ready: arm the car in pilot mode. Take over when it goes wrong, and hand it back on the track.",
    "quiet": "The car is out of reach. It has stopped exploring, and keeps what it collects until it is back.",
}


class LinkStreams:
    """Keeps asking the car for moments, and passes on new weights once for each second of driving.

    No more often, because they share the Wi-Fi with the phone that holds the car.
    """

    def __init__(self, car: LinkedCar, terms: Terms, received: int, judge: Judge, say: Callable[[str], None]) -> None:
        """`received` is how many moments the run has already had."""
        self._connection, self._terms, self._judge, self._say = car.connection, terms, judge, say
        self._received, self._moments_per_weights = received, car.info.rate_hz
        self._moments: deque[State] = deque()
        self._trouble: str | None = None
        """Why no more will come."""
        self._weights, self._serial, self._weights_due = b"", 0, 0.0
        self._held: int | None = None
        """The serial number of the weights on the car, once it has agreed to the terms."""
        self._stage: Stage = "learning"
        self._heard_at = math.inf
        self._said: set[str] = set()

    def send(self, message: Message) -> None:
        if message.header["is"] == "weights" and self._received >= self._weights_due:
            self._offer(message.arrays)

    def receive(self, seconds: float) -> Message | None:
        self._converse(0 if self._has_moment() else seconds)
        if not self._has_moment():
            return end_message(interrupted=True, trouble=self._trouble) if self._trouble else None
        noted = self._moments.popleft()
        if not self._moments or self._moments[0]["first"][0]:
            noted["ended"] = np.array([True])
        return moment_message(self._judge.experience(noted), 1, self._judge.tally)

    def close(self, weights: Weights | None, stage: Stage) -> None:
        """Leave the car with these weights, if it can be reached. If interrupted, it keeps its moments."""
        if weights:
            self._offer(weights)
        self._stage, give_up = stage, time.monotonic() + _FAREWELL_SECONDS
        while not self._trouble and (seconds := give_up - time.monotonic()) > 0:
            self._converse(seconds)

    def _offer(self, weights: Weights) -> None:
        self._weights, self._serial = flattened(weights), self._serial + 1
        self._weights_due = self._received + self._moments_per_weights

    def _has_moment(self) -> bool:
        """A moment waits for the next, which alone shows whether its episode went on."""
        moments = self._moments
        return len(moments) > 1 or bool(moments and (self._trouble or moments[0]["ended"][0]))

    def _converse(self, seconds: float) -> None:
        if self._trouble:
            return
        self._heard_at = min(self._heard_at, time.monotonic())  # a learner that is slow to start is no quiet car
        self._ask()
        if reply := self._connection.reply(seconds):
            self._take(reply)
            self._ask()
        elif (quiet := time.monotonic() - self._heard_at) > LOST_SECONDS:
            self._trouble = f"the car has been out of reach for {LOST_SECONDS:g} s"
        elif quiet > _QUIET_SECONDS:
            self._advise("quiet")

    def _ask(self) -> None:
        if not (self._connection.asking or self._trouble):
            serial = self._serial if self._held is not None and self._held < self._serial else 0
            request = Request(terms=self._terms, received=self._received, weights=serial, stage=self._stage)
            self._connection.ask(request, self._weights if serial else b"")

    def _take(self, reply: Message) -> None:
        header, moments = reply.header, unstacked(reply.arrays)
        self._heard_at, self._held, self._trouble = time.monotonic(), header.get("weights"), header.get("end")
        self._moments.extend(moments)
        self._received += len(moments)
        if "quiet" in self._said:
            self._said.clear()
            self._say("The car is back.")
        self._advise(header.get("state", ""))

    def _advise(self, state: str) -> None:
        if state in _ADVICE and state not in self._said:
            self._said.add(state)
            self._say(_ADVICE[state])
