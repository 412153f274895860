"""What a run leaves for others to read while it trains: numbered pilots, and a line of figures now and then."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from vehicle.budget import Budget
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.pilot import StoredPilot
from vehicle.run_folder import run_folder

METRICS_VERSION = 1
MOST_CHECKPOINTS, MOST_CHECKPOINT_BYTES = 20, 200 * 2**20


def checkpoints(out: Path) -> dict[int, Path]:
    """The pilots kept by the run that makes `out`, by step, oldest first. The last is its current policy."""
    found = (path for path in _checkpoint_folder(out).glob("*.pilot") if path.stem.isdecimal())
    return dict(sorted((int(path.stem), path) for path in found))


def keep_checkpoint(out: Path, step: int, pilot: StoredPilot) -> None:
    """Past the limits, those whose loss leaves the smallest gap go. The first and the newest always stay."""
    path = _checkpoint_folder(out) / f"{step:09d}.pilot"
    pilot.save(path)
    kept, room = checkpoints(out), min(MOST_CHECKPOINTS, MOST_CHECKPOINT_BYTES // path.stat().st_size)
    while len(kept) > max(room, 2):
        steps = np.array(list(kept))
        kept.pop(int(steps[1 + np.argmin(steps[2:] - steps[:-2])])).unlink(missing_ok=True)


def read_metrics(out: Path) -> list[dict[str, Any]]:
    """Each line has `step`, `seconds` and `progress`, with `driving` and `learning` or with `validation`."""
    path = _metrics_path(out)
    *whole_lines, _ = (path.read_text() if path.exists() else "").split("\n")
    try:
        lines = [json.loads(line) for line in whole_lines]
        newer = any(line["version"] > METRICS_VERSION for line in lines)
    except (ValueError, KeyError, TypeError) as error:
        raise KiangError(f"{path} is damaged; delete it, which loses only the run's charts") from error
    if newer:
        raise KiangError(f"{path} was written by a newer Kiang; upgrade Kiang")
    return lines


def add_metrics(out: Path, budget: Budget, groups: Mapping[str, Mapping[str, Any]]) -> None:
    line: dict[str, Any] = {"version": METRICS_VERSION, "step": budget.steps_done}
    line |= {"seconds": round(budget.seconds, 2), "progress": round(budget.progress, 4)}
    for group, values in groups.items():
        line[group] = {name: value for name, value in values.items() if _is_figure(value)}
    with _metrics_path(out).open("a") as file:
        file.write(json.dumps(line) + "\n")


def rewind(out: Path, step: int) -> None:
    """Forget what came after `step`, from where the run is about to go on. At 0, forget everything."""
    for number, path in checkpoints(out).items():
        if number > step or not step:
            path.unlink(missing_ok=True)
    kept = [line for line in read_metrics(out) if line["step"] <= step] if step else []
    write_file(_metrics_path(out), "".join(json.dumps(line) + "\n" for line in kept))


def _is_figure(value: object) -> bool:
    return isinstance(value, int | float) and math.isfinite(value)


def _checkpoint_folder(out: Path) -> Path:
    return run_folder(out) / "checkpoints"


def _metrics_path(out: Path) -> Path:
    return run_folder(out) / "metrics.jsonl"
