import shlex
import signal
import sys
from pathlib import Path

from xfertrace.commands import options
from xfertrace.output.report.build import build_report
from xfertrace.output.report.terminal import NO_GPU_CALLS, print_report
from xfertrace.text import printable
from xfertrace.trace.jobs import NoTracesError, select


def _ending(status: int) -> str | None:
    return f"was killed by signal {-status} ({signal.strsignal(-status)})" if status < 0 else None


def report_run(
    directory: Path,
    job: str,
    status: int,
    mine: options.Mine = None,
    library: options.Library = None,
) -> None:
    """The supervisor starts this when the program of `run` has ended. `status` is the program's
    exit status, or minus the signal that ended it."""
    try:
        selection = select([directory], job).with_ownership(mine or (), library or ())
    except NoTracesError:
        problem = (
            "no trace was written. Unless a warning above says that it could not be, the program"
            " made no CUDA or OpenCL call that was seen. Likely reasons:"
        )
        reasons = (f"- {reason}" for reason in NO_GPU_CALLS)
        print(f"xfertrace: {problem}", *reasons, sep="\n", file=sys.stderr)
        return
    print(file=sys.stderr)
    print_report(build_report(selection, ending=_ending(status)), sys.stderr)
    flags = map(printable, selection.files[0].ownership.flags)
    again = shlex.join(["xfertrace", "report", printable(directory), "--job", job, *flags])
    print(f"\nTo see this again: {again}", file=sys.stderr)
