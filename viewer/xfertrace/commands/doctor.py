import contextlib
import functools
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from xfertrace import interruption, probe, scratch
from xfertrace.errors import ResourceError, XfertraceError
from xfertrace.installation import recorder_library
from xfertrace.output.report.screen import WIDTH
from xfertrace.run_environment import recording_environment
from xfertrace.text import printable
from xfertrace.trace.database import open_database
from xfertrace.trace.jobs import select

_PATIENCE_SECONDS = 60
_HOW_TO_GET = {
    "CUDA": "CUDA needs an NVIDIA GPU and its driver.",
    "OpenCL": "Install your GPU's OpenCL driver, or PoCL for the CPU (Debian: pocl-opencl-icd).",
}

# Whether the check passed, what was checked, and a line of detail.
_Check = tuple[bool, str, str]


def _check_trace(api: str, directory: Path) -> Iterator[_Check]:
    with open_database(select([directory]).files) as database:
        names = [printable(row["name"]) for row in database.rows("SELECT name FROM raw.devices")]
        copies = database.row("SELECT count(*) AS seen, count(device_ns) AS timed FROM copies")
        spans = [printable(row["detail"]) for row in database.rows("FROM raw.timing_spans")]
    if not copies["seen"]:
        raise XfertraceError("the recorder did not see a test copy")
    yield True, api, f"traced a test copy on {', '.join(names)}"
    is_timed = copies["timed"] == copies["seen"]
    source = "; ".join(spans)
    yield is_timed, f"{api} times", f"from {source}" if is_timed else f"host times only: {source}"


def _end(process: subprocess.Popen[bytes]) -> None:
    process.kill()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(1)


def _run_probe(api: str, environment: dict[str, str]) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-I", probe.__file__, api]
    with contextlib.ExitStack() as held:
        with interruption.postponed():
            process = held.enter_context(
                subprocess.Popen(
                    command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
                )
            )
            # The probe must end before its directory is removed, or the recorder would create that
            # again.
            held.enter_context(interruption.undoing(functools.partial(_end, process)))
        output, _ = process.communicate(timeout=_PATIENCE_SECONDS)
    return subprocess.CompletedProcess(command, process.returncode, output)


def _check_api(api: str) -> Iterator[_Check]:
    """Trace a real copy, in a process of its own, as a broken driver can crash or hang."""
    with (
        scratch.directory() as directory,
        recording_environment({"XFERTRACE_OUTPUT": str(directory)}) as environment,
    ):
        try:
            done = _run_probe(api, environment)
            if done.returncode == 0:
                yield from _check_trace(api, directory)
            else:
                reason = (
                    printable(done.stdout.strip()) or f"a test copy ended with {done.returncode}"
                )
                yield False, api, f"{reason}. {_HOW_TO_GET[api]}"
        except subprocess.TimeoutExpired:
            yield False, api, f"the driver did not answer in {_PATIENCE_SECONDS} s"
        except ResourceError:
            raise
        except XfertraceError as error:
            yield False, api, str(error)


def _checks() -> Iterator[_Check]:
    library = printable(recorder_library())
    if set(library) & set(" :"):
        yield False, "LD_PRELOAD", f"it cannot take the path {library}, so use xfertrace run"
    else:
        yield True, "recorder", library
    for api in _HOW_TO_GET:
        yield from _check_api(api)


def doctor() -> None:
    """Say what can be traced on this machine, and how to get the rest."""
    print(f"xfertrace {metadata.version('xfertrace')}")
    for works, subject, detail in _checks():
        head = f"{'ok' if works else 'no'}  {subject:<14}"
        print(
            textwrap.fill(
                detail,
                WIDTH,
                initial_indent=head,
                subsequent_indent=" " * len(head),
                break_long_words=False,
                break_on_hyphens=False,
            ),
            flush=True,
        )
