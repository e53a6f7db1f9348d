import sys
from pathlib import Path
from typing import Annotated

import typer

from xfertrace.errors import XfertraceError
from xfertrace.report.build import build_report
from xfertrace.report.formats import write_csv, write_json
from xfertrace.report.grouping import By
from xfertrace.report.terminal import DEFAULT_TOP, print_report
from xfertrace.trace.jobs import select


def report(
    trace: Annotated[
        list[Path],
        typer.Argument(help="A trace file, several, or a directory.", readable=False),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print the arrays as CSV.")] = False,
    job: Annotated[
        str | None,
        typer.Option(metavar="ID|all", help="Which run. Default: a directory's newest."),
    ] = None,
    by: Annotated[By, typer.Option(help="What a row stands for.")] = By.ARRAY,
    top: Annotated[
        int, typer.Option(min=0, help="How many HtoD arrays to show; 0 shows all.")
    ] = DEFAULT_TOP,
    source_map: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Look for the sources of directory OLD in NEW."),
    ] = None,
) -> None:
    """Rank a trace's arrays by the time that their copies took."""
    if as_json and as_csv:
        raise XfertraceError("give --json or --csv, not both")
    pairs = [pair.partition("=") for pair in source_map or ()]
    if not all(map(all, pairs)):
        raise XfertraceError("--source-map takes two directories, as OLD=NEW")
    built = build_report(select(trace, job), {old: new for old, _, new in pairs}, by)
    if as_json:
        write_json(built, sys.stdout)
    elif as_csv:
        write_csv(built, sys.stdout)
        for warning in built.warnings:
            print(f"xfertrace: {warning}", file=sys.stderr)
    else:
        print_report(built, sys.stdout, top)
