import sys
from typing import Annotated

import typer

from xfertrace.commands.options import Job, SourceMap, Traces, parse_source_map
from xfertrace.errors import XfertraceError
from xfertrace.report.build import build_report
from xfertrace.report.formats import write_csv, write_json
from xfertrace.report.grouping import By
from xfertrace.report.terminal import DEFAULT_TOP, print_report
from xfertrace.trace.jobs import select


def report(
    trace: Traces,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the arrays as CSV.")] = False,
    job: Job = None,
    by: Annotated[By, typer.Option(help="What a row stands for.")] = By.ARRAY,
    top: Annotated[
        int, typer.Option(min=0, help="How many HtoD arrays to show; 0 shows all.")
    ] = DEFAULT_TOP,
    source_map: SourceMap = None,
) -> None:
    """Rank a trace's arrays by the time that their copies took."""
    if as_json and as_csv:
        raise XfertraceError("give --json or --csv, not both")
    built = build_report(select(trace, job), parse_source_map(source_map), by)
    if as_json:
        write_json(built, sys.stdout)
    elif as_csv:
        write_csv(built, sys.stdout)
        for warning in built.warnings:
            print(f"xfertrace: {warning}", file=sys.stderr)
    else:
        print_report(built, sys.stdout, top)
