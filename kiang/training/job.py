"""What every training job is given, and gives back."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from controllers.learning.run_files import checkpoints
from kiang.console import say
from vehicle.budget import Budget
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.run_folder import run_folder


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
        if self.in_place:
            self._keep_start()
        return Budget(label, self.steps or (None if self.minutes else default_steps), self.minutes)

    @property
    def in_place(self) -> bool:
        """Whether the result is to replace the file that it goes on from."""
        return bool(self.start and self.start.exists() and self.out.exists() and self.start.samefile(self.out))

    def _keep_start(self) -> None:
        """Training on can make it worse, and often only a drive will show that. No later run deletes these copies."""
        content = self.out.read_bytes()
        copies = (run_folder(self.out) / f"earlier-{number}{self.out.suffix}" for number in itertools.count(1))
        copy = next(path for path in copies if not path.exists() or path.read_bytes() == content)
        if not copy.exists():
            write_file(copy, content)
            say(f"{self.out}, as it is now, is kept as {copy}.")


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
