"""Which files to read: a directory can hold the processes of several runs."""

import contextlib
import dataclasses
import functools
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xfertrace import native, progress
from xfertrace.errors import ResourceError, XfertraceError
from xfertrace.text import counted, printable, some_of
from xfertrace.trace.decoding import decode, take_snapshot
from xfertrace.trace.filter import FileFilter
from xfertrace.trace.job_checks import JobChecks, JobWarning
from xfertrace.trace.job_ids import common_ids, guessed_jobs
from xfertrace.trace.ownership import Ownership

SUFFIX = ".xft"
ALL_JOBS = "all"
_MOST_JOBS_NAMED = 5


class NoTracesError(XfertraceError):
    pass


@dataclass(frozen=True)
class TraceFile:
    """The trace of one process. A field is None if the file is too damaged to give it."""

    path: Path
    job: str
    # When the process began, in nanoseconds since 1970.
    wall_time: int
    pid: int | None = None
    host: str | None = None
    rank: int | None = None
    command: str | None = None
    start_time: int | None = None
    filter: FileFilter = field(default_factory=FileFilter)
    # How many ranks the launcher started, and what the nodes of one launch have in common.
    rank_count: int | None = None
    launch: str | None = None
    hashes: bool = False
    fingerprints: bool = False
    # When it ended, or was last seen to run, in nanoseconds since 1970.
    wall_end: int = 0
    # The job's start, on this process's clock.
    origin: int | None = None
    # These are described in `Process` of proto/trace.proto. Formats before 1.3 have only the first.
    parent_pid: int | None = None
    task: str | None = None
    process_group: str | None = None
    job_source: str = "NOT_STATED"
    is_child_with_default_output: bool = False
    # How far the file had been written when it was chosen. Nothing later is read.
    snapshot: bytes = field(default=b"", repr=False)
    size: int = 0
    ownership: Ownership = field(default_factory=Ownership)
    has_exited: bool = False
    # As in `Process` of proto/trace.proto.
    job_switch: str = ""

    @functools.cached_property
    def checksum(self) -> str:
        """The recorder writes through a mapping, which need not change the file's size or times.
        So only this tells whether a cached result is still the file's."""
        return native.digest_of(self.path)

    @property
    def side_file(self) -> Path:
        return self.path.with_name(self.path.name + ".names")


@dataclass
class Selection:
    files: list[TraceFile]
    unreadable: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # The jobs in the same directories that were passed over for the newest one, newest first.
    other_jobs: list[str] = field(default_factory=list)
    narrowed_to: str | None = None
    # Every job that the directories hold, newest first, whichever was chosen.
    found_jobs: list[str] = field(default_factory=list)
    # Warnings that the files may miss a part of the chosen jobs, or include another run. Their
    # texts are also in `notes`.
    completeness_warnings: list[JobWarning] = field(default_factory=list)

    def with_ownership(self, mine: Iterable[str], library: Iterable[str]) -> "Selection":
        ownership = Ownership.of(mine, library)
        files = [dataclasses.replace(file, ownership=ownership) for file in self.files]
        return dataclasses.replace(self, files=files)

    def warn(self, warnings: Iterable[JobWarning]) -> None:
        for warning in warnings:
            self.notes.append(warning.text)
            if warning.makes_incomplete:
                self.completeness_warnings.append(warning)


def describe(path: Path) -> TraceFile:
    with contextlib.closing(decode(path)) as batches:
        tables, condition = next(batches)
    anchors = tables["clock_anchors"].to_pylist()
    status = path.stat()
    wall_time = modified = status.st_mtime_ns
    for process in tables["processes"].to_pylist():
        for anchor in anchors[:1]:
            wall_time = anchor["wall_time"] - anchor["time"] + process["start_time"]
        run_ns = (condition.exit_time or 0) - process["start_time"]
        arguments = process["arguments"].removesuffix(b"\0").split(b"\0")
        return TraceFile(
            path,
            printable(process["job"]),
            wall_time,
            process["pid"],
            printable(process["host"]),
            process["rank_plus_one"] - 1 if process["rank_plus_one"] else None,
            shlex.join(map(printable, arguments)),
            process["start_time"],
            rank_count=process["rank_count"] or None,
            launch=printable(process["launch"]) or None,
            hashes=process["hashes"],
            fingerprints=process["compares"],
            wall_end=wall_time + run_ns if condition.exit_time else max(modified, wall_time),
            parent_pid=process["parent_pid"],
            task=printable(process["task"]) or None,
            process_group=printable(process["process_group"]) or None,
            job_source=process["job_source"],
            is_child_with_default_output=process["is_child_with_default_output"],
            size=status.st_size,
            has_exited=condition.exit_time is not None,
            job_switch=printable(process["job_switch"]),
        )
    return TraceFile(path, f"unknown-{printable(path.stem)}", wall_time, size=status.st_size)


def _by_job(files: Sequence[TraceFile]) -> dict[str, list[TraceFile]]:
    """Groups files by job, newest first. If several files are of one process, the largest
    is kept."""
    processes: dict[object, TraceFile] = {}
    for file in sorted(files, key=lambda file: -file.size):
        processes.setdefault((file.job, file.host, file.pid, file.start_time), file)
    jobs = defaultdict(list)
    for file in sorted(processes.values(), key=lambda file: file.wall_time):
        jobs[file.job].append(file)
    return dict(reversed(jobs.items()))


def _with_origins(files: Sequence[TraceFile]) -> Iterator[TraceFile]:
    """Sets the `origin` of one job's files, which must come oldest first.

    The processes of one host share a monotonic clock. Different hosts can only be aligned by the
    wall clock, which is less exact.
    """
    origins: dict[str | None, int] = {}
    for file in files:
        if file.start_time:
            origins.setdefault(file.host, file.start_time - (file.wall_time - files[0].wall_time))
        yield dataclasses.replace(file, origin=origins.get(file.host))


def _by_rank(file: TraceFile) -> tuple[bool, int]:
    return file.rank is None, file.rank or 0


def _listing(jobs: Sequence[str]) -> str:
    return some_of(jobs, _MOST_JOBS_NAMED)


def traces_in(directory: Path) -> list[Path]:
    try:
        return sorted(p for p in directory.iterdir() if p.suffix == SUFFIX and p.is_file())
    except OSError as error:
        raise XfertraceError(f"{directory}: {error.strerror}") from None


def jobs_of(files: Sequence[TraceFile]) -> dict[str, list[TraceFile]]:
    """Newest first, with the nodes of each launch as one job."""
    ids = common_ids(files)
    return _by_job([dataclasses.replace(file, job=ids.get(file.job, file.job)) for file in files])


def _read_directory(directory: Path, selection: Selection) -> list[TraceFile]:
    if not (paths := traces_in(directory)):
        raise NoTracesError(
            f"{directory}: no *{SUFFIX} files here; a process writes one only if it uses "
            "CUDA or OpenCL"
        )
    files = []
    with progress.step("Finding jobs", len(paths)) as step:
        for path in paths:
            try:
                files.append(describe(path))
            except ResourceError:
                raise
            except XfertraceError as error:
                selection.unreadable.append(str(error))
            step.advance()
    if not files:
        raise XfertraceError(selection.unreadable[-1])
    return files


def select(paths: Sequence[Path], job: str | None = None) -> Selection:
    """Take the named files and the directories' newest job, unless `job` chooses."""
    selection = Selection([])
    named, found = [], []
    for path in paths:
        if path.is_dir():
            found += _read_directory(path, selection)
        elif path.exists() and not path.is_file():
            raise XfertraceError(f"{path}: not a regular file")
        else:
            named.append(describe(path))

    ids, guessed = common_ids(named + found), guessed_jobs(named + found)
    named, found = (
        [dataclasses.replace(file, job=ids.get(file.job, file.job)) for file in files]
        for files in (named, found)
    )
    found_jobs = _by_job(found)
    checks = JobChecks(named + found, {ids.get(guess, guess) for guess in guessed}, bool(found))
    selection.found_jobs = list(found_jobs)
    if job is None and found:
        newest, *selection.other_jobs = found_jobs
        found = found_jobs[newest]
        if selection.other_jobs:
            selection.notes.append(
                f"This is the newest of {len(found_jobs)} jobs, {newest}. "
                f"Choose another with --job ID or --job all: {_listing(selection.other_jobs)}."
            )
    jobs = _by_job(named + found)
    if job is not None and job != ALL_JOBS:
        job = ids.get(job, job)
        if job not in jobs:
            raise NoTracesError(f"no job {job} here; there is {_listing(list(jobs))}")
        jobs = {job: jobs[job]}
    if len(jobs) > 1:
        selection.notes.append(f"This is the sum of {counted(len(jobs), 'job')}.")
    for files in reversed(jobs.values()):
        selection.files += sorted(_with_origins(files), key=_by_rank)
        selection.warn(checks.warnings(files, jobs))
    selection.files = [
        dataclasses.replace(file, snapshot=take_snapshot(file.path)) for file in selection.files
    ]
    return selection
