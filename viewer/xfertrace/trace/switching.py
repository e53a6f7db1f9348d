"""Switching recording on and off in running processes.

interpose/record/switch_files.h is the other side, and docs/format.md describes the files.
"""

import contextlib
import enum
import os
import re
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from xfertrace.errors import ResourceError, XfertraceError
from xfertrace.text import printable
from xfertrace.trace.jobs import TraceFile, describe, traces_in
from xfertrace.trace.watching import is_gone

# A process in a container can have this host's name, and a pid that means nothing here. So one that
# seems to have died still gets this many seconds to answer.
_LEAST_WAIT = 1.5
_POLL_EVERY = 0.02
_JOB_SWITCH = re.compile(r"\.xfertrace-[0-9a-f]+\.switch")


class Command(enum.Enum):
    START = "start"
    STOP = "stop"


@dataclass(frozen=True)
class Outcome:
    reached: list[TraceFile]
    # These may be running, but did not answer in time, and were left as they were.
    silent: list[TraceFile]

    @property
    def has_switched_whole_jobs(self) -> bool:
        """Another job, of which nothing answers, has most likely died on another host."""
        jobs = {target.job_switch for target in self.reached}
        return bool(jobs) and jobs.isdisjoint(target.job_switch for target in self.silent)


def _request_for(file: TraceFile) -> Path:
    return file.path.with_name(file.path.name + ".switch")


def _traces_at(place: Path) -> list[Path]:
    if place.is_dir():
        return traces_in(place)
    if place.exists() and not place.is_file():
        raise XfertraceError(f"{place}: not a regular file")
    return [place]


def _described(path: Path) -> TraceFile:
    """The process looks beside its own file, and not beside a link to that."""
    file = describe(path.resolve())
    if file.has_exited:
        return file
    if path.stat().st_uid != os.geteuid():
        raise XfertraceError(f"{path}: only the trace's owner can switch its recording")
    # A trace must not be able to choose which file is overwritten.
    if not _JOB_SWITCH.fullmatch(file.job_switch):
        raise XfertraceError(f"{path}: its recorder is too old to be switched")
    return file


def _unfinished_among(paths: Iterable[Path], obstacles: list[XfertraceError]) -> list[TraceFile]:
    found = []
    for path in paths:
        try:
            found.append(_described(path))
        except ResourceError:
            raise
        except XfertraceError as error:
            obstacles.append(error)
    return [file for file in found if not file.has_exited]


def _write(path: Path, lines: Iterable[str]) -> None:
    """Replaces the file at once, with one that only its owner can read or write."""
    try:
        with tempfile.NamedTemporaryFile(
            dir=path.parent, prefix=".xfertrace-", delete=False
        ) as file:
            try:
                file.writelines(f"{line}\n".encode() for line in lines)
                file.close()
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise XfertraceError(f"cannot write {path}: {error.strerror}") from None


def _tell_later_processes(command: Command, targets: Iterable[TraceFile]) -> None:
    jobs = defaultdict(list)
    for target in targets:
        jobs[target.path.with_name(target.job_switch)].append(f"{target.pid} {target.host}")
    for path, processes in jobs.items():
        _write(path, [command.value, *processes])


def _remove_commands_of_other_jobs(directory: Path, reached: Iterable[TraceFile]) -> None:
    kept = {target.job_switch for target in reached}
    for path in directory.iterdir():
        with contextlib.suppress(OSError):
            is_spent = _JOB_SWITCH.fullmatch(path.name) and path.name not in kept
            if is_spent and path.lstat().st_uid == os.geteuid():
                path.unlink()


@contextlib.contextmanager
def _requests(command: Command, targets: Iterable[TraceFile]) -> Iterator[None]:
    """A request that is not answered is withdrawn, so that none takes effect unannounced."""
    with contextlib.ExitStack() as pending:
        for target in targets:
            _write(_request_for(target), [command.value])
            pending.callback(_request_for(target).unlink, missing_ok=True)
        yield


def _ask(command: Command, targets: list[TraceFile], timeout: float) -> Outcome:
    # The traces that a process left behind when it called exec have its pid too. Containers can
    # share a pid as well, so those still get the command, but are not waited for.
    newest = {(t.host, t.pid): t for t in sorted(targets, key=lambda target: target.wall_time)}
    waiting, expected = targets, [each for each in newest.values() if not is_gone(each)]
    directories = {target.path.parent for target in targets}
    with _requests(command, targets):
        began = time.monotonic()
        while waiting:
            time.sleep(_POLL_EVERY)
            # Listing a directory makes an NFS client look again, which asking for a file may not.
            listed = {path for directory in directories for path in directory.iterdir()}
            waiting = [target for target in waiting if _request_for(target) in listed]
            expected = [t for t in expected if _request_for(t) in listed and not is_gone(t)]
            if time.monotonic() - began >= (timeout if expected else min(timeout, _LEAST_WAIT)):
                break
    unanswered = {target.path for target in waiting}
    return Outcome([target for target in targets if target.path not in unanswered], expected)


def switch(place: Path, command: Command, timeout: float) -> Outcome:
    """Gives the command to the process of one trace, or to all that write to a directory."""
    obstacles: list[XfertraceError] = []
    paths = _traces_at(place)
    targets = _unfinished_among(paths, obstacles)
    if place.is_dir():
        _tell_later_processes(command, targets)
    outcome = _ask(command, targets, timeout)
    if place.is_dir():
        # These may have looked for their job's command just before it was written.
        newcomers = _unfinished_among(sorted(set(_traces_at(place)) - set(paths)), obstacles)
        late = _ask(command, newcomers, timeout)
        outcome = Outcome(outcome.reached + late.reached, outcome.silent + late.silent)
        _remove_commands_of_other_jobs(place, outcome.reached)
    if outcome.reached or outcome.silent:
        return outcome
    if obstacles:
        raise obstacles[0]
    raise XfertraceError(
        f"{printable(place)}: no running process writes there; one makes its trace at its first "
        "CUDA or OpenCL call"
    )
