"""What every training run keeps, however its experience is gathered: logs, the best pilot, and checkpoints."""

import hashlib
import operator
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from torch.utils.tensorboard import SummaryWriter

from controllers.learned_pilot import LearnedPilot
from controllers.learning.checkpoint import read_checkpoint, write_checkpoint
from controllers.learning.learner import Learner
from controllers.learning.messages import Message, State
from controllers.learning.run_files import add_metrics, keep_checkpoint, rewind
from controllers.learning.tally import describe
from vehicle.budget import Budget
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder, unfinished

_CHECKPOINT_SECONDS, _PILOT_SECONDS, _METRICS_SECONDS = 10.0, 2.0, 0.5


class Run:
    """The run that makes `out`. An unfinished one there is taken up again, provided that its `plan` is the same."""

    def __init__(
        self, out: Path, plan: dict[str, Any], budget: Budget, fresh: bool = False, safest: bool = True
    ) -> None:
        """The best pilot has the highest return: of those with the fewest failures, if it is to be the `safest`."""
        self.out, self.plan, self.budget, self._safest = out, plan, budget, safest
        self.saved_state: State | None = None
        """The learner's, if this run is being resumed."""
        self.best: dict[str, Any] | None = None
        """The validation of the best pilot so far."""
        earlier = None if fresh else read_checkpoint(out)
        if earlier and not earlier.header["finished"]:
            if changed := _differences(earlier.header["plan"], plan):
                raise KiangError(
                    f"{run_folder(out)} holds an unfinished run with another {', '.join(changed)}. "
                    "Repeat its command to resume it, add --fresh to discard it, or choose another --out"
                )
            budget.resume(earlier.header["steps"], earlier.header["seconds"])
            self.saved_state = earlier.arrays
            if unfinished(out).exists():
                self.best = LearnedPilot.load(unfinished(out)).made.get("validation")
            self._spare_out = earlier.header["spare_out"]
        else:
            unfinished(out).unlink(missing_ok=True)
            self._spare_out = out.exists()
        rewind(out, budget.steps_done)
        self.log = SummaryWriter(str(run_folder(out)), purge_step=budget.steps_done)
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS
        self._pilot_due = self._metrics_due = 0.0

    def __enter__(self) -> Self:
        self.budget.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.budget.__exit__()
        self.log.close()

    def spend(self, steps: int, driving: dict[str, float], metrics: Mapping[str, float]) -> None:
        """`driving` is the summary of a `Tally`, and `metrics` are the learner's."""
        self.budget.spend(steps, f"{self.budget.steps_done + steps:,} steps, {describe(driving)}")
        self._record("driving", driving)
        self._record("learning", metrics)
        if time.monotonic() >= self._metrics_due or self.budget.over:
            add_metrics(self.out, self.budget, {"driving": driving, "learning": metrics})
            self._metrics_due = time.monotonic() + max(_METRICS_SECONDS, self.budget.seconds / 1000)

    def keep_if_due(self, current_pilot: Callable[[], LearnedPilot]) -> None:
        """Keep a numbered pilot every few seconds, for `eval` and the garage."""
        if (started := time.monotonic()) >= self._pilot_due:
            keep_checkpoint(self.out, self.budget.steps_done, current_pilot())
            self._pilot_due = _next_save(started, _PILOT_SECONDS)

    def offer(self, pilot: LearnedPilot, validation: dict[str, Any] | None) -> None:
        """Keep `pilot` if it is the best yet. No validation ranks lowest."""
        if validation:
            self._record("validation", validation)
            add_metrics(self.out, self.budget, {"validation": validation})
        keep_checkpoint(self.out, pilot.made.get("steps", self.budget.steps_done), pilot)
        if self.best and (validation is None or self._merit(validation) < self._merit(self.best)):
            return
        self.best = validation
        pilot.made = {**pilot.made, "validation": validation}
        pilot.save(unfinished(self.out))

    def checkpoint_if_due(self, learner: Learner) -> bool:
        if (started := time.monotonic()) < self._checkpoint_due:
            return False
        self.checkpoint(learner)
        self._checkpoint_due = _next_save(started, _CHECKPOINT_SECONDS)
        return True

    def checkpoint(self, learner: Learner, pilot_digest: str | None = None) -> None:
        header = {
            "plan": self.plan,
            "steps": self.budget.steps_done,
            "seconds": self.budget.seconds,
            "spare_out": self._spare_out,
            "finished": pilot_digest,
        }
        write_checkpoint(self.out, Message(header, learner.state()))

    def finish(self, learner: Learner, to_beat: Mapping[str, Any] | None = None) -> Path:
        """Save everything, and return where the best pilot is. An interrupted run never replaces an earlier result.

        Nor does a pilot that did worse in any way than `to_beat`, the validation of that result.
        """
        best = unfinished(self.out)
        worse = to_beat and self.best and any(map(operator.lt, self._merit(self.best), self._merit(to_beat)))
        path = run_folder(self.out) / "new.pilot" if worse else self.out
        if not self.budget.interrupted or not self._spare_out:
            LearnedPilot.load(best).save(path)
        self.checkpoint(learner, None if self.budget.interrupted else digest(path.read_bytes()))
        if not self.budget.interrupted:
            best.unlink()
        return best if self.budget.interrupted and self._spare_out else path

    def abandon(self, pilot: LearnedPilot, learner: Learner, trouble: str) -> KiangError:
        """The world has failed. Saves everything, and returns the error to raise."""
        if not self.budget.steps_done:
            return KiangError(trouble)
        self.budget.interrupted = True
        self.offer(pilot, None)
        return KiangError(
            f"{trouble}\nThe pilot so far is {self.finish(learner)}. "
            f"Repeat the command to resume from step {self.budget.steps_done:,}."
        )

    def _merit(self, validation: Mapping[str, Any]) -> tuple[float, float]:
        return -validation["failed"] * self._safest, validation["mean_return"]

    def _record(self, group: str, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if isinstance(value, int | float):
                self.log.add_scalar(f"{group}/{name}", value, self.budget.steps_done)


def checkpoint_of(pilot: Path) -> Message | None:
    """The end of the run that made this very file, if it is still beside it."""
    checkpoint = read_checkpoint(pilot)
    return checkpoint if checkpoint and checkpoint.header["finished"] == digest(pilot.read_bytes()) else None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _next_save(started: float, seconds: float) -> float:
    """However large the file, saving it takes under a fiftieth of the time."""
    return started + max(seconds, 50 * (time.monotonic() - started))


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Dotted names of the values that differ. One that only a later release knows is no difference."""
    names = []
    for name in sorted(old.keys() & new.keys()):
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            names += [f"{name}.{inner}" for inner in _differences(old[name], new[name])]
        elif old[name] != new[name]:
            names.append(name)
    return names
