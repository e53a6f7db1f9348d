"""Which two jobs to compare."""

import dataclasses
from collections.abc import Callable
from pathlib import Path

from xfertrace.errors import XfertraceError
from xfertrace.trace.jobs import ALL_JOBS, Selection

Chooser = Callable[[list[Path], str | None], Selection]


def _choose_side(choose: Chooser, paths: list[Path], job: str | None, flag: str) -> Selection:
    selection = choose(paths, job)
    selection.notes = [note.replace("--job", flag) for note in selection.notes]
    return selection


def _as_of(earlier: Selection, later: Selection) -> Selection:
    """Gives a file that is on both sides the same snapshot on both. If it is still being written,
    it would otherwise differ from itself."""
    snapshots = {file.path.resolve(): file.snapshot for file in later.files}
    earlier.files = [
        dataclasses.replace(file, snapshot=snapshots.get(file.path.resolve(), file.snapshot))
        for file in earlier.files
    ]
    return earlier


def choose_sides(
    choose: Chooser,
    before: list[Path],
    after: list[Path],
    before_job: str | None,
    after_job: str | None,
) -> tuple[Selection, Selection]:
    """Returns the files of BEFORE and AFTER. If both are the same directory, BEFORE defaults to the
    job that ran before AFTER's."""
    later = _choose_side(choose, after, after_job, "--after-job")
    is_same = [path.resolve() for path in before] == [path.resolve() for path in after]
    jobs = later.found_jobs
    if not is_same or before_job is not None or after_job == ALL_JOBS or len(jobs) < 2:
        return _as_of(_choose_side(choose, before, before_job, "--before-job"), later), later
    chosen = jobs[0] if after_job is None else later.files[0].job
    if chosen not in jobs[:-1]:
        raise XfertraceError(f"no job here is older than {chosen}; choose one with --before-job")
    job = jobs[jobs.index(chosen) + 1]
    earlier = _choose_side(choose, before, job, "--before-job")
    earlier.notes.append(
        f"This is the job before {'the newest' if chosen == jobs[0] else chosen}, {job}."
    )
    return earlier, later
