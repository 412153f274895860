"""Typed, frozen settings that are checked once, with errors that name the setting."""

import difflib
import typing
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from vehicle.errors import KiangError

Widths = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8)]
"""The sizes of a network's layers."""


class Settings(BaseModel):
    """Base of every group of settings. The docstring under a field is its line of help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, values: Any, source: str) -> Self:
        """Check `values`, which came from `source` (a file or an option, named in any error)."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise KiangError(f"{source}: " + "; ".join(_explain(cls, problem) for problem in error.errors())) from None

    def overridden(self, assignments: Iterable[str], option: str = "--set") -> Self:
        """A copy with command-line assignments such as `sac.batch_size=512` applied."""
        values = self.model_dump()
        for assignment in assignments:
            name, equals, text = assignment.partition("=")
            if not equals:
                raise KiangError(f"{option} {assignment}: write it as NAME=VALUE")
            *groups, key = name.strip().split(".")
            table = values
            for group in groups:
                if not isinstance(table.get(group), dict):
                    table[group] = {}
                table = table[group]
            table[key] = text.strip("[]() ").split(",") if isinstance(table.get(key), tuple | list) else text.strip()
        return self.parse(values, option)


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about a name that is not among `choices`."""
    names = {name.lower(): name for name in sorted(choices)}
    close = difflib.get_close_matches(word.lower(), names, n=1)
    return f"did you mean {names[close[0]]}?" if close else f"choose from {', '.join(names.values())}"


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    location = problem["loc"]
    name = ".".join(map(str, location))
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a setting, {nearest(str(location[-1]), _field_names(model, location[:-1]))}"
    reason = problem["msg"].removeprefix("Value error, ")
    if isinstance(problem["input"], dict):
        return f"{name}: {reason}" if name else reason
    return f"{name} = {problem['input']!r:.60}: {reason}"


def _field_names(annotation: Any, location: tuple[str | int, ...]) -> set[str]:
    """The setting names that are valid at `location`, looking through unions and containers."""
    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        return {name for inner in typing.get_args(annotation) for name in _field_names(inner, location)}
    if not location:
        return set(annotation.model_fields)
    field = annotation.model_fields.get(str(location[0]))
    return _field_names(field.annotation if field else annotation, location[1:])
