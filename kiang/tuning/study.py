"""The record of a search. Each trial is on disk as soon as it ends, so only those that are running can be lost."""

import sqlite3
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.trial import FrozenTrial, Trial, TrialState

from kiang.tuning.trial import Outcome
from vehicle.errors import KiangError

VERSION = 1
_NAME = "tune"
_RANDOM_TRIALS = 6


class Study:
    """An earlier one in `path` is taken up again, provided that its `plan` is the same."""

    def __init__(self, path: Path, plan: dict[str, Any], ranges: dict[str, BaseDistribution], seed: int) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._ranges = ranges
        try:
            storage = optuna.storages.RDBStorage("sqlite://", {"creator": lambda: sqlite3.connect(path)})
            self._study = optuna.create_study(
                storage=storage, study_name=_NAME, direction="maximize", load_if_exists=True
            )
        except Exception as error:  # SQLAlchemy, Alembic and Optuna each have their own
            raise KiangError(f"cannot read {path} ({type(error).__name__}); add --fresh to discard it") from error
        plan, earlier = plan | {"version": VERSION}, self._study.user_attrs.get("plan")
        if changed := [name for name in plan if (earlier or {}).get(name) != plan[name]]:
            if self.finished:
                raise KiangError(
                    f"{path.parent} holds a search with another {', '.join(changed)}. "
                    "Repeat its command to resume it, add --fresh to discard it, or choose another --out"
                )
            optuna.delete_study(study_name=_NAME, storage=storage)  # its unfinished trials are of another search
            self._study = optuna.create_study(storage=storage, study_name=_NAME, direction="maximize")
        self._study.set_user_attr("plan", plan)
        # With the same seed, a resumed search would draw its first trials again.
        self._study.sampler = optuna.samplers.TPESampler(
            seed=seed + len(self._study.trials), n_startup_trials=_RANDOM_TRIALS
        )
        for trial in self._trials(TrialState.RUNNING):
            self._study.tell(trial.number, state=TrialState.FAIL)
            self._study.enqueue_trial(trial.params)

    @property
    def finished(self) -> list[FrozenTrial]:
        """Complete, pruned, or failed by their own settings."""
        ended = self._trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)
        return [trial for trial in ended if trial.state != TrialState.FAIL or "reason" in trial.user_attrs]

    @property
    def complete(self) -> list[FrozenTrial]:
        return self._trials(TrialState.COMPLETE)

    @property
    def untuned(self) -> FrozenTrial | None:
        return next((trial for trial in self.complete if "untuned" in trial.user_attrs), None)

    def add_untuned(self, values: dict[str, Any], outcome: Outcome) -> None:
        """The trial that changed nothing. Given its `values`, if they are all in range, the search learns from it."""
        self._study.add_trial(
            optuna.trial.create_trial(
                value=outcome.score,
                params=values,
                distributions=self._ranges if values else {},
                intermediate_values=dict(enumerate(outcome.on_the_way)),
                user_attrs={"untuned": True},
            )
        )

    def begin(self) -> Trial:
        return self._study.ask(self._ranges)

    def end(self, trial: Trial, outcome: Outcome) -> None:
        for step, score in enumerate(outcome.on_the_way):
            trial.report(score, step)
        if outcome.reason:
            trial.set_user_attr("reason", outcome.reason)
        state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(outcome.state, TrialState.FAIL)
        self._study.tell(trial, outcome.score if state == TrialState.COMPLETE else None, state)

    def _trials(self, *states: TrialState) -> list[FrozenTrial]:
        return self._study.get_trials(deepcopy=False, states=states)
