"""The Train page: start, stop and resume runs, and follow their curves."""

import math
from typing import Any

from aiohttp import web

from controllers.learning.run_files import read_metrics
from kiang.garage import workspace
from kiang.garage.api import FieldError, Named, answer, command_line
from kiang.garage.runs import Runs, pilot_of
from kiang.garage.training_form import Method, TrainingForm, choices, settings_of
from vehicle.errors import KiangError
from vehicle.run_folder import run_folder

_CURVES = ("return", "failures", "speed")
_MOST_POINTS = 300


def routes(runs: Runs) -> list[web.RouteDef]:
    def list_runs() -> list[dict[str, Any]]:
        return [{"name": name, "state": state} for name, (state, _) in runs.states().items()]

    def follow(asked: Named) -> dict[str, Any]:
        state, note = runs.look_up(asked.name)
        out = pilot_of(asked.name)
        about = {"state": state, "why": note.why, "form": note.form, "pilot": out.as_posix() if out.exists() else None}
        workspace.wholly_inside(run_folder(out))
        return about | _curves(read_metrics(out))

    def start(form: TrainingForm) -> None:
        arguments, out = form.arguments(), pilot_of(form.name)
        if out.exists() or run_folder(out).exists():
            raise FieldError("name", f"there is a pilot or a run called {form.name} already")
        runs.start(form.name, form.model_dump(), arguments)

    def resume(asked: Named) -> None:
        state, note = runs.look_up(asked.name)
        if state == "finished":
            raise KiangError(f"{asked.name} has finished")
        form = TrainingForm.model_validate(note.form | {"name": asked.name})
        runs.start(form.name, note.form, form.arguments())

    return [
        web.get("/api/training/choices", answer(choices)),
        web.get("/api/training/settings", answer(settings_of, Method)),
        web.post("/api/training/command", answer(lambda form: command_line(*form.arguments()), TrainingForm)),
        web.get("/api/runs", answer(list_runs)),
        web.get("/api/run", answer(follow, Named)),
        web.post("/api/run/start", answer(start, TrainingForm)),
        web.post("/api/run/resume", answer(resume, Named)),
        web.post("/api/run/stop", answer(runs.stop)),
    ]


def _curves(metrics: list[dict[str, Any]]) -> dict[str, Any]:
    lines = [line for line in metrics if "driving" in line]
    lines = lines[:: -math.ceil(len(lines) / _MOST_POINTS) or 1][::-1]  # thinned from the newest
    latest = {name: lines[-1][name] if lines else 0 for name in ("step", "seconds", "progress")}
    curves = {name: [line["driving"].get(name) for line in lines] for name in _CURVES}
    return latest | {"steps": [line["step"] for line in lines], "curves": curves}
