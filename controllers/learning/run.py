"""What every training run keeps, however its experience is gathered: logs, the best pilot, and a checkpoint."""

import hashlib
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch.utils.tensorboard import SummaryWriter

from controllers.learned_pilot import LearnedPilot
from controllers.learning.checkpoint import Checkpoint, read_checkpoint
from controllers.learning.learner import Learner, State
from vehicle.budget import Budget, run_folder, unfinished
from vehicle.episodes import Step
from vehicle.errors import KiangError

_CHECKPOINT = "checkpoint.npz"
_CHECKPOINT_SECONDS = 10.0
_RECENT_EPISODES = 200


class Run:
    """The run that makes `out`. An unfinished one there is taken up again, provided that its `plan` is the same."""

    def __init__(self, out: Path, plan: dict[str, Any], budget: Budget, fresh: bool = False) -> None:
        self.out, self.plan, self.budget = out, plan, budget
        self._checkpoint = run_folder(out) / _CHECKPOINT
        self.saved_state: State | None = None
        """The learner's, if this run is being resumed."""
        self.best: dict[str, Any] | None = None
        """The validation of the best pilot so far."""
        earlier = None if fresh else read_checkpoint(self._checkpoint)
        if earlier and not earlier.header["finished"]:
            if changed := _differences(earlier.header["plan"], plan):
                raise KiangError(
                    f"{run_folder(out)} holds an unfinished run with another {', '.join(changed)}. "
                    "Repeat its command to resume it, add --fresh to discard it, or choose another --out"
                )
            budget.resume(earlier.header["steps"], earlier.header["seconds"])
            self.saved_state = earlier.state
            if unfinished(out).exists():
                self.best = LearnedPilot.load(unfinished(out)).made.get("validation")
            self._spare_out = earlier.header["spare_out"]
        else:
            unfinished(out).unlink(missing_ok=True)
            self._spare_out = out.exists()
        self.log = SummaryWriter(str(run_folder(out)), purge_step=budget.steps_done)
        self._episodes: deque[tuple[bool, float]] = deque(maxlen=_RECENT_EPISODES)
        self._lap_times: deque[float] = deque(maxlen=_RECENT_EPISODES)
        self._laps, self._laps_before, self._speed = 0, np.zeros(1), 0.0
        self._checkpoint_due = time.monotonic() + _CHECKPOINT_SECONDS

    def __enter__(self) -> Self:
        self.budget.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.budget.__exit__()
        self.log.close()

    def watch(self, step: Step) -> None:
        """Note one step of the exploring pilot, for the statistics."""
        seen = step.observation
        self._episodes.extend(zip(step.failed[step.ended], step.episode_return[step.ended], strict=True))
        if seen.laps is not None and seen.lap_time is not None:
            finished = seen.lap_time[seen.laps > self._laps_before]
            self._lap_times.extend(finished)
            self._laps, self._laps_before = self._laps + len(finished), seen.laps
        if seen.speed is not None:
            self._speed += 0.05 * (float(seen.speed.mean()) - self._speed)

    def spend(self, steps: int, metrics: Mapping[str, float]) -> None:
        driving = {"speed": self._speed, "laps": self._laps}
        status = f"{self.budget.steps_done + steps:,} steps, {self._speed:.1f} m/s, {self._laps} laps"
        if self._lap_times:
            driving["lap_time"] = float(np.mean(self._lap_times))
            status += f" of {driving['lap_time']:.1f} s"
        if self._episodes:
            driving["failures"], driving["return"] = np.mean(self._episodes, axis=0)
            status += f", {driving['failures']:.0%} crash"
        self.budget.spend(steps, status)
        self._record("driving", driving)
        self._record("learning", metrics)

    def offer(self, pilot: LearnedPilot, validation: dict[str, Any] | None) -> None:
        """Keep `pilot` if it is the best yet: fewest failures, then highest return. No validation ranks lowest."""
        if validation:
            self._record("validation", validation)
        if self.best and (validation is None or _merit(validation) < _merit(self.best)):
            return
        self.best = validation
        pilot.made = pilot.made | {"validation": validation}
        pilot.save(unfinished(self.out))

    def checkpoint_if_due(self, learner: Learner) -> None:
        if (started := time.monotonic()) >= self._checkpoint_due:
            self.checkpoint(learner)
            # However large the buffer, saving takes under a fiftieth of the time.
            self._checkpoint_due = started + max(_CHECKPOINT_SECONDS, 50 * (time.monotonic() - started))

    def checkpoint(self, learner: Learner, pilot_digest: str | None = None) -> None:
        header = {
            "plan": self.plan,
            "steps": self.budget.steps_done,
            "seconds": self.budget.seconds,
            "spare_out": self._spare_out,
            "finished": pilot_digest,
        }
        Checkpoint(header, learner.state()).write(self._checkpoint)

    def finish(self, learner: Learner) -> Path:
        """Save everything, and return where the best pilot is. An interrupted run never replaces an earlier result."""
        best = unfinished(self.out)
        if not self.budget.interrupted or not self._spare_out:
            LearnedPilot.load(best).save(self.out)
        self.checkpoint(learner, None if self.budget.interrupted else digest(self.out.read_bytes()))
        if not self.budget.interrupted:
            best.unlink()
        return best if self.budget.interrupted and self._spare_out else self.out

    def _record(self, group: str, values: Mapping[str, Any]) -> None:
        for name, value in values.items():
            if isinstance(value, int | float):
                self.log.add_scalar(f"{group}/{name}", value, self.budget.steps_done)


def checkpoint_of(pilot: Path) -> Checkpoint | None:
    """The end of the run that made this very file, if it is still beside it."""
    checkpoint = read_checkpoint(run_folder(pilot) / _CHECKPOINT)
    return checkpoint if checkpoint and checkpoint.header["finished"] == digest(pilot.read_bytes()) else None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _merit(validation: Mapping[str, Any]) -> tuple[float, float]:
    return -validation["failed"], validation["mean_return"]


def _differences(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    """Dotted names of the values that differ. One that only a later release knows is no difference."""
    names = []
    for name in sorted(old.keys() & new.keys()):
        if isinstance(old[name], dict) and isinstance(new[name], dict):
            names += [f"{name}.{inner}" for inner in _differences(old[name], new[name])]
        elif old[name] != new[name]:
            names.append(name)
    return names
