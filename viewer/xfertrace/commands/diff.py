import functools
import sys
from pathlib import Path
from typing import Annotated

import typer

from xfertrace.commands import options
from xfertrace.output.diff.build import build_diff
from xfertrace.output.diff.gate import limit_from
from xfertrace.output.diff.model import Per
from xfertrace.output.diff.sides import choose_sides
from xfertrace.output.diff.terminal import DEFAULT_TOP, gate_lines, print_diff
from xfertrace.output.report.build import build_report
from xfertrace.output.report.formats import write_json

_STATUSES = {"passed": 0, "failed": 1, "undecided": 2}
_GATE = "A gate for CI"

_Trace = Annotated[Path, typer.Argument(help="A trace file or a directory.", readable=False)]
_Job = Annotated[
    str | None, typer.Option(metavar="ID|all", help="Which run of that side. Default: its newest.")
]
_FailOver = Annotated[
    float | None,
    typer.Option(metavar="PERCENT", help="Exit with 1 on a larger growth.", rich_help_panel=_GATE),
]
_FailOn = Annotated[
    str | None,
    typer.Option(
        metavar="MEASURES",
        help="Of bytes, copies and time. Default: bytes,copies.",
        rich_help_panel=_GATE,
    ),
]
_Per = Annotated[
    Per | None,
    typer.Option(help="What is held to the limit. Default: direction.", rich_help_panel=_GATE),
]
_AllowIncomplete = Annotated[
    bool,
    typer.Option(
        "--allow-incomplete", help="Let AFTER lack records or ranks.", rich_help_panel=_GATE
    ),
]


def diff(
    before: _Trace,
    after: _Trace,
    as_json: Annotated[bool, typer.Option("--json", help="Print one JSON object.")] = False,
    top: Annotated[
        int, typer.Option(min=0, help="How many arrays to show; 0 shows all.")
    ] = DEFAULT_TOP,
    before_job: _Job = None,
    after_job: _Job = None,
    source_map: options.SourceMap = None,
    scheduler: options.Scheduler = None,
    fail_over: _FailOver = None,
    fail_on: _FailOn = None,
    per: _Per = None,
    allow_incomplete: _AllowIncomplete = False,
    rank: options.Rank = None,
    device: options.Device = None,
    start: options.From = None,
    end: options.To = None,
    mine: options.Mine = None,
    library: options.Library = None,
    nvtx_range: options.Range = None,
    by_step: Annotated[
        bool, typer.Option("--by-step", help="Compare one step of each run's main loop.")
    ] = False,
) -> None:
    """Show what changed between two runs, array by array."""
    limit = limit_from(fail_over, fail_on, per, allow_incomplete)
    moved = options.parse_source_map(source_map)
    chooser = functools.partial(
        options.choose,
        rank=rank,
        device=device,
        start=start,
        end=end,
        mine=mine,
        library=library,
        nvtx_range=nvtx_range,
    )
    sides = choose_sides(chooser, [before], [after], before_job, after_job)
    earlier, later = (build_report(side, moved, scheduler=scheduler) for side in sides)
    built = build_diff(earlier, later, limit, by_step)
    if as_json:
        write_json(built, sys.stdout)
    else:
        print_diff(built, sys.stdout, top)
    if built.gate and (status := _STATUSES[built.gate.result]):
        if as_json:
            sys.stdout.flush()
            for line in gate_lines(built.gate):
                print(f"xfertrace: {built.gate.result}: {line}", file=sys.stderr)
        raise typer.Exit(status)
