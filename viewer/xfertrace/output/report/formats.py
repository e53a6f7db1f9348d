"""The report for programs to read."""

import csv
import dataclasses
import json
from typing import TYPE_CHECKING, TextIO

from xfertrace.model.report import ArrayRow, Finding, Report, Spread

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

# A spreadsheet would run text that begins with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

SPREAD_COLUMNS = tuple(field.name for field in dataclasses.fields(Spread))
# Scripts may count columns, so those of later releases come last.
_COLUMNS = (
    *("id", "name", "device_name", "named_by", "distinction", "direction", "copies"),
    *("inferred_copies", "bytes", "segments", "contiguous", "host_memory", "time_ns", "time_basis"),
    *("host_ns", "wait_ns", "device_ns", "file", "line", "function", "module"),
    *("descriptor_copies", "source"),
)
_LATER_COLUMNS = (
    *("staging", "staging_ns", "shape", "dtype"),
    *("step_copies", "step_bytes", "step_time_ns"),
)


def flattened(row: ArrayRow | Finding) -> dict[str, object]:
    """The row's fields, with those of its first site, its spread over ranks and its mean step."""
    fields = vars(row) | (vars(row.sites[0]) if row.sites else {})
    if isinstance(row, ArrayRow) and row.spread:
        fields |= vars(row.spread)
    if isinstance(row, ArrayRow) and row.per_step:
        fields |= {f"step_{key}": value for key, value in vars(row.per_step).items()}
    return fields


def _fields_of(value: "DataclassInstance") -> dict[str, object]:
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def write_json(result: "DataclassInstance", out: TextIO) -> None:
    # `default` turns each dataclass into an object as it is met, where `asdict` would first copy
    # the whole report.
    json.dump(result, out, indent=2, default=_fields_of)
    out.write("\n")


def csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(report: Report, out: TextIO) -> None:
    """One line for each array, with its first site. An unknown value is empty."""
    columns = _COLUMNS + (SPREAD_COLUMNS if len(report.ranks) > 1 else ()) + _LATER_COLUMNS
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    for row in report.rows:
        values = flattened(row)
        writer.writerow(csv_cell(values.get(column)) for column in columns)
