"""Text tables as programs, spreadsheets and people save them: driving logs and track files."""

import csv
import math
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from vehicle.errors import KiangError
from vehicle.progress import progress_bar

_SEPARATORS = "\t;|,"  # the comma comes last because it may be the decimal mark
_SAMPLED_LINES, _SAMPLED_CHARACTERS = 50, 2**18
_LONGEST_LINE = 2**16
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_FAILED_NUMBER = re.compile(r"[-+]?(nan|inf)|#?n/a|#[a-z/0]+[!?]", re.IGNORECASE)


def read_rows(path: Path, max_bytes: int) -> Iterator[tuple[int, list[str]]]:
    """The line number and cells of each row that is not empty. Cells keep the spaces around them."""
    if (size := path.stat().st_size) > max_bytes:
        raise KiangError(f"{path} is larger than the {max_bytes / 1e6:.0f} MB that such a file may be")
    with path.open(encoding="utf-8-sig", errors="replace") as file, progress_bar("Reading rows", size, "") as bar:
        sample = file.read(_SAMPLED_CHARACTERS)
        if "\0" in sample[:16]:
            raise KiangError(f"{path} is not UTF-8 text; if it is a table, save it as CSV (UTF-8)")
        separator = _separator(sample.split("\n"))
        file.seek(0)
        for number, line in enumerate(iter(partial(file.readline, _LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE and "\0" not in line:  # a power cut leaves a run of zeros
                raise KiangError(f"{path} is not a table: line {number} has over {_LONGEST_LINE:,} characters")
            bar.update(len(line))
            cells = _split(line.removesuffix("\n"), separator)
            while cells and not cells[-1].strip():
                cells.pop()
            if cells:
                yield number, cells


def parse_number(cell: str) -> float | None:
    """The finite number in a cell, with either decimal mark."""
    text = cell.strip().replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def stands_for_number(cell: str) -> bool:
    """A number, or what a program or a spreadsheet writes when it has none."""
    return bool(parse_number(cell) is not None or _FAILED_NUMBER.fullmatch(cell.strip()))


def _separator(lines: list[str]) -> str:
    """The one that most rows of numbers use; a space if they use none."""
    rows = [line.strip() for line in lines[:: max(len(lines) // _SAMPLED_LINES, 1)] if re.search(r"\d", line)]
    votes = Counter(next((mark for mark in _SEPARATORS if mark in row), " ") for row in rows if row[0] != "#")
    return votes.most_common(1)[0][0] if votes else ","


def _split(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    # Each line is parsed alone, so that one stray quote cannot swallow the rows after it.
    try:
        return next(csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return [line]
