"""What `start` and `stop` share."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from xfertrace.errors import XfertraceError
from xfertrace.text import counted, some_of
from xfertrace.trace.switching import Command, switch

TIMEOUT = 10.0
_MOST_NAMED = 5

Trace = Annotated[
    Path, typer.Argument(help="A running job's output directory, or one process's trace.")
]
Timeout = Annotated[
    float, typer.Option(min=0.5, metavar="SECONDS", help="How long to wait for the processes.")
]


def switch_and_tell(trace: Path, command: Command, timeout: float) -> None:
    outcome = switch(trace, command, timeout)
    if outcome.reached:
        state = "on" if command is Command.START else "off"
        print(f"Recording is {state} in {counted(len(outcome.reached), 'process', 'processes')}.")
    if not outcome.silent:
        return
    names = [f"pid {each.pid} on {each.host}" for each in outcome.silent]
    problem = (
        f"no answer in {timeout:g} s from {some_of(names, _MOST_NAMED)}, which may be suspended or "
        "have died; recording there is unchanged"
    )
    if not outcome.has_switched_whole_jobs:
        raise XfertraceError(problem)
    print(f"xfertrace: {problem}", file=sys.stderr)
