"""The values that a search may give each setting."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution

from kiang.preset_file import as_typed
from vehicle.errors import KiangError
from vehicle.settings import dotted

_LOG_RATIO = 4  # a range this wide is searched by ratio


def parse_ranges(texts: Iterable[str], settings: Mapping[str, Any]) -> dict[str, BaseDistribution]:
    """Each is NAME=LOW:HIGH or NAME=A/B/C. The present `settings` say which take only whole numbers."""
    ranges: dict[str, BaseDistribution] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        choices = list(dict.fromkeys(choice.strip() for choice in values.split("/")))
        try:
            whole = type(dotted(settings).get(name)) is int
            ranges[name] = CategoricalDistribution(choices) if len(choices) > 1 else _between(values, whole)
        except ValueError:
            raise KiangError(f"--search {text}: write it as NAME=LOW:HIGH, or as NAME=A/B/C for a choice") from None
    return ranges


def _between(text: str, whole: bool) -> BaseDistribution:
    low, high = map(float, text.split(":"))
    if not (low < high and math.isfinite(high - low)):
        raise ValueError(text)
    log = low > 0 and high >= _LOG_RATIO * low
    return IntDistribution(math.ceil(low), math.floor(high), log) if whole else FloatDistribution(low, high, log)


def extremes(values: BaseDistribution) -> list[Any]:
    if isinstance(values, CategoricalDistribution):
        return list(values.choices)
    assert isinstance(values, FloatDistribution | IntDistribution)
    return [values.low, values.high]


def member(values: BaseDistribution, value: Any) -> Any:
    """A setting's `value` as the range holds it, or None if it is outside."""
    if isinstance(values, CategoricalDistribution):
        return next((choice for choice in values.choices if str(choice).lower() == as_typed(value).lower()), None)
    low, high = extremes(values)
    return value if isinstance(value, int | float) and low <= value <= high else None


def assignments(values: Mapping[str, Any]) -> tuple[str, ...]:
    """A trial runs with the very digits that its preset will hold."""
    return tuple(
        f"{name}={value:.4g}" if isinstance(value, float) else f"{name}={value}" for name, value in values.items()
    )
