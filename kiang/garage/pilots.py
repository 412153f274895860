"""The Pilots page: how each was made, how it drives, and how long it takes over a step."""

import statistics
import tempfile
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from aiohttp import web

from controllers.learned_pilot import LearnedPilot
from controllers.learning.recipe import LearnerName
from kiang.donkey_models import config_files
from kiang.evaluation import evaluate_pilot
from kiang.garage import workspace
from kiang.garage.api import Named, answer, blaming, command_line
from kiang.pilots import load_pilot, read_pilot
from kiang.timing import step_seconds
from kiang.worlds import open_world
from parts.operators.serving import HEADERS
from vehicle.config import DEFAULT_PATH
from vehicle.errors import KiangError
from vehicle.pilot import Pilot, StoredPilot
from vehicle.settings import Settings, dotted

EPISODES = 20
_STEPS_TIMED = 100
_REMEMBERED = 1000
_KINDS = {
    "pid": "PID controller",
    "mpc": "Model predictive controller",
    "donkeycar": "Donkeycar model",
    "clone": "Behaviour cloning",
    "classifier": "Classifier",
}
_OBSERVED = {"latent": "the camera's latent", "lane": "the lane's position"}


class OnTrack(Settings):
    track: str


class Exam(OnTrack, Named):
    pass


def list_pilots(asked: OnTrack) -> dict[str, Any]:
    with blaming("track"):
        world = workspace.world(asked.track)
    found = workspace.pilots()
    pilots = [about | _about(about["name"], found[about["name"]]) for about in workspace.about_pilots(found)]
    sound = [pilot["name"] for pilot in pilots if "problem" not in pilot]
    command = command_line("eval", *sound, "--world", world, "--episodes", EPISODES)
    return {"pilots": pilots, "episodes": EPISODES, "command": command}


def score_pilot(exam: Exam) -> dict[str, Any]:
    path = workspace.one_of(workspace.pilots(), exam.name, "pilot")
    changed = _changed(*workspace.pilot_files(path), DEFAULT_PATH, *workspace.own_tracks().values())
    return _score(path, workspace.world(exam.track), changed)


def download(asked: Named) -> web.StreamResponse:
    path = workspace.one_of(workspace.pilots(), asked.name, "pilot")
    headers = HEADERS | {"Content-Type": "application/octet-stream"}
    if path.exists():
        return web.FileResponse(path, headers=headers)
    with tempfile.TemporaryDirectory() as folder:  # a built-in controller needs no file
        read_pilot(path).write(written := Path(folder, path.name))
        return web.Response(body=written.read_bytes(), headers=headers)


def _changed(*paths: Path) -> tuple[int, ...]:
    """Part of a cache's key, so that an answer lasts only as long as the files that it came from."""
    return tuple(path.stat().st_mtime_ns for path in paths if path.exists())


@lru_cache(_REMEMBERED)
def _score(path: Path, world: str, changed: tuple[int, ...]) -> dict[str, Any]:
    pilot = load_pilot(path)
    request = workspace.world_request([pilot], whole_frames=pilot.view is not None)  # as a camera gives them
    results = evaluate_pilot(pilot, world, EPISODES, request=request)
    with open_world(world, request) as opened:
        step = step_seconds(pilot, opened, _STEPS_TIMED)
    median_lap = statistics.median(results["lap_times"]) if results["lap_times"] else None
    return {"episodes": EPISODES, "clean": results["clean"], "median_lap": median_lap, "step_ms": 1e3 * step}


def _about(name: str, path: Path) -> dict[str, Any]:
    try:
        with blaming("pilot"):
            return {"file": path.name} | _described(name, path, _changed(*workspace.pilot_files(path)))
    except KiangError as error:
        return {"file": path.name, "problem": str(error)}


@lru_cache(_REMEMBERED)
def _described(name: str, path: Path, changed: tuple[int, ...]) -> dict[str, Any]:
    pilot = load_pilot(path)
    if isinstance(pilot, StoredPilot) and path.suffix == ".tflite":
        settings = _settings({"kind": pilot.kind, **pilot.pack().manifest})
        caveat = "" if config_files(path) else " · sees whole frames, as it has no myconfig.py"
    else:
        settings, caveat = _settings(read_pilot(path).manifest), ""
    deploy = command_line("deploy", "USER@HOST", "--pilot", name) if _suits_a_car(pilot) else None
    return {"settings": settings, "summary": _summary(settings) + caveat, "deploy": deploy}


def _suits_a_car(pilot: Pilot) -> bool:
    return pilot.shape.fits_a_physical_car if isinstance(pilot, LearnedPilot) else pilot.view is not None


def _settings(manifest: Mapping[str, Any]) -> dict[str, str]:
    """By dotted name, as `--set` takes them. A recipe also holds settings for the learners that it did not use."""
    made = dotted({"made": manifest.get("made")})
    rest = dotted({name: value for name, value in manifest.items() if name not in ("made", "encoder")})
    settings = {name.removeprefix("made.").removeprefix("recipe."): value for name, value in (made | rest).items()}
    unused = tuple(f"{learner}." for learner in get_args(LearnerName) if learner != settings.get("learner"))
    return {
        name: _shown(value) for name, value in settings.items() if value is not None and not name.startswith(unused)
    }


def _shown(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(str, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _summary(settings: Mapping[str, str]) -> str:
    kind = settings.get("learner") or settings.get("kind", "learned")
    words = [_KINDS.get(kind, kind.upper())]
    if "policy.hidden" in settings and kind not in _KINDS:
        observed = settings.get("policy.observe", "latent")
        words[0] += f" on {_OBSERVED.get(observed, observed)}"
    if (steps := settings.get("steps", "")).isdecimal():
        words.append(f"{int(steps):,} steps")
    return " · ".join(
        [*words, *(settings[name] for name in ("world", "tuned.world", "recordings") if settings.get(name))]
    )


ROUTES = [
    web.get("/api/pilots", answer(list_pilots, OnTrack)),
    web.get("/api/pilot/score", answer(score_pilot, Exam)),
    web.get("/api/pilot/file", answer(download, Named)),
]
