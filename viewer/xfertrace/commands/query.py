import contextlib
import io
import sys
from typing import Annotated

import typer

from xfertrace import progress
from xfertrace.commands import options
from xfertrace.errors import XfertraceError
from xfertrace.output.export.results import print_csv, print_json, print_table
from xfertrace.output.export.sql import answer, named_in
from xfertrace.output.export.tables import ReportTables, Tables
from xfertrace.output.report.build import analyse, build_report


def query(
    trace: options.Traces,
    sql: Annotated[str, typer.Argument(help="DuckDB's SQL. 'DESCRIBE copies' lists columns.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print a list of objects.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    job: options.Job = None,
    source_map: options.SourceMap = None,
    rank: options.Rank = None,
    device: options.Device = None,
    start: options.From = None,
    end: options.To = None,
    mine: options.Mine = None,
    library: options.Library = None,
    nvtx_range: options.Range = None,
) -> None:
    """Run SQL over the tables copies, arrays, kernels, findings and steps."""
    if as_json and as_csv:
        raise XfertraceError("give --json or --csv, not both")
    show = print_json if as_json else print_csv if as_csv else print_table
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A name may have letters that the terminal's encoding lacks.
        sys.stdout.reconfigure(errors="backslashreplace")
    selection = options.choose(trace, job, rank, device, start, end, mine, library, nvtx_range)
    moved = options.parse_source_map(source_map)
    with contextlib.ExitStack() as held:
        # A report is much less work than a row for each copy, and may be at hand already.
        needs_rows = not ReportTables.HELD.issuperset(named_in(sql))
        analysis = held.enter_context(analyse(selection, moved)) if needs_rows else None
        report = analysis.report if analysis else build_report(selection, moved)
        # The bar must be gone before the first row is printed.
        with progress.step("Running the query"):
            tables = Tables(analysis) if analysis else ReportTables(report)
            result = held.enter_context(answer(tables, sql))
        show(result, sys.stdout)
    for warning in report.warnings:
        print(f"xfertrace: {warning}", file=sys.stderr)
