"""Warns if a job's files may be only a part of one run, or may mix several runs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from xfertrace.text import ranks_named, some_of, spans

if TYPE_CHECKING:
    from xfertrace.trace.jobs import TraceFile

# A damaged file can claim any number.
_MOST_RANKS = 1 << 20
_MOST_JOBS_NAMED = 3


class JobWarning(NamedTuple):
    text: str
    makes_incomplete: bool = True


def _is_one_of_several(file: TraceFile) -> bool:
    """Returns whether the process is a rank of a parallel launch. Having a rank is not enough: a
    batch script and each command in it also count as rank 0."""
    has_peers = file.rank or (file.rank_count or 0) > 1 or (file.launch and not file.rank_count)
    return file.rank is not None and bool(has_peers)


def _repeated_ranks(files: Sequence[TraceFile]) -> list[int]:
    """Returns the ranks that were started more than once. A rank's child processes inherit its
    number, and are not counted."""
    pids = {(file.rank, file.host, file.pid) for file in files}
    tasks = defaultdict(set)
    for file in files:
        if file.rank is not None and (file.rank, file.host, file.parent_pid) not in pids:
            tasks[file.rank].add(file.task or (file.host, file.pid))
    return [rank for rank, own in tasks.items() if len(own) > 1]


def _about_missing_ranks(files: Sequence[TraceFile]) -> Iterator[JobWarning]:
    """These warnings do not mark the job as incomplete, because diff's gate must be able to pass
    for a job in which some rank uses no GPU."""
    ranks = {file.rank or 0 for file in files}
    count = max(file.rank_count or 0 for file in files)
    least = count or max(ranks) + 1
    if missing := [rank for rank in range(min(least, _MOST_RANKS)) if rank not in ranks]:
        yield JobWarning(
            f"Of {'' if count else 'at least '}{least:,} ranks, there is no trace of "
            f"{spans(missing)}. A rank leaves none here if it uses no GPU, is not given the "
            "preload, or writes to another directory or to a disk of its own node.",
            makes_incomplete=False,
        )
    elif not count:
        yield JobWarning(
            "The launcher does not say how many ranks it started, so later ones may be missing.",
            makes_incomplete=False,
        )


def _about_repeated_ranks(files: Sequence[TraceFile]) -> Iterator[JobWarning]:
    if not (repeated := _repeated_ranks(files)):
        return
    fact = f"This job has {ranks_named(repeated)} more than once, so it"
    if any(file.job_source in ("LAUNCHER", "NOT_STATED") for file in files):
        yield JobWarning(
            f"{fact} may be the sum of several runs that got the same id, or of restarts. Give "
            "each run its own directory or XFERTRACE_JOB."
        )
    else:
        # The user gave these launches one job id, or started them from one script, so their sum is
        # what was asked for.
        yield JobWarning(f"{fact} is the sum of several launches.", makes_incomplete=False)


def _launches_in(files: Sequence[TraceFile]) -> list[Sequence[TraceFile]]:
    """Splits a job's files by launch if ranks repeat. A script under `xfertrace run` is one job,
    even if it calls the launcher several times."""
    if not _repeated_ranks(files):
        return [files] if files else []
    launches = defaultdict(list)
    for file in files:
        launches[file.launch].append(file)
    return list(launches.values())


class JobChecks:
    def __init__(
        self, files: Sequence[TraceFile], guessed: Collection[str], expects_all: bool
    ) -> None:
        """`files` are those of all jobs that were found, and `guessed` the jobs whose nodes may
        have been joined wrongly. `expects_all` is false if the user named the files one by one, and
        so may have left some out on purpose."""
        self._guessed = guessed
        self._expects_all = expects_all
        self._orphans = {file.job for file in files if file.job_source == "ORPHAN"}
        self._jobs_of_group: dict[str | None, set[str]] = defaultdict(set)
        for file in files:
            if file.process_group:
                self._jobs_of_group[file.process_group].add(file.job)

    def warnings(self, files: Sequence[TraceFile], chosen: Collection[str]) -> Iterator[JobWarning]:
        """Yields the warnings for one job's files. `chosen` has all jobs in the report."""
        launches = _launches_in([file for file in files if _is_one_of_several(file)])
        if len(launches) > 1:
            text = f"This job is the sum of {len(launches):,} launches."
            yield JobWarning(text, makes_incomplete=False)
        for launch in launches:
            yield from _about_repeated_ranks(launch)
            if self._expects_all:
                yield from _about_missing_ranks(launch)
        if files[0].job in self._guessed:
            yield JobWarning(
                "Another launch ran at the same time with the same id, so this job may mix the "
                "nodes of both. Give each run its own directory."
            )
        if self._expects_all and (others := self._split_off(files) - set(chosen)):
            yield JobWarning(
                "The parent of a process had exited, or had more privileges, so this job and "
                f"{some_of(sorted(others), _MOST_JOBS_NAMED)} may be parts of one run. Use "
                "xfertrace run, or set XFERTRACE_JOB, to keep them together."
            )
        # A job with ranks needs no such warning, as its missing ranks are listed above.
        if (
            self._expects_all
            and not launches
            and any(f.is_child_with_default_output for f in files)
        ):
            yield JobWarning(
                "XFERTRACE_OUTPUT was not set, so any process of this job that started in another "
                "directory has its trace there.",
                makes_incomplete=False,
            )

    def _split_off(self, files: Sequence[TraceFile]) -> set[str]:
        """Returns the jobs that may be parts of the same run as this one. A process whose parent
        has exited cannot find its job's id and starts a new job, but it stays in the same process
        group."""
        groups = {file.process_group for file in files}
        jobs = {job for group in groups for job in self._jobs_of_group.get(group, ())}
        return jobs if files[0].job in self._orphans else jobs & self._orphans
