"""What the working folder holds. A page can name only what is listed here, and no link leads out of it."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from kiang.donkey_models import config_files
from kiang.pilots import load_pilot
from kiang.registry import shipped_pilots
from kiang.worlds import WorldRequest
from parts.recordings.reader import holds_a_recording
from sim_bridge.tracks.catalogue import ENDLESS_ROAD, RANDOM_LOOPS, TRAFFIC_ROADS, saved_tracks
from sim_bridge.tracks.layouts import NAMED_LOOPS
from vehicle.config import DEFAULT_PATH, CarConfig, load_config
from vehicle.errors import KiangError
from vehicle.pilot import Pilot

PILOTS, RECORDINGS = Path("pilots"), Path("recordings")
MADE_AS_DRIVEN = {RANDOM_LOOPS: "random loops", ENDLESS_ROAD: "open road", TRAFFIC_ROADS: "road with traffic"}
"""The tracks that have no one shape, and what the pages call them."""
_Thing = TypeVar("_Thing")


def is_inside(path: Path) -> bool:
    return path.resolve().is_relative_to(Path.cwd())


def inside(path: Path) -> Path:
    if not is_inside(path):
        raise KiangError(f"{path} leads out of the workspace, and the garage stays inside it")
    return path


def wholly_inside(folder: Path) -> Path:
    """For a folder whose files other code will open."""
    with os.scandir(inside(folder)) as entries:
        for entry in entries:
            if entry.is_symlink():
                inside(Path(entry))
            elif entry.is_dir():
                wholly_inside(Path(entry))
    return folder


def one_of(things: Mapping[str, _Thing], name: str, what: str) -> _Thing:
    if name not in things:
        raise KiangError(f"the workspace has no {what} called {name[:200]}")
    return things[name]


def car_config() -> CarConfig:
    inside(DEFAULT_PATH)
    return load_config()


def world_request(pilots: Iterable[Pilot], whole_frames: bool = False) -> WorldRequest:
    """Pilots that all look through the same view have it drawn directly, which is several times quicker."""
    views = {pilot.view for pilot in pilots}
    view = next(iter(views)) if len(views) == 1 and not whole_frames else None
    return WorldRequest(view=view, frames=whole_frames or views != {None}, config=car_config())


def own_tracks() -> dict[str, Path]:
    """The newest first."""
    return {path.stem: path for path in newest_first(saved_tracks().values())}


def worlds() -> dict[str, str]:
    """Each track's name, and the world that drives it."""
    return {name: f"sim:{name}" for name in (*own_tracks(), *NAMED_LOOPS, *MADE_AS_DRIVEN)} | {RANDOM_LOOPS: "sim"}


def world(track: str) -> str:
    return one_of(worlds(), track, "track")


def pilot(name: str) -> Pilot:
    return load_pilot(pilot_files(one_of(pilots(), name, "pilot"))[0])


def pilot_files(path: Path) -> list[Path]:
    """All that loading a listed pilot reads: its own file, and then a Donkeycar model's settings."""
    configs = config_files(path) if path.suffix == ".tflite" else []
    if not all(map(is_inside, configs)):
        raise KiangError(f"the settings of {path} lie outside the workspace; copy its myconfig.py beside it")
    return [path, *configs]


def pilots() -> dict[str, Path]:
    """By the name that a command takes: the workspace's own, newest first, and then the shipped ones."""
    patterns = [f"{folder}[!.]*.{suffix}" for folder in ("", "[!.]*/") for suffix in ("pilot", "tflite")]
    found = (path for pattern in patterns for path in Path().glob(pattern) if path.parent.suffix != ".run")
    return {path.as_posix(): path for path in newest_first(found)} | shipped_pilots()


def recordings() -> dict[str, Path]:
    """Those in the workspace itself, and where Kiang and Donkeycar keep theirs."""
    found = (path for folder in (Path(), RECORDINGS, Path("data")) for path in folder.glob("[!.]*"))
    return {path.as_posix(): path for path in newest_first(found) if _is_recording(path)}


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted((path for path in paths if path.exists() and is_inside(path)), key=lambda path: -path.stat().st_mtime)


def summary() -> dict[str, Any]:
    """What the pages' lists offer."""
    folder, home = Path.cwd(), Path.home()
    return {
        "folder": str("~" / folder.relative_to(home) if folder.is_relative_to(home) else folder),
        "tracks": [{"name": name, "label": MADE_AS_DRIVEN.get(name, name)} for name in worlds()],
        "pilots": about_pilots(pilots()),
        "recordings": [{"name": name, "label": path.name} for name, path in recordings().items()],
    }


def about_pilots(found: Mapping[str, Path]) -> list[dict[str, Any]]:
    """Namesakes are labelled by their paths."""
    stems = Counter(path.stem for path in found.values())
    return [
        {"name": name, "label": name if stems[path.stem] > 1 else path.stem, "own": name == path.as_posix()}
        for name, path in found.items()
    ]


def _is_recording(path: Path) -> bool:
    try:
        return path.is_dir() and path.suffix != ".run" and holds_a_recording(path)
    except PermissionError:  # a home folder has some that are not ours to look into
        return False
