"""Which processes to follow, in directories where traces come and go."""

import contextlib
import itertools
import os
import socket
import time
from collections.abc import Container, Iterator, Sequence
from pathlib import Path

from xfertrace.errors import ResourceError, XfertraceError
from xfertrace.text import printable
from xfertrace.trace.jobs import ALL_JOBS, SUFFIX, TraceFile, describe, jobs_of, traces_in

# In /proc/PID/stat, counted from the field after the command's name.
_STATE_FIELD, _START_FIELD = 0, 19
_STALE_NS = 60 * 10**9


def is_gone(file: TraceFile) -> bool:
    """Whether this host had the process and has it no more. Of other hosts nothing is known."""
    if file.host != printable(socket.gethostname()) or not file.pid or not file.start_time:
        return False
    try:
        os.kill(file.pid, 0)
        fields = Path(f"/proc/{file.pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (ProcessLookupError, OverflowError):
        return True
    except OSError:
        return False
    # A process that began after the traced one has only taken over its id.
    suspended = time.clock_gettime(time.CLOCK_BOOTTIME) - time.monotonic()
    began = int(fields[_START_FIELD]) / os.sysconf("SC_CLK_TCK") - suspended
    return fields[_STATE_FIELD] == b"Z" or began > file.start_time / 1e9 + 1


class Life:
    """Tells that a process has ended without exit(), as when it was killed.

    One in a container can be out of sight although its host has this one's name. So a process that
    was never seen counts as gone only while its trace stands still.
    """

    def __init__(self, file: TraceFile) -> None:
        self._file = file
        self._was_seen = self._is_hidden = False
        self._looks_in_vain = 0
        self._size = file.size
        self.is_gone = False

    def look(self) -> None:
        if self._is_hidden or (self.is_gone and self._was_seen):
            return
        if not is_gone(self._file):
            self._was_seen = True
            return
        self._looks_in_vain += 1
        is_stale = time.time_ns() - self._file.wall_end > _STALE_NS
        self.is_gone = self._was_seen or is_stale or self._looks_in_vain > 1
        with contextlib.suppress(OSError):
            size, self._size = self._size, self._file.path.stat().st_size
            if size != self._size:
                self.note_writing()

    def note_writing(self) -> None:
        """Its trace has grown since the look before the last."""
        if self._looks_in_vain > 1 and not self._was_seen:
            self._is_hidden, self.is_gone = True, False


class Watch:
    """A path that does not exist yet is taken for a directory that a job will make."""

    def __init__(self, paths: Sequence[Path], job: str | None) -> None:
        self._paths, self._job = paths, job
        self._files: dict[Path, TraceFile] = {}
        self._jobs: dict[str, list[TraceFile]] = {}
        # Why files were left out at the last look. One that is just being made is among them.
        self.unreadable: list[str] = []
        # The caller adds the files whose processes it has seen to end.
        self.ended: set[Path] = set()
        self._named = {path for path in paths if path.exists() and not path.is_dir()}
        for path in paths:
            if path in self._named and not path.is_file():
                raise XfertraceError(f"{path}: not a regular file")
            if path in self._named or (path.suffix == SUFFIX and not path.is_dir()):
                self._files[path] = describe(path)
        self._regroup()

    @property
    def jobs(self) -> list[str]:
        """All that the directories hold, newest first."""
        return list(self._jobs)

    def _regroup(self) -> None:
        self._jobs = jobs_of(
            [file for path, file in self._files.items() if path not in self._named]
        )

    def _listed(self) -> Iterator[Path]:
        for path in self._paths:
            if path in self._named:
                yield path
            elif path.exists():
                yield from traces_in(path)

    def look(self) -> None:
        """Describes the files that are new since the last look."""
        known, self._files, self.unreadable = self._files, {}, []
        for path in self._listed():
            try:
                file = known.get(path) or describe(path)
            except ResourceError:
                raise
            except (XfertraceError, OSError) as error:
                self.unreadable.append(str(error))
                continue
            if file.start_time is None:
                self.unreadable.append(f"{path}: it does not say which process it is of")
            else:
                self._files[path] = file
        if self._files.keys() != known.keys():
            self._regroup()

    def _may_run(self, file: TraceFile) -> bool:
        return not (file.has_exited or file.path in self.ended or is_gone(file))

    def choose(self, running: Container[Path]) -> list[TraceFile]:
        """The named files, and those of one job. Unless a job was asked for, that is the one with
        a process in `running`, or else the newest that may be running, or else the newest."""
        named = [file for path, file in self._files.items() if path in self._named]
        jobs = list(self._jobs.values())
        if self._job == ALL_JOBS:
            return named + [file for files in jobs for file in files]
        if self._job is not None:
            asked = (
                fs for fs in jobs if any(self._job in (f.job, self._files[f.path].job) for f in fs)
            )
            return named + next(asked, [])
        followed = (files for files in jobs if any(file.path in running for file in files))
        live = (files for files in jobs if any(map(self._may_run, files)))
        return named + next(itertools.chain(followed, live, jobs), [])
