"""One trial, as a worker runs it. A worker is told all that it needs, and never calls back or shares a file."""

import io
import math
from collections.abc import Sequence
from contextlib import chdir, nullcontext, redirect_stderr
from pathlib import Path
from typing import Literal, NamedTuple

import optuna

from kiang.tuning.subjects import Interrupted, Subject
from vehicle.errors import KiangError

_TRIALS_BEFORE_PRUNING = 3


class Task(NamedTuple):
    subject: Subject
    changes: tuple[str, ...]
    rivals: Sequence[dict[int, float]]
    """The scores that each finished trial had on its way."""
    folder: Path
    """Where the subject's paths start from."""


class Outcome(NamedTuple):
    state: Literal["complete", "pruned", "failed", "lost"]
    """A trial is lost, rather than failed, if its settings are not known to be at fault."""
    score: float | None = None
    on_the_way: Sequence[float] = ()
    reason: str = ""


def run_trial(task: Task) -> Outcome:
    """It is pruned when it falls below the median of its rivals."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(direction="maximize", pruner=optuna.pruners.MedianPruner(_TRIALS_BEFORE_PRUNING))
    study.add_trials(optuna.trial.create_trial(value=0, intermediate_values=scores) for scores in task.rivals)
    trial, on_the_way = study.ask(), list[float]()

    def report(score: float) -> None:
        trial.report(_finite(score), len(on_the_way))
        on_the_way.append(score)
        if trial.should_prune():
            raise optuna.TrialPruned

    try:
        with chdir(task.folder) if task.folder.is_dir() else nullcontext(), redirect_stderr(io.StringIO()):
            return Outcome("complete", _finite(task.subject.score(task.changes, report)), on_the_way)
    except optuna.TrialPruned:
        return Outcome("pruned", on_the_way[-1], on_the_way)
    except Interrupted:
        return Outcome("lost", reason="its worker was told to stop")
    except (KiangError, OSError) as error:
        return Outcome("failed", reason=str(error))
    except ImportError:  # the installation is at fault, and not these settings
        raise
    except Exception as error:  # if it ended the search, resuming would run the same trial again
        return Outcome("failed", reason=repr(error))


def _finite(score: float) -> float:
    if not math.isfinite(score):
        raise KiangError(f"its score is {score}")
    return score
