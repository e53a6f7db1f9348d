"""Small tables in the schema `shown`, which turn a trace's ids into text that is safe to show."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import pyarrow as pa

from xfertrace import native
from xfertrace.analysis.failures.calls import failed_calls
from xfertrace.analysis.rows import sites_of
from xfertrace.naming.frame import kernel_name
from xfertrace.naming.namer import Namer
from xfertrace.output.report.build import Analysis
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row
from xfertrace.trace.devices import uuid_text

_STACKS = """
    SELECT process, stack, directive FROM group_totals UNION SELECT process, stack, 0 FROM calls
"""
_KERNELS = """
    SELECT process, id, text FROM raw.strings SEMI JOIN (
        SELECT process, kernel AS id FROM calls UNION SELECT process, kernel FROM device_work
    ) USING (process, id)
"""
_FIRST_CALLS = "SELECT process, min(start) AS start FROM all_calls GROUP BY ALL"


def table_of(rows: Iterable[Mapping[str, Any]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    """The types hold even without rows. Text is made printable, and a missing value is null."""
    cleaned = [
        {k: printable(v) if isinstance(v, str | bytes) else v for k, v in row.items()}
        for row in rows
    ]
    return pa.Table.from_pylist(cleaned, pa.schema(columns.items()))


def add_lookup(
    database: Database, name: str, rows: Iterable[Row], numbers: str, texts: str = ""
) -> None:
    columns = dict.fromkeys(numbers.split(), pa.int64()) | dict.fromkeys(texts.split(), pa.string())
    database.add_rows(f"shown.{name}", table_of(rows, columns))


def _processes(database: Database) -> Iterator[Row]:
    first_calls = {row["process"]: row["start"] for row in database.rows(_FIRST_CALLS)}
    for process in database.processes:
        # A damaged file may no longer say when it began.
        origin = process.file.origin
        origin = first_calls.get(process.number, 0) if origin is None else origin
        yield vars(process.file) | {"process": process.number, "origin": origin}


def _sites(analysis: Analysis) -> Iterator[Row]:
    namers = list(map(Namer, analysis.stacks))
    for row in analysis.database.rows(_STACKS):
        for frame in namers[row["process"]].path(row["stack"], row["directive"])[:1]:
            yield row | vars(sites_of([frame])[0]) | {"place": str(frame)}


def _unique_by_id(rows: Sequence[Row]) -> Iterable[Row]:
    """An id that is defined twice must not multiply the rows that it is joined to."""
    return {(row["process"], row["id"]): row for row in rows}.values()


def add_lookups(analysis: Analysis) -> None:
    database = analysis.database
    database.rows("CREATE SCHEMA shown")
    kernels = (
        row | {"name": kernel_name(row["text"]), "signature": native.demangled(row["text"])}
        for row in _unique_by_id(database.rows(_KERNELS))
    )
    devices = (
        row | {"uuid": uuid_text(row["uuid"])}
        for row in _unique_by_id(database.rows("FROM raw.devices"))
    )
    loops = (
        vars(loop)
        | {
            "process": number,
            "has_kernel_times": int(loop.gpu_busy_ns is not None and not loop.is_sampled),
        }
        for number, loop in analysis.job.loops.items()
    )
    for name, rows, numbers, texts in (
        ("loops", loops, "process warmup_count has_kernel_times", ""),
        ("processes", _processes(database), "process pid rank origin", "job host"),
        ("strings", _unique_by_id(database.rows("FROM raw.strings")), "process id", "text"),
        ("devices", devices, "process id ordinal", "api uuid"),
        ("sites", _sites(analysis), "process stack directive line", "file function place"),
        ("kernel_names", kernels, "process id", "name signature"),
        ("array_names", map(vars, analysis.report.arrays), "id", "name device_name"),
    ):
        add_lookup(database, name, rows, numbers, texts)


def add_failures(database: Database) -> None:
    """`shown.failures`, with one row for each stack and result that counts as a failure."""
    keys = {
        (p.number, r["stack"], r["result"]) for p in database.processes for r in failed_calls(p)
    }
    rows = ({"process": process, "stack": stack, "result": code} for process, stack, code in keys)
    add_lookup(database, "failures", rows, "process stack result")
