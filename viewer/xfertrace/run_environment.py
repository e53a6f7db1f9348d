"""Starting a program under the recorder."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from xfertrace import interruption, scratch
from xfertrace.errors import DeliberateExit
from xfertrace.installation import check_library, recorder_library

# A terminal sends these to the whole process group, so the program gets its own.
_FROM_TERMINAL = (signal.SIGINT, signal.SIGQUIT)
_PASSED_ON = (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


@contextlib.contextmanager
def preloadable_directory() -> Iterator[Path | None]:
    """Yields a temporary directory of links to the libraries if their own paths cannot go in
    LD_PRELOAD, and otherwise None. That variable is split at spaces and colons, and has no quoting.
    """
    if not set(str(recorder_library())) & set(" :"):
        yield None
        return
    with scratch.directory(Path("/tmp")) as directory:
        for library in (recorder_library(), check_library()):
            (directory / library.name).symlink_to(library)
        yield directory


def _with_item(variable: str, item: object) -> str:
    return ":".join(filter(None, (os.environ.get(variable), str(item))))


def recording_variables(
    settings: Mapping[str, str], checks: bool, links: Path | None
) -> dict[str, str]:
    """Returns the variables that turn recording on. `links` comes from `preloadable_directory`."""
    packages = [path for path in sys.path if Path(path, "nvidia").is_dir()]
    library, check = (
        links / path.name if links else path for path in (recorder_library(), check_library())
    )
    # Our libraries go first. A preloaded allocator would not pass `free` on to them, and another
    # tracing tool would not pass on `dlsym`.
    preloads = filter(None, (checks and check, library, os.environ.get("LD_PRELOAD")))
    # NVTX and the CUDA driver each load only one tool, so the user's is kept.
    tools = ("CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH")
    return {
        **{name: str(library) for name in tools if name not in os.environ},
        "LD_PRELOAD": ":".join(map(str, preloads)),
        "OPENCL_LAYERS": _with_item("OPENCL_LAYERS", library),
        # AddressSanitizer aborts a program in which another library comes before it.
        "ASAN_OPTIONS": _with_item("ASAN_OPTIONS", "verify_asan_link_order=0"),
        "XFERTRACE_SITE_PACKAGES": _with_item("XFERTRACE_SITE_PACKAGES", ":".join(packages)),
        "XFERTRACE_PYTHON": sys.executable,
        "XFERTRACE_QUIET": "1",
        **settings,
    }


@contextlib.contextmanager
def recording_environment(
    settings: Mapping[str, str], checks: bool = False
) -> Iterator[dict[str, str]]:
    with preloadable_directory() as links:
        yield {**os.environ, **recording_variables(settings, checks, links)}


def run_to_end(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Runs a command, and returns its exit status, or minus the signal that ended it.

    This is used when a script calls `run` within its own process. It forwards a few signals,
    without knowing whether the program also got them directly. The supervisor sorts that out.
    """
    program: subprocess.Popen[bytes] | None = None
    # The program can be running, and be signalled, before Popen has returned.
    early: list[int] = []

    def on_signal(number: int, _frame: object) -> None:
        if number in _PASSED_ON:
            (program.send_signal if program else early.append)(number)

    # A signal that is ignored, as under nohup, gets no handler, so that the program inherits that.
    handled = [s for s in _FROM_TERMINAL + _PASSED_ON if signal.getsignal(s) != signal.SIG_IGN]
    before = {number: signal.signal(number, on_signal) for number in handled}
    try:
        program = subprocess.Popen(command, env=environment, close_fds=False)
        for number in early:
            program.send_signal(number)
        return program.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def exit_as(status: int) -> NoReturn:
    try:
        sys.stderr.flush()
    except OSError:
        # Python would try again as it ends, and then exit with a status of its own.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
    if status < 0:
        # A core file of ours would overwrite the program's.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        interruption.die_by(-status)
    raise DeliberateExit(status)
