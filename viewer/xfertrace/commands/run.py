import contextlib
import enum
import math
import os
import re
import secrets
import shlex
import sys
import time
from pathlib import Path
from typing import Annotated

import typer

from xfertrace import plan
from xfertrace.errors import XfertraceError
from xfertrace.rank import rank_among_several
from xfertrace.run_environment import preloadable_directory, recording_variables
from xfertrace.text import printable
from xfertrace.trace.ownership import Ownership


class Timing(str, enum.Enum):
    DEVICE = "device"
    SAMPLED = "sampled"
    HOST = "host"


def _size(text: str) -> str:
    if not re.fullmatch(r"0*[1-9][0-9]*[KMGT]?", text.upper()):
        raise typer.BadParameter("give bytes, or a whole number with K, M, G or T, such as 512M")
    return text.upper()


def _capture(text: str) -> str:
    if not re.fullmatch(r"all|profiler-api|manual|range:.+", text, re.DOTALL):
        raise typer.BadParameter("give all, profiler-api, range:NAME or manual")
    return text


def _delay(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise typer.BadParameter("give a number of seconds, such as 2.5")


def _duration(text: str) -> float:
    if _delay(text) == 0:
        raise typer.BadParameter("give a number of seconds above 0, such as 2.5")
    return float(text)


def _prepare(directory: Path) -> None:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise XfertraceError(f"cannot make {directory}: {error.strerror}") from None
    if not os.access(directory, os.W_OK | os.X_OK):
        raise XfertraceError(f"cannot write to {directory}; choose another directory with -o")


def _say_how_to_report(directory: Path, flags: list[str]) -> None:
    later = shlex.join(["xfertrace", "report", printable(directory), *map(printable, flags)])
    advice = f"when all ranks have ended, and before you rebuild, run: {later}"
    # The program runs whether or not this can be written.
    with contextlib.suppress(OSError):
        print(f"xfertrace: {advice}", file=sys.stderr, flush=True)


def run(
    command: Annotated[list[str], typer.Argument(help="The program and its arguments.")],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", envvar="XFERTRACE_OUTPUT", help="Directory for the traces."),
    ] = Path(),
    notify: Annotated[
        int | None,
        typer.Option(min=0, help="Live lines: a sum of 1 (launches), 2 (transfers), 16 (memory)."),
    ] = None,
    timing: Annotated[
        Timing | None, typer.Option(help="Device times for all copies, some, or none.")
    ] = None,
    max_size: Annotated[
        str | None,
        typer.Option(parser=_size, metavar="SIZE", help="The most a trace may take, such as 2G."),
    ] = None,
    cupti: Annotated[Path | None, typer.Option(help="The libcupti.so to use.")] = None,
    hash_data: Annotated[
        bool, typer.Option("--hash", help="Hash the copied data, to find what is sent unchanged.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option("--check", help="Catch host memory that is freed while the GPU needs it."),
    ] = False,
    no_inspect: Annotated[
        bool,
        typer.Option("--no-inspect", help="Look at no Python object, and follow no host copy."),
    ] = False,
    no_fingerprint: Annotated[
        bool,
        typer.Option("--no-fingerprint", help="Take no samples of the data to find repeats."),
    ] = False,
    mine: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="For the report: your own code.")
    ] = None,
    library: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="For the report: a library's code.")
    ] = None,
    capture: Annotated[
        str | None,
        typer.Option(
            parser=_capture,
            metavar="WHEN",
            help="What to record: all, profiler-api, range:NAME or manual.",
        ),
    ] = None,
    delay: Annotated[
        float | None,
        typer.Option(parser=_delay, metavar="SECONDS", help="Record nothing before this time."),
    ] = None,
    duration: Annotated[
        float | None,
        typer.Option(parser=_duration, metavar="SECONDS", help="Record for this long."),
    ] = None,
) -> None:
    """Record a program, then report on standard error. Exits as the program did."""
    flags = Ownership.of(mine or (), library or ()).flags
    _prepare(output)
    rank = rank_among_several()
    # The recorder takes the job of a launcher's ranks from the launcher.
    job = f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(3)}" if rank is None else None
    settings = {
        "XFERTRACE_OUTPUT": output.absolute(),
        "XFERTRACE_JOB": job,
        "XFERTRACE_NOTIFY": notify,
        "XFERTRACE_TIMING": timing and timing.value,
        "XFERTRACE_CAPTURE": capture,
        "XFERTRACE_DELAY": delay,
        "XFERTRACE_DURATION": duration,
        "XFERTRACE_MAX_SIZE": max_size,
        "XFERTRACE_CUPTI": cupti and cupti.absolute(),
        "XFERTRACE_HASH": 1 if hash_data else None,
        "XFERTRACE_INSPECT": 0 if no_inspect else None,
        "XFERTRACE_FINGERPRINT": 0 if no_fingerprint else None,
    }
    given = {name: str(value) for name, value in settings.items() if value is not None}
    if rank == 0:
        _say_how_to_report(output, flags)
    report = ["report-run", *flags, "--", str(output), job] if job else None
    with preloadable_directory() as links:
        plan.carry_out(command, recording_variables(given, check, links), report, links)
