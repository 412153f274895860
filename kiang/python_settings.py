"""Reads the settings that a Python file assigns, without running any of it."""

import ast
import operator
import warnings
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vehicle.config import read_config_bytes
from vehicle.errors import KiangError

_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_NUMBER_FUNCTIONS: dict[str, Callable[..., Any]] = {"int": int, "float": float, "round": round, "abs": abs}
_CHANGING_METHODS = {"update", "pop", "clear", "setdefault", "append", "extend", "insert", "remove", "reverse", "sort"}


@dataclass(frozen=True)
class Unknown:
    """A value that only running the file would tell."""

    place: str


def read_settings(path: Path, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """The upper-case names that `path` sets. Its lines may refer to, or alter, the `earlier` ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            statements = ast.parse(read_config_bytes(path)).body
    except SyntaxError as error:
        raise KiangError(f"{path}, line {error.lineno or 1}: not valid Python in UTF-8 ({error.msg})") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise KiangError(f"{path} is not valid Python in UTF-8 ({error})") from None
    reader = _Reader(earlier)
    for statement in statements:
        reader.follow(statement, Unknown(f"{path}, line {statement.lineno}"))
    return {name: value for name, value in reader.names.items() if name.isupper()}


class _Reader:
    def __init__(self, earlier: Mapping[str, Any]) -> None:
        self.names: dict[str, Any] = {}
        self._earlier = earlier

    def follow(self, statement: ast.stmt, unknown: Unknown) -> None:
        try:
            self._follow(statement, unknown)
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError):
            self.names |= dict.fromkeys(_names_changed_by(statement), unknown)

    def _follow(self, statement: ast.stmt, unknown: Unknown) -> None:
        match statement:
            case ast.Assign(targets, value):
                result = self._value(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, self._value(value))
            case ast.AugAssign(target, op, value):
                self._assign(target, self._value(ast.BinOp(target, op, value)))
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "update"), args, keywords)):
                self._table(name).update(self._value(ast.Call(ast.Name("dict"), args, keywords)))
            case ast.ImportFrom(module, [ast.alias("*")]) if module != "config":
                raise KiangError(f"{unknown.place} takes settings from {module}, which is not read; copy them in")
            case _:
                raise ValueError

    def _table(self, name: str) -> Any:
        if name not in self.names:
            self.names[name] = deepcopy(self._earlier[name])
        return self.names[name]

    def _assign(self, target: ast.expr, value: Any) -> None:
        match target:
            case ast.Name(name):
                self.names[name] = value
            case ast.Subscript(ast.Name(name), key):
                self._table(name)[self._value(key)] = value
            case ast.Tuple(targets):
                for inner, item in zip(targets, value, strict=True):
                    self._assign(inner, item)
            case _:
                raise ValueError

    def _number(self, node: ast.expr) -> float:
        value = self._value(node)
        if not isinstance(value, int | float) or abs(value) > 1e12:
            raise ValueError
        return value

    def _value(self, node: ast.expr | None) -> Any:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self.names[name] if name in self.names else deepcopy(self._earlier[name])
            case ast.UnaryOp(ast.USub(), operand):
                return -self._number(operand)
            case ast.BinOp(left, op, right):
                return _ARITHMETIC[type(op)](self._number(left), self._number(right))
            case ast.Tuple(items) | ast.List(items):
                return tuple(map(self._value, items))
            case ast.Dict(keys, values):
                return {self._value(key): self._value(value) for key, value in zip(keys, values, strict=True)}
            case ast.Subscript(table, key):
                return self._value(table)[self._value(key)]
            case ast.Call(ast.Name("dict"), args, keywords) if all(keyword.arg for keyword in keywords):
                return dict(*map(self._value, args)) | {word.arg: self._value(word.value) for word in keywords}
            case ast.Call(ast.Name(function), [argument], []):
                return _NUMBER_FUNCTIONS[function](self._number(argument))
        raise ValueError


def _names_changed_by(statement: ast.stmt) -> set[str]:
    names = set()
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.Subscript(ast.Name(name), _, ast.Store() | ast.Del()):
                names.add(name)
            case ast.Call(ast.Attribute(ast.Name(name), method)) if method in _CHANGING_METHODS:
                names.add(name)
            case ast.alias(name, alias):
                names.add(alias or name)
    return names
