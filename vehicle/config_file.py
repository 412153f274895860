"""Writing car.toml: afresh, with every setting explained, or in place, keeping the user's comments."""

import inspect
import re
import shutil
import textwrap
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tomlkit

from vehicle.config import CarConfig, load_config, parse_config, read_config_text
from vehicle.errors import KiangError
from vehicle.files import replacing
from vehicle.settings import Settings

_FIRST = ("version", "drive_train", "steering", "throttle", "camera")


def write_config(path: Path, config: CarConfig) -> None:
    """Settings that were given are written out, and the rest appear as comments."""
    stated = config.model_copy(update={"version": config.version})
    _save(path, "\n".join([*_comment(inspect.getdoc(CarConfig)), "", *_lines(stated, ())]) + "\n")


def update_config(path: Path, changes: Mapping[str, Mapping[str, Any]]) -> CarConfig:
    """Set some settings, as {table: {name: value}}, where None unsets one. A bad result is refused, not written."""
    if not path.exists():
        write_config(path, CarConfig())
    text = read_config_text(path)
    parse_config(text, path)
    for table, values in changes.items():
        for name, value in values.items():
            document = tomlkit.parse(text)
            if value is None:
                document.get(table, {}).pop(name, None)
            else:
                if name not in document.get(table, {}):
                    document = tomlkit.parse(_uncommented(text, table, name))
                document.setdefault(table, tomlkit.table())[name] = value
            text = document.as_string()
    return _save(path, text)


def save_measurements(path: Path, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """`update_config` for what took work to find: if it cannot be saved, the error holds it."""
    try:
        update_config(path, changes)
    except (OSError, KiangError) as error:
        found = "; ".join(
            f"in [{table}] " + ", ".join(_assignment(*item) for item in values.items() if item[1] is not None)
            for table, values in changes.items()
            if any(value is not None for value in values.values())
        )
        raise KiangError(f"could not save ({error}); set these by hand: {found}") from error


def save_trim(path: Path, trim: float) -> None:
    """A measured pull includes the trim that the car then had, so it moves along."""
    config, changes = load_config(path) if path.exists() else CarConfig(), {"steering": {"trim": trim}}
    if "steering_trim" in config.measured:
        pull = config.dynamics.steering_trim + trim - config.steering.trim
        changes["dynamics"] = {"steering_trim": round(min(max(pull, -0.5), 0.5), 3)}
    update_config(path, changes)


def _save(path: Path, text: str) -> CarConfig:
    config = parse_config(text, path)
    with replacing(path.resolve()) as temporary:
        temporary.write_text(text, encoding="utf-8")
        if path.exists():
            shutil.copymode(path, temporary)
    return config


def _uncommented(text: str, table: str, name: str) -> str:
    """Bring back the commented line that `write_config` left for a setting, so that its value lands under its help."""
    default = getattr(CarConfig(), table).model_dump(mode="json").get(name)
    line = re.escape(f"# {_assignment(name, default)}")
    return re.sub(rf"(?m)(^\[{table}\].*\n(?:(?!\s*\[).*\n)*?){line}$", rf"\g<1>{name} = 0", text, count=1)


def _comment(text: str | None) -> list[str]:
    return textwrap.wrap(" ".join((text or "").split()), 118, initial_indent="# ", subsequent_indent="# ")


def _assignment(name: str, value: Any) -> str:
    if value is None:
        return f"{name} ="
    shown = hex(value) if name == "address" else tomlkit.item(_inline(value)).as_string()
    return f"{tomlkit.key(name).as_string()} = {shown}"


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update(value)
    return table


def _lines(group: Settings, path: tuple[str, ...]) -> Iterator[str]:
    fields = type(group).model_fields
    names = list(fields) if path else [*_FIRST, *(name for name in fields if name not in _FIRST)]
    plain = group.model_dump(mode="json", exclude_none=True)
    tables: list[str] = []
    for name in names:
        value, inner, help_text = getattr(group, name), (*path, name), fields[name].description
        header = ".".join(inner)
        if isinstance(value, Settings):
            tables += ["", *_comment(help_text or inspect.getdoc(value)), f"[{header}]", *_lines(value, inner)]
        elif isinstance(value, tuple) and value and isinstance(value[0], Settings):
            for item in value:
                tables += ["", f"[[{header}]]", *_lines(item, inner)]
        elif isinstance(value, dict) and value:
            tables += ["", *_comment(help_text), f"[{header}]", *(_assignment(*item) for item in plain[name].items())]
        elif value != {} and (value != () or path):  # an empty table is of no help as an example
            yield from _comment(help_text)
            given = name in group.model_fields_set and name in plain
            yield ("" if given else "# ") + _assignment(name, plain.get(name))
    yield from tables
