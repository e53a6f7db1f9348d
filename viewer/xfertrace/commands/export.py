import enum
import sys
from pathlib import Path
from typing import Annotated

import typer

from xfertrace import progress
from xfertrace.commands import options
from xfertrace.errors import XfertraceError
from xfertrace.output.export.columnar import write_csv, write_parquet
from xfertrace.output.export.destination import replacing
from xfertrace.output.export.perfetto import write_perfetto
from xfertrace.output.export.tables import Table, Tables
from xfertrace.output.report.build import analyse
from xfertrace.text import printable


class Format(str, enum.Enum):
    PERFETTO = "perfetto"
    PARQUET = "parquet"
    CSV = "csv"


def _table_files(output: str, form: Format, table: Table | None) -> dict[Table, Path]:
    path, suffix = Path(output), f".{form.value}"
    is_directory = output.endswith("/") or path.is_dir()
    if not is_directory and (table or path.suffix.lower() == suffix):
        return {table or Table.COPIES: path}
    if not is_directory and (path.suffix or path.exists()):
        raise XfertraceError(f"{path}: end it with {suffix} for one table, or with / for all")
    # Scripts that read such a directory expect the files that it has always had.
    chosen = [table] if table else [each for each in Table if each is not Table.STEPS]
    return {each: path / f"{each.value}{suffix}" for each in chosen}


def export(
    trace: options.Traces,
    form: Annotated[Format, typer.Option("--format", help="What to write.")],
    output: Annotated[
        str,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file. For Parquet and CSV, a directory gets a file for each table.",
        ),
    ],
    table: Annotated[
        Table | None, typer.Option(help="Write only this table. Default for a file: copies.")
    ] = None,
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
    """Write a trace for Perfetto, or its tables as Parquet or CSV."""
    if output in ("", "-"):
        raise XfertraceError("-o takes a path; `xfertrace query --csv` prints a table")
    if form is Format.PERFETTO and (table or output.endswith("/")):
        raise XfertraceError("a Perfetto trace is one file, with no tables")
    files = {} if form is Format.PERFETTO else _table_files(output, form, table)
    paths = list(files.values()) or [Path(output)]
    selection = options.choose(trace, job, rank, device, start, end, mine, library, nvtx_range)
    moved = options.parse_source_map(source_map)
    # The output is opened first, so that a bad path does not cost a long analysis.
    with (
        replacing(paths) as outs,
        analyse(selection, moved) as analysis,
        progress.step("Exporting"),
    ):
        tables = Tables(analysis)
        if form is Format.PERFETTO:
            write_perfetto(tables, outs[0])
        else:
            write = write_csv if form is Format.CSV else write_parquet
            for each, out in zip(files, outs, strict=True):
                write(tables.read(each), out)
    for line in (*analysis.report.warnings, f"wrote {', '.join(map(printable, paths))}"):
        print(f"xfertrace: {line}", file=sys.stderr)
