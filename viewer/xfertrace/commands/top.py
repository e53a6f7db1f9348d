import shlex
from typing import Annotated

import typer

from xfertrace import interruption, progress, scratch
from xfertrace.analysis.top.monitor import Monitor
from xfertrace.commands import options
from xfertrace.errors import XfertraceError
from xfertrace.output.top.display import Display
from xfertrace.text import printable
from xfertrace.trace.ownership import Ownership
from xfertrace.trace.watching import Watch

_SHORTEST, _LONGEST = 0.1, 3600


def top(
    trace: options.Traces,
    last: Annotated[
        float, typer.Option(metavar="SECONDS", help="Give the rates over this long.")
    ] = 5,
    interval: Annotated[
        float, typer.Option("--interval", "-d", metavar="SECONDS", help="Time between refreshes.")
    ] = 1,
    iterations: Annotated[
        int | None,
        typer.Option(
            "--iterations", "-n", min=1, metavar="N", help="Print N plain frames, and end."
        ),
    ] = None,
    rows: Annotated[
        int, typer.Option("--top", min=0, metavar="N", help="How many arrays to show; 0 shows all.")
    ] = 0,
    job: Annotated[
        str | None,
        typer.Option(metavar="ID|all", help="Which run. Default: the newest that is running."),
    ] = None,
    rank: options.Rank = None,
    device: options.Device = None,
    nvtx_range: options.Range = None,
    source_map: options.SourceMap = None,
    mine: options.Mine = None,
    library: options.Library = None,
) -> None:
    """Show a running job's arrays, with their rates over the last seconds."""
    for flag, seconds in (("--last", last), ("--interval", interval)):
        if not _SHORTEST <= seconds <= _LONGEST:
            raise XfertraceError(f"{flag} takes {_SHORTEST} to {_LONGEST} seconds, not {seconds:g}")
    monitor = Monitor(
        Watch(trace, job),
        round(last * 1e9),
        options.parse_source_map(source_map),
        Ownership.of(mine or (), library or ()),
        options.narrowing(rank, device, nvtx_range),
    )
    typed = shlex.join(map(printable, trace))
    with progress.hidden(), scratch.gathered(), interruption.expected():
        Display(monitor.refresh, typed, interval, iterations, rows).run()
