"""The pilots that the names given to `eval` or `race` stand for."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from controllers.baseline import RandomPilot
from controllers.learning.run_files import checkpoints
from kiang.pilots import load_pilot, pilot_path
from vehicle.errors import KiangError
from vehicle.pilot import Pilot
from vehicle.run_folder import run_folder

RANDOM = "random"
MOST_PILOTS = 64
Entry = tuple[str, Pilot]


def line_up(names: Sequence[str], seed: int = 0) -> list[Entry]:
    """Each pilot with a short label of its own.

    Besides what `load_pilot` takes, a name may be `random`, a run's folder for all its numbered checkpoints, or
    `FILE@STEP` for the one nearest to that step.
    """
    found = [pair for name in names for pair in _sources(name)]
    if len(found) > MOST_PILOTS:
        raise KiangError(f"that is {len(found)} pilots, and the most at once is {MOST_PILOTS}")
    pilots = [
        RandomPilot(seed + number) if source == RANDOM else load_pilot(source)
        for number, (_, source) in enumerate(found)
    ]
    return list(zip(_told_apart([label for label, _ in found]), pilots, strict=True))


def files_of(names: Sequence[str]) -> list[Path]:
    """The files that `line_up` reads."""
    return [pilot_path(source) for name in names for _, source in _sources(name) if source != RANDOM]


def _sources(name: str) -> list[tuple[Path, str | Path]]:
    """Each pilot's label, still with its folder, and what to load."""
    path = Path(name)
    if name.lower() == RANDOM:
        return [(Path(RANDOM), RANDOM)]
    if path.suffix == ".run" and path.is_dir():
        return [_numbered(path, step, file) for step, file in _kept(path).items()]
    if not path.exists() and (at_step := re.fullmatch(r"(.+)@(\d[\d,_]{0,20})", name)):
        folder = Path(at_step[1]) if at_step[1].endswith(".run") else run_folder(Path(at_step[1]))
        kept, wanted = _kept(folder), int(re.sub("[,_]", "", at_step[2]))
        step = min(kept, key=lambda step: abs(step - wanted))
        return [_numbered(folder, step, kept[step])]
    return [(_without_suffix(path), pilot_path(name, also=[RANDOM]))]


def _kept(folder: Path) -> dict[int, Path]:
    if kept := checkpoints(folder.with_suffix("")):
        return kept
    raise KiangError(f"{folder} holds no numbered checkpoints; `kiang train` keeps them there as it learns")


def _numbered(folder: Path, step: int, file: Path) -> tuple[Path, Path]:
    return Path(f"{_without_suffix(folder.with_suffix(''))}@{step}"), file


def _without_suffix(path: Path) -> Path:
    return path.with_suffix("") if path.suffix == ".pilot" else path


def _told_apart(paths: Sequence[Path]) -> list[str]:
    """File names, with their folders where that is the difference, and numbered where nothing is."""
    namesakes = Counter(path.name for path in set(paths))
    labels = [str(path) if namesakes[path.name] > 1 else path.name for path in paths]
    return [
        f"{label} {labels[: i + 1].count(label)}" if labels.count(label) > 1 else label
        for i, label in enumerate(labels)
    ]
