"""A query's result as text, JSON or CSV, a row at a time."""

import csv
import itertools
import json
import math
from collections.abc import Sequence
from decimal import Decimal
from typing import TextIO

from rich.cells import cell_len

from xfertrace.output.export.sql import Result
from xfertrace.output.report.formats import csv_cell
from xfertrace.text import printable

# The rows that set the columns' widths. A wider value after them pushes its own line out.
_MEASURED_ROWS = 1000


def _plain(value: object) -> object:
    """The value as one of JSON's types."""
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, bytes):
        return printable(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _text(value: object) -> str:
    if _is_number(value):
        return str(value)
    plain = _plain(value)
    return printable(plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False))


def print_table(result: Result, out: TextIO) -> None:
    """Lines are neither wrapped nor cut, so that `less -S` and `grep` work on them."""
    first = list(itertools.islice(result.rows, _MEASURED_ROWS))
    columns = list(zip(result.columns, *first, strict=True))
    widths = [max(cell_len(_text(value)) for value in column) for column in columns]
    to_right = [any(map(_is_number, column)) for column in columns]
    for row in itertools.chain([result.columns], first, result.rows):
        cells = []
        for text, width, is_right in zip(map(_text, row), widths, to_right, strict=True):
            padding = " " * (width - cell_len(text))
            cells.append(padding + text if is_right else text + padding)
        out.write("  ".join(cells).rstrip() + "\n")


def _distinct(names: Sequence[str]) -> list[str]:
    """A join can give two columns one name, and an object would keep only the last."""
    keys: list[str] = []
    for name in names:
        numbered = (f"{name}_{number}" for number in itertools.count(1))
        keys.append(next(key for key in itertools.chain([name], numbered) if key not in keys))
    return keys


def print_json(result: Result, out: TextIO) -> None:
    keys = _distinct(result.columns)
    out.write("[")
    for number, row in enumerate(result.rows):
        record = dict(zip(keys, map(_plain, row), strict=True))
        out.write((",\n  " if number else "\n  ") + json.dumps(record))
    out.write("\n]\n")


def print_csv(result: Result, out: TextIO) -> None:
    writer = csv.writer(out, lineterminator="\n")
    for row in itertools.chain([result.columns], result.rows):
        writer.writerow(v if v is None or _is_number(v) else csv_cell(_text(v)) for v in row)
