"""Learning in a world that does not wait: the two ends of the streams between the driver and the learner.

The learner opens with `begin`, which holds the actor. Then `moment`s go one way and `weights` the other, until the
driver says `end` or the learner `enough`. The learner's last word is `done` or `error`.
"""

import math
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from controllers.learned_pilot import LearnedPilot
from controllers.learning.experience import Experience, Explorer
from controllers.learning.messages import Message, Streams
from controllers.learning.recipe import Recipe
from controllers.learning.tally import Tally
from controllers.learning.telemetry import MIRRORED_TELEMETRY
from srl.encoder import Encoder
from srl.graph import Graph
from vehicle.episodes import Step
from vehicle.errors import KiangError

if TYPE_CHECKING:
    from controllers.learning.apprentice import Apprentice
    from controllers.learning.run import Run

_WEIGHTS_SECONDS = 0.2
_MOST_BACKLOG = 200
"""Steps whose updates a slow computer may still owe. It forgets the rest."""
_PATIENT_LEAD = 30
"""Steps that the driver may be ahead of the learner, in a world that lets it wait."""
_RECENT_LAPS = 3


def moment_message(moment: Experience, steps: int, tally: Tally) -> Message:
    return Message({"is": "moment", "steps": steps, "driving": tally.summary()}, moment._asdict())


def end_message(interrupted: bool, trouble: str | None) -> Message:
    return Message({"is": "end", "interrupted": interrupted, "trouble": trouble}, {})


class Driver:
    """The end that drives. It needs no PyTorch, and waits for the learner only if it is `patient`."""

    def __init__(self, streams: Streams, recipe: Recipe, encoder: Encoder | None, patient: bool = False) -> None:
        self.explorer: Explorer | None = None
        """Set once the learner is ready."""
        self.result: dict[str, Any] | None = None
        """Set once the learner has finished: the pilot's `path`, and whether it was `interrupted`."""
        self._streams, self._recipe, self._encoder = streams, recipe, encoder
        self._steps_left, self._steps_driven, self._steps_learned = math.inf, 0, 0
        self._most_lead = _PATIENT_LEAD if patient else math.inf
        self._tally = Tally(_RECENT_LAPS)

    @property
    def over(self) -> bool:
        return self._steps_left <= 0 or self.result is not None

    def report(self, step: Step, applied: np.ndarray) -> None:
        """Call it after each command has gone, so that it delays none. New weights take effect at the next frame."""
        assert self.explorer
        self._tally.watch(step)
        self._streams.send(moment_message(self.explorer.experience(step, applied), len(applied), self._tally))
        self._steps_left -= len(applied)
        self._steps_driven += len(applied)
        self.listen(0)
        while self._steps_driven - self._steps_learned > self._most_lead and not self.over:
            self.listen(_WEIGHTS_SECONDS)

    def end(self, interrupted: bool = False, trouble: str | None = None) -> None:
        """Ask the learner to save and finish."""
        self._streams.send(end_message(interrupted, trouble))

    def listen(self, seconds: float) -> None:
        """Take in what the learner has sent, waiting up to `seconds` for the first of it."""
        while self.result is None and (message := self._streams.receive(seconds)):
            (header, arrays), seconds = message, 0
            match header["is"]:
                case "begin":
                    pilot = LearnedPilot(self._recipe.policy, self._encoder, Graph(arrays["actor"].tobytes()), {})
                    self.explorer = Explorer(pilot, self._recipe, header["seed"])
                    self._steps_left = math.inf if header["steps"] is None else header["steps"]
                case "weights" if self.explorer:
                    self.explorer.actor.weights, self._steps_learned = arrays, header["learned"]
                case "enough":
                    self._steps_left = 0
                case "done":
                    self.result = header
                case "error":
                    self.result = header
                    raise KiangError(header["message"])


def learn_live(apprentice: "Apprentice", streams: Streams, run: "Run", truth_size: int | None = None) -> Path:
    """The end that learns. Returns where the pilot is. `truth_size` is for moments whose truth is not telemetry.

    Trying each pilot out would cost real time, so it keeps the latest, which the falling learning rate has settled.
    """
    recipe, budget = apprentice.recipe, run.budget
    if truth_size is None:
        truth_size = len(MIRRORED_TELEMETRY) if recipe.critic_sees == "telemetry" else 0
    learner = apprentice.learner(truth_size, run.saved_state)
    steps_left = budget.steps and budget.steps - budget.steps_done
    begin = {"is": "begin", "seed": apprentice.seed + budget.steps_done, "steps": steps_left}
    streams.send(Message(begin, {"actor": np.frombuffer(apprentice.pilot(0).actor.model, np.uint8)}))
    backlog, weights_due, trouble, first_step = 0, 0.0, None, budget.steps_done
    metrics: dict[str, float] = {}
    with run:
        while not budget.over:
            try:
                message = streams.receive(0 if backlog else _WEIGHTS_SECONDS)
            except EOFError:
                budget.interrupted = True
                break
            if message is None and backlog:
                metrics, backlog = learner.learn(1, budget.progress) or metrics, backlog - 1
            elif message and message.header["is"] == "moment":
                learner.remember(Experience(**message.arrays))
                run.spend(message.header["steps"], message.header["driving"], metrics)
                backlog = min(backlog + message.header["steps"], _MOST_BACKLOG)
            elif message:
                budget.interrupted, trouble = message.header["interrupted"], message.header["trouble"]
                break
            if time.monotonic() >= weights_due:
                learned = budget.steps_done - first_step - backlog
                streams.send(Message({"is": "weights", "learned": learned}, dict(apprentice.weights())))
                weights_due = time.monotonic() + _WEIGHTS_SECONDS
                run.keep_if_due(lambda: apprentice.pilot(budget.steps_done))
                if run.checkpoint_if_due(learner):
                    run.offer(apprentice.pilot(budget.steps_done), None)
        if trouble or not budget.steps_done:
            raise run.abandon(apprentice.pilot(budget.steps_done), learner, trouble or "it ended before the first step")
        if not budget.interrupted:
            streams.send(Message({"is": "enough"}, {}))
            learner.learn(backlog, budget.progress)
        run.offer(apprentice.pilot(budget.steps_done), None)
        return run.finish(learner)
