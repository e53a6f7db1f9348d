import contextlib
import io
import sys
from typing import Annotated

import typer

from xfertrace import progress
from xfertrace.commands.options import (
    Device,
    From,
    Job,
    Rank,
    SourceMap,
    To,
    Traces,
    choose,
    parse_source_map,
)
from xfertrace.errors import XfertraceError
from xfertrace.export.results import print_csv, print_json, print_table
from xfertrace.export.sql import answer, named_in
from xfertrace.export.tables import tables_with


def query(
    trace: Traces,
    sql: Annotated[str, typer.Argument(help="DuckDB's SQL. 'DESCRIBE copies' lists columns.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    job: Job = None,
    source_map: SourceMap = None,
    rank: Rank = None,
    device: Device = None,
    start: From = None,
    end: To = None,
) -> None:
    """Run SQL over the tables copies, arrays, kernels and findings."""
    if as_json and as_csv:
        raise XfertraceError("give --json or --csv, not both")
    show = print_json if as_json else print_csv if as_csv else print_table
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    selection = choose(trace, job, rank, device, start, end)
    with (
        tables_with(named_in(sql), selection, parse_source_map(source_map)) as tables,
        contextlib.ExitStack() as held,
    ):
        # The bar must be gone before the first row is printed.
        with progress.step("Running the query"):
            result = held.enter_context(answer(tables, sql))
        show(result, sys.stdout)
    for warning in tables.report.warnings:
        print(f"xfertrace: {warning}", file=sys.stderr)
