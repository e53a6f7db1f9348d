"""What every command that reads a trace is given."""

from pathlib import Path
from typing import Annotated

import typer

from xfertrace.errors import XfertraceError

Traces = Annotated[
    list[Path], typer.Argument(help="A trace file, several, or a directory.", readable=False)
]
Job = Annotated[
    str | None, typer.Option(metavar="ID|all", help="Which run. Default: a directory's newest.")
]
SourceMap = Annotated[
    list[str] | None,
    typer.Option(metavar="OLD=NEW", help="Look for the sources of directory OLD in NEW."),
]


def parse_source_map(source_map: list[str] | None) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in source_map or ()]
    if not all(map(all, pairs)):
        raise XfertraceError("--source-map takes two directories, as OLD=NEW")
    return {old: new for old, _, new in pairs}
