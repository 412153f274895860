"""A preset file: settings for one learner or controller, as `kiang tune` writes them and `--preset` reads them."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import tomlkit
from pydantic import Field

from controllers.sense_names import SenseName
from vehicle.config import parse_toml, read_config_text
from vehicle.errors import KiangError
from vehicle.files import write_file
from vehicle.settings import Settings, dotted

VERSION = 1


class Preset(Settings):
    version: int = Field(VERSION, ge=1)
    kind: str
    """The learner or controller that it is for."""
    observe: SenseName | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    """Under the names that `--set` takes."""

    @classmethod
    def read(cls, path: Path, kind: str | None = None) -> Self:
        values = parse_toml(read_config_text(path), path)
        if isinstance(values.get("version"), int) and values["version"] > VERSION:
            raise KiangError(f"a newer Kiang wrote {path}; upgrade Kiang")
        if "kind" not in values:
            raise KiangError(f"{path} is not a preset, such as `kiang tune` writes")
        preset = cls.parse(values, str(path))
        if kind and preset.kind.lower() != kind:
            raise KiangError(f"{path} is a preset for {preset.kind}, not for {kind}")
        if any(map(runs_code, preset.assignments)):
            raise KiangError(f"{path} names a Python file, and a preset may not run one; give it with --reward")
        return preset

    @classmethod
    def of(cls, kind: str, observe: str | None, assignments: Sequence[str]) -> Self:
        pairs = (assignment.partition("=") for assignment in assignments if not runs_code(assignment))
        settings = {name.strip(): _typed(text.strip()) for name, _, text in pairs}
        return cls.parse({"kind": kind, "observe": observe, "settings": settings}, "the preset")

    @property
    def assignments(self) -> tuple[str, ...]:
        return tuple(f"{name}={as_typed(value)}" for name, value in dotted(self.settings).items())

    def write(self, path: Path, comment: str) -> None:
        lines = [f"# {line}" for line in comment.splitlines()]
        lines += [tomlkit.dumps(self.model_dump(exclude={"settings"}, exclude_none=True)), "[settings]"]
        for name, value in self.settings.items():
            lines.append(f"{tomlkit.key(name.split('.')).as_string()} = {tomlkit.item(value).as_string()}")
        write_file(path, "\n".join(lines) + "\n")


def runs_code(assignment: str) -> bool:
    """A reward may be a function in a Python file."""
    return ".py" in assignment.lower()


def as_typed(value: Any) -> str:
    """A setting's value as `--set` takes it."""
    return ",".join(map(str, value)) if isinstance(value, tuple | list) else str(value)


def _typed(text: str) -> Any:
    """A number or a truth value if it reads as one."""
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        return text
    return value if isinstance(value, int | float) else text
