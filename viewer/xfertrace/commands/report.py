import sys
from typing import Annotated

import typer

from xfertrace.analysis.grouping import By
from xfertrace.commands import options
from xfertrace.errors import XfertraceError
from xfertrace.output.report.build import build_report
from xfertrace.output.report.formats import write_csv, write_json
from xfertrace.output.report.terminal import DEFAULT_TOP, print_report


def report(
    trace: options.Traces,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the arrays as CSV.")] = False,
    job: options.Job = None,
    by: Annotated[By, typer.Option(help="What a row stands for.")] = By.ARRAY,
    top: Annotated[
        int, typer.Option(min=0, help="How many HtoD arrays to show; 0 shows all.")
    ] = DEFAULT_TOP,
    source_map: options.SourceMap = None,
    rank: options.Rank = None,
    device: options.Device = None,
    start: options.From = None,
    end: options.To = None,
    scheduler: options.Scheduler = None,
    mine: options.Mine = None,
    library: options.Library = None,
    nvtx_range: options.Range = None,
) -> None:
    """Rank a trace's arrays by the time that their copies took."""
    if as_json and as_csv:
        raise XfertraceError("give --json or --csv, not both")
    selection = options.choose(trace, job, rank, device, start, end, mine, library, nvtx_range)
    built = build_report(selection, options.parse_source_map(source_map), by, scheduler=scheduler)
    if as_json:
        write_json(built, sys.stdout)
    elif as_csv:
        write_csv(built, sys.stdout)
        for warning in built.warnings:
            print(f"xfertrace: {warning}", file=sys.stderr)
    else:
        print_report(built, sys.stdout, top)
