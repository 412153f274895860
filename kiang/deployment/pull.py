"""`kiang pull`: copies what has changed on the car since the last time. It deletes nothing, on either side."""

import filecmp
import itertools
import json
import os
import re
from pathlib import Path
from typing import Any

from tqdm import tqdm

from kiang.console import say
from kiang.deployment.connection import Connection
from kiang.deployment.deploy import car_config
from kiang.deployment.on_car import wire
from kiang.deployment.on_car.installer import CONFIG_FILE
from vehicle.config import CarConfig
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.progress import progress_bar

_LEDGER, _VERSION = ".pulled.json", 1
_COARSEST_CLOCK_NS = 2 * 10**9  # FAT's

Stamp = list[int]
"""A file's size, and its time in nanoseconds."""


def pull(car: Connection, out: Path | None) -> dict[str, Any]:
    facts = car.ask("facts", files=[CONFIG_FILE])
    out = out or Path("pulled", re.sub(r"[^\w-]", "_", facts["host"]))
    listed: dict[str, Stamp] = car.ask("list_files", stop_logs=_stop_logs(facts["files"].get(CONFIG_FILE)))
    if not listed and not facts["history"]:
        raise KiangError(
            f"{facts['user']} has nothing of Kiang's on {facts['host']}; is that the user who deployed it?"
        )
    ledger = _read_ledger(out)
    names = [name for name, stamp in listed.items() if ledger.get(name) != stamp or _is_lost(_within(out, name), stamp)]
    names.sort(key=lambda name: (-name.count("/"), name.endswith("manifest.json"), name))  # images before their records
    size = sum(listed[name][0] for name in names)
    wire.send(car.requests, do="fetch", names=names)
    try:
        with progress_bar("Pulling", size, layout="") as bar:
            for name in names:
                ledger[name] = _receive(car, _within(out, name), ledger.get(name), bar)
        car.answer()
    finally:
        write_file(out / _LEDGER, json.dumps({"version": _VERSION, "files": ledger}))
    return {"folder": str(out), "files": len(names), "bytes": size, "unchanged": len(listed) - len(names)}


def _stop_logs(config_text: str | None) -> str:
    """A mistake in car.toml is a reason to want the file, not to refuse it."""
    try:
        return car_config(config_text).safety.stop_logs
    except KiangError as error:
        say(f"Warning: {error}")
        return CarConfig().safety.stop_logs


def _read_ledger(out: Path) -> dict[str, Stamp]:
    """Without one that it can read, it fetches everything again, which loses nothing."""
    try:
        ledger = json.loads((out / _LEDGER).read_text(encoding="utf-8"))
    except (FileNotFoundError, ValueError):
        return {}
    return ledger["files"] if ledger["version"] == _VERSION else {}


def _within(out: Path, name: str) -> Path:
    if ".." in Path(name).parts or Path(name).anchor:
        raise KiangError(f"the car has a file called {name!r}, which would land outside {out}; rename it there")
    return out / name


def _is_lost(path: Path, stamp: Stamp) -> bool:
    """Syncing each image would be too slow, so a power cut can leave one empty."""
    return not path.exists() or path.stat().st_size == 0 < stamp[0]


def _receive(car: Connection, path: Path, pulled: Stamp | None, bar: tqdm) -> Stamp:
    size, time = stamp = car.answer()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{os.getpid()}.part")
    try:
        with temporary.open("wb") as file:
            wire.copy(car.answers, file, size, bar)
        os.utime(temporary, ns=(time, time))
        if _was_edited(path, pulled) and not filecmp.cmp(path, temporary, shallow=False):
            names = (path.with_name(f"{path.name}.old{number or ''}") for number in itertools.count())
            kept = path.rename(next(name for name in names if not name.exists()))
            say(f"{path} differs from the car's, so yours is now {kept.name}")
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
    return stamp


def _was_edited(path: Path, pulled: Stamp | None) -> bool:
    if not path.exists() or not (found := path.stat()).st_size:
        return False
    return not pulled or found.st_size != pulled[0] or abs(found.st_mtime_ns - pulled[1]) > _COARSEST_CLOCK_NS
