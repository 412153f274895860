"""Runs a search: asks the study for settings, hands them to workers, and saves the best as a preset."""

import math
import re
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from optuna import Trial
from optuna.distributions import BaseDistribution, distribution_to_json

from kiang.console import say
from kiang.outputs import check_output
from kiang.preset_file import Preset, runs_code
from kiang.training.job import short_name
from kiang.training.lesson import without_address
from kiang.tuning.ranges import assignments, extremes, member, parse_ranges
from kiang.tuning.study import Study
from kiang.tuning.subjects import Subject
from kiang.tuning.trial import Outcome, Task
from kiang.tuning.workers import LocalCores, RayCluster, Workers
from vehicle.errors import KiangError
from vehicle.progress import progress_bar
from vehicle.run_folder import run_folder, unfinished
from vehicle.settings import dotted

_ATTEMPTS = 3
_POLL_SECONDS = 1.0


@dataclass(frozen=True)
class SearchOptions:
    out: Path
    trials: int
    """Counting those of the search that is resumed."""
    minutes: float | None = None
    search: Sequence[str] = ()
    workers: int | None = None
    ray: str | None = None
    fresh: bool = False


class _Running(NamedTuple):
    trial: Trial | None
    """None for the one that changes nothing."""
    task: Task
    attempt: int = 1


def tune(subject: Subject, options: SearchOptions) -> dict[str, Any]:
    """Returns what `kiang tune --json` prints."""
    out, folder = options.out, run_folder(options.out)
    check_output(out, [".toml"])
    if out.exists():
        Preset.read(out)  # so that car.toml, say, is never replaced
    ranges = _ranges(subject, options.search)
    folder.mkdir(exist_ok=True)
    with ExitStack() as resources:
        try:
            resources.enter_context(FileLock(folder / "lock", timeout=0))
        except Timeout:
            raise KiangError(f"another search is writing {out}; choose another --out") from None
        most = options.workers if subject.side_by_side else 1
        workers: Workers = RayCluster(options.ray, most) if options.ray else LocalCores(most)
        resources.enter_context(closing(workers))
        if options.fresh:
            (folder / "study.db").unlink(missing_ok=True)
        study = Study(folder / "study.db", _plan(subject, ranges), ranges, subject.seed)
        if earlier := len(study.finished):
            say(f"Resuming after {earlier} trials.")
        try:
            _run(subject, study, workers, options, _untuned_values(subject, ranges))
        except KeyboardInterrupt:
            if not study.complete:
                raise
            return _save(subject, study, unfinished(out) if out.exists() else out) | {"interrupted": True}
        return _save(subject, study, out) | {"interrupted": False}


def _ranges(subject: Subject, asked: Sequence[str]) -> dict[str, BaseDistribution]:
    settings, fixed = subject.settings(), {assignment.partition("=")[0].strip() for assignment in subject.fixed}
    ranges = parse_ranges(asked or subject.usual_ranges(), settings)
    if asked and (both := fixed & ranges.keys()):
        raise KiangError(f"{min(both)} is both set and searched; leave out one")
    for name in ranges.keys() - fixed:
        for value in extremes(ranges[name]):
            try:
                subject.settings(assignments({name: value}))
            except KiangError as error:
                raise KiangError(str(error).replace("--set", "--search", 1)) from None
    if not ranges.keys() - fixed:
        raise KiangError("--set or --preset leaves nothing to search; name something with --search")
    return {name: values for name, values in ranges.items() if name not in fixed}


def _untuned_values(subject: Subject, ranges: dict[str, BaseDistribution]) -> dict[str, Any]:
    settings = dotted(subject.settings())
    values = {name: member(each, settings.get(name)) for name, each in ranges.items()}
    return values if subject.knows_settings and None not in values.values() else {}


def _plan(subject: Subject, ranges: dict[str, BaseDistribution]) -> dict[str, Any]:
    """All that a score depends on, besides the settings searched."""
    request, config = subject.request, subject.request.config
    return {
        "learner or controller": subject.kind,
        "--world": without_address(subject.world),
        "--set": list(subject.fixed),
        "--search": {name: distribution_to_json(values) for name, values in ranges.items()},
        "--seed": subject.seed,
        "--steps": subject.steps,
        "--observe": subject.observe,
        "--from": str(subject.start),
        "--encoder": str(subject.encoder),
        "--data": list(map(str, subject.data)),
        "--max-cte": request.max_cte,
        "--sim-set": list(request.sim_set),
        "measured car": config and config.model_dump(include={"lens", "dynamics"}),
    }


def _run(subject: Subject, study: Study, workers: Workers, options: SearchOptions, untuned: dict[str, Any]) -> None:
    deadline = time.monotonic() + 60 * (options.minutes or math.inf)
    running: dict[Future[Outcome], _Running] = {}
    finished = len(study.finished)

    def begin(trial: Trial | None) -> None:
        rivals = [each.intermediate_values for each in study.complete]
        task = Task(subject, assignments(trial.params if trial else {}), rivals, Path.cwd())
        running[workers.submit(task)] = _Running(trial, task)

    if not study.untuned:
        begin(None)
    with progress_bar("Trials", options.trials) as bar:
        while True:
            while len(running) < min(workers.room, options.trials - finished) and time.monotonic() < deadline:
                begin(study.begin())
            if not running:
                return
            bar.update(finished - bar.n)
            for done in wait(running, _POLL_SECONDS, FIRST_COMPLETED).done:
                (trial, task, attempt), outcome = running.pop(done), workers.outcome(done)
                bar.clear()
                if outcome.state == "lost" and attempt < _ATTEMPTS:
                    say(f"Running a trial again: {outcome.reason}.")
                    running[workers.submit(task)] = _Running(trial, task, attempt + 1)
                    continue
                if trial:
                    study.end(trial, outcome)
                elif outcome.state == "complete":
                    study.add_untuned(untuned, outcome)
                else:
                    raise KiangError(outcome.reason)
                finished += 1
                verdict = outcome.reason or f"{outcome.score:.4g}"
                changes = " ".join(re.sub(r"^\w+\.", "", change) for change in task.changes) or "nothing changed"
                say(f"Trial {finished} {outcome.state}: {verdict}  ({changes})")


def _save(subject: Subject, study: Study, path: Path) -> dict[str, Any]:
    best, untuned = max(study.complete, key=lambda trial: trial.values[0]), study.untuned
    changes = () if "untuned" in best.user_attrs else assignments(best.params)
    comment = f"From `kiang tune {subject.kind}`"
    comment += "." if subject.data else f" in {short_name(without_address(subject.world))}."
    length = [f"steps={subject.steps}"] if subject.steps and not subject.data else []
    preset = Preset.of(subject.kind, subject.observe, [*subject.fixed, *length, *changes])
    preset.write(path, f"{comment} The best of {len(study.finished)} trials scored {best.value:.4g}.")
    if left_out := [assignment for assignment in (*subject.fixed, *changes) if runs_code(assignment)]:
        say(f"A preset may not name a Python file, so give this beside it: --set {left_out[0]}")
    states = Counter(trial.state.name for trial in study.finished)
    return {
        "out": str(path),
        "score": best.value,
        "untuned_score": untuned and untuned.value,
        "settings": preset.settings,
        "trials": states.total(),
        "pruned": states["PRUNED"],
        "failed": states["FAIL"],
    }
