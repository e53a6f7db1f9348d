"""The report for programs to read."""

import csv
import dataclasses
import json
from typing import TextIO

from xfertrace.report.model import ArrayRow, Report, Site

# A spreadsheet would run text that begins with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_json(report: Report, out: TextIO) -> None:
    json.dump(dataclasses.asdict(report), out, indent=2)
    out.write("\n")


def csv_cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value


def write_csv(report: Report, out: TextIO) -> None:
    """One line for each array, with its first site. An unknown value is empty."""
    fields = dataclasses.fields(ArrayRow) + dataclasses.fields(Site)
    columns = [field.name for field in fields if field.name not in ("sites", "mapped_files")]
    # Scripts may count columns, so those of later releases come last.
    columns.sort(key=lambda column: column in ("descriptor_copies", "source"))
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns)
    for row in report.rows:
        values = vars(row) | (vars(row.sites[0]) if row.sites else {})
        writer.writerow(csv_cell(values.get(column)) for column in columns)
