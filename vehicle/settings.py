"""Typed, frozen settings that are checked once, with errors that name the setting."""

import difflib
import functools
import itertools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, ValidationInfo, field_validator

from vehicle.errors import KiangError

MOST_WEIGHTS = 40_000_000
"""In one network. More might not fit in a pilot file."""
_MOST_PROBLEMS = 5


def check_weights(count: int) -> None:
    if count > MOST_WEIGHTS:
        raise ValueError(f"that makes {count:,} weights, and the limit is {MOST_WEIGHTS:,}")


def _within_limit(widths: tuple[int, ...]) -> tuple[int, ...]:
    check_weights(sum(inputs * outputs for inputs, outputs in itertools.pairwise(widths)))
    return widths


Widths = Annotated[
    tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(min_length=1, max_length=8), AfterValidator(_within_limit)
]
"""The sizes of a network's layers."""


class Settings(BaseModel):
    """Base of every group of settings. The docstring under a field is its line of help."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, field: ValidationInfo) -> Any:
        name = str(field.field_name)
        if isinstance(value, str):
            return next((word for word in _words(cls, name) if word.lower() == value.lower()), value)
        # Left to pydantic, `throttle_cap = true` would be a cap of 1.
        if isinstance(value, bool) and not any(kind in (bool, Any) for kind in _types(cls, name)):
            raise ValueError("it takes a value, and is not switched on or off")
        return value

    @classmethod
    def parse(cls, values: Any, source: str) -> Self:
        """Check `values`, which came from `source` (a file or an option, named in any error)."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            # A list whose items are refused is also reported as too short.
            found = [problem for problem in error.errors() if problem["type"] != "too_short"] or error.errors()
            problems = [_explain(cls, problem) for problem in found[:_MOST_PROBLEMS]]
            others = len(found) - len(problems)
            raise KiangError(f"{source}: {'; '.join(problems)}" + f"; and {others} more" * (others > 0)) from None

    def overridden(self, assignments: Iterable[str], option: str = "--set") -> Self:
        """A copy with command-line assignments such as `sac.batch_size=512` applied."""
        values = self.model_dump()
        for assignment in assignments:
            name, equals, text = assignment.partition("=")
            if not (equals and name.strip()):
                raise KiangError(f"{option} {assignment}: write it as NAME=VALUE")
            *groups, key = name.strip().split(".")
            table = values
            for group in groups:
                if not isinstance(table.get(group), dict):
                    table[group] = {}
                table = table[group]
            table[key] = text.strip("[]() ").split(",") if isinstance(table.get(key), tuple | list) else text.strip()
        return self.parse(values, option)


def dotted(table: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested tables as one, under names such as `sac.batch_size`."""
    flat: dict[str, Any] = {}
    for name, value in table.items():
        flat |= dotted(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
    return flat


def nearest(word: str, choices: Iterable[str]) -> str:
    """The end of an error message about a name that is not among `choices`."""
    names = sorted(choices)
    close = closest(word, names)
    return f"did you mean {close}?" if close else f"choose from {', '.join(names)}"


def nearest_file(path: Path) -> str:
    """The end of an error message about a name that is no file, or nothing if there is nothing to add."""
    if path.is_dir():
        return ", which is a folder"
    names = [other.name for other in path.parent.glob("[!.]*") if other.name != path.name]
    close = difflib.get_close_matches(path.name, names, n=1, cutoff=0.8)
    return f"; did you mean {path.with_name(close[0])}?" if close else ""


def closest(word: str, choices: Iterable[str]) -> str | None:
    names = {name.lower(): name for name in choices}
    return next((names[close] for close in difflib.get_close_matches(word.lower(), names, n=1)), None)


def _explain(model: type[BaseModel], problem: Mapping[str, Any]) -> str:
    location, given = problem["loc"], problem["input"]
    name, path = ".".join(map(str, location)), tuple(key for key in location if isinstance(key, str))
    if problem["type"] == "extra_forbidden":
        return f"{name:.80} is not a setting, {_nearest_setting(model, path)}"
    reason = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "literal_error" and isinstance(given, str):
        owners = [owner for known, owner in _settings(model) if known == path]
        if close := closest(given, (word for owner in owners for word in _words(owner, path[-1]))):
            reason += f"; did you mean {close}?"
    elif problem["type"] == "model_type" and name:
        reason = f"it is a group of settings, which holds {', '.join(_names_in(model, path))}"
    if isinstance(given, dict) or not name:
        return f"{name}: {reason}" if name else reason
    return f"{name} = {given!r:.60}: {reason}"


def _nearest_setting(model: type[BaseModel], path: tuple[str, ...]) -> str:
    """A name may be misspelt, in the wrong group, or both."""
    word, beside = path[-1], _names_in(model, path[:-1])
    everywhere = [known for known, _ in _settings(model)]
    close = closest(word, {known[-1] for known in everywhere})
    if close is None or close in beside:
        return nearest(word, beside)
    places = dict.fromkeys(".".join(known) for known in everywhere if known[-1] == close)
    also_here = [] if close == word else [closest(word, beside)]
    return f"did you mean {' or '.join(filter(None, [*also_here, *places]))}?"


def _names_in(model: type[BaseModel], group: tuple[str, ...]) -> list[str]:
    return sorted({known[-1] for known, _ in _settings(model) if known[:-1] == group})


def _settings(model: type[BaseModel]) -> Iterator[tuple[tuple[str, ...], type[BaseModel]]]:
    """The path of every setting and group inside `model`, with the class that declares it."""
    for name in model.model_fields:
        yield (name,), model
        for inner in _types(model, name):
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from (((name, *path), owner) for path, owner in _settings(inner))


def _words(model: type[BaseModel], name: str) -> list[str]:
    """The choices of a setting that is one of a few words."""
    literals = (kind for kind in _types(model, name) if get_origin(kind) is Literal)
    return [word for literal in literals for word in get_args(literal) if isinstance(word, str)]


@functools.cache
def _types(model: type[BaseModel], name: str) -> list[Any]:
    """What a setting may hold, looking through unions and containers."""

    def inside(annotation: Any) -> list[Any]:
        parts = () if get_origin(annotation) is Literal else get_args(annotation)
        return [kind for part in parts for kind in inside(part)] or [annotation]

    return inside(model.model_fields[name].annotation)
