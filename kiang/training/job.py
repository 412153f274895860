"""What every training job is given, and gives back."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from controllers.learning.run_files import checkpoints
from vehicle.budget import Budget, run_folder
from vehicle.errors import KiangError


@dataclass(frozen=True)
class Job:
    out: Path
    seed: int = 0
    steps: int | None = None
    minutes: float | None = None
    start: Path | None = None
    """The pilot or encoder to go on from."""
    overrides: tuple[str, ...] = ()
    """NAME=VALUE changes to the recipe."""

    def begin(self, label: str, default_steps: int) -> Budget:
        """Fails now, not after the training, if the result could not be saved there."""
        if self.out.is_dir():
            raise KiangError(f"--out {self.out} is a folder; name the file to write")
        if self.start and self.start.resolve() in map(Path.resolve, checkpoints(self.out).values()):
            raise KiangError(f"a new run at {self.out} would delete its checkpoint {self.start}; choose another --out")
        run_folder(self.out).mkdir(parents=True, exist_ok=True)
        return Budget(label, self.steps or (None if self.minutes else default_steps), self.minutes)


class Trained(NamedTuple):
    path: Path
    interrupted: bool
    made: Mapping[str, Any]


def short_name(world: str) -> str:
    """For a file's record of how it was made: without the folders of a track file, which are nobody else's business."""
    kind, colon, place = world.partition(":")
    return f"{kind}{colon}{Path(place).name}"


def is_wild(world: str | None) -> bool:
    return str(world).lower().startswith("wild")


def with_rehearsal(world: str, made: Mapping[str, Any]) -> str:
    """What learned among the looks and cars of `wild` goes on among them, or it would forget all but the plain ones."""
    kind, colon, track = world.partition(":")
    return f"wild{colon}{track}" if kind.lower() == "sim" and is_wild(made.get("world")) else world
