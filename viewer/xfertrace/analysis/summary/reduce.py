"""From one file to its summary."""

import contextlib
import dataclasses
import os
import pickle
from collections.abc import Iterator, Sequence
from pathlib import Path

from xfertrace.analysis import overhead, warnings
from xfertrace.analysis.failures.post_mortem import examine
from xfertrace.analysis.findings.search import find_all
from xfertrace.analysis.grouping import labelled_groups
from xfertrace.analysis.rows import by_time, folded
from xfertrace.analysis.summary.copies import number_groups
from xfertrace.analysis.summary.model import Request, Summary
from xfertrace.cache import Entry
from xfertrace.model.report import OtherTime
from xfertrace.model.rules import add_rules
from xfertrace.naming.arrays import Array, find_arrays
from xfertrace.naming.binary import Binary, Opener
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Database, open_database
from xfertrace.trace.devices import Device
from xfertrace.trace.jobs import TraceFile

_OTHER_TIME = """
    SELECT
        coalesce(sum(time_ns) FILTER (kind = 'WAIT'), 0)
            + (SELECT sum(waited_ns) FROM process_stats)
            AS waiting_ns,
        coalesce(sum(time_ns) FILTER (kind = 'STARTUP'), 0) AS startup_ns,
        coalesce(sum(time_ns) FILTER (kind IN ('PIN', 'UNPIN')), 0) AS pinning_ns,
        coalesce(sum(time_ns) FILTER (kind IN ('ALLOCATE', 'FREE')), 0) AS allocation_ns,
        (SELECT coalesce(sum(duration), 0) FROM raw.stalls) AS recorder_ns
    FROM call_totals
"""

_COUNTS = """
    SELECT last_time,
        (SELECT coalesce(sum(succeeded), 0) FROM call_totals WHERE kind = 'KERNEL') kernel_launches
    FROM process_stats
"""


def _reduce(
    database: Database, stacks: Stacks, arrays: Sequence[Array], request: Request
) -> Summary:
    [process] = database.processes
    findings, notes = find_all(database, stacks, arrays)
    failures, first_failure, post_mortems = examine(database, stacks)
    counts = database.row(_COUNTS)
    devices = {r["id"]: Device.of(r) for r in database.rows("FROM raw.devices ORDER BY id")}
    chosen = process.file.filter.devices
    labelled = labelled_groups(database, arrays, devices, request.has_ranges, request.has_streams)
    return Summary(
        condition=process.condition,
        end=process.condition.exit_time or counts["last_time"],
        devices=[device for key, device in devices.items() if chosen is None or key in chosen],
        arrays=[
            dataclasses.replace(array, groups=folded(groups))
            for array, groups in zip(arrays, labelled, strict=True)
        ],
        array_of={g.key: index for index, a in enumerate(arrays) for g in a.groups},
        other_time=OtherTime(**database.row(_OTHER_TIME)),
        kernel_launches=counts["kernel_launches"],
        findings=findings,
        notes=notes,
        failures=failures,
        first_failure=first_failure,
        post_mortems=post_mortems,
        gaps=warnings.gaps_of(database),
        costs=overhead.costs_of(database, devices),
        naming_problems=[
            *stacks.warnings(),
            *warnings.naming_problems(arrays, stacks.binaries.stale),
        ],
        stale_modules=list(stacks.binaries.stale),
        has_unsaved_names=any(side_file.is_unsaved for side_file in stacks.side_files),
    )


def _entry(file: TraceFile, request: Request) -> Entry:
    sources = [(old, Path(new).absolute()) for old, new in request.source_map.items()]
    options = (
        file.path.absolute(),
        file.snapshot,
        file.filter,
        sources,
        request.has_ranges,
        request.has_streams,
    )
    return Entry("summary", [file.path], options)


def _files_read(stacks: Stacks) -> Iterator[Path]:
    yield from (side_file.path for side_file in stacks.side_files if side_file.path)
    yield from (Path(os.fsdecode(module.path)) for module in stacks.modules.values())
    yield from stacks.files.paths_tried()


def _cached(entry: Entry) -> Summary | None:
    # Unpickling is safe, as the cache gives only entries that this user and this build made.
    stored = entry.load()
    return pickle.loads(stored) if stored else None


@contextlib.contextmanager
def _opened(
    file: TraceFile,
    request: Request,
    entry: Entry,
    threads: int | None,
    opener: Opener,
) -> Iterator[tuple[Database, Stacks, Summary]]:
    with open_database([file], threads, entry) as database:
        stacks = Stacks.of(database, request.source_map, opener)
        arrays = by_time(find_arrays(database, stacks))
        number_groups(database, {g.id: n for n, a in enumerate(arrays, 1) for g in a.groups})
        add_rules(database)
        if not (summary := _cached(entry)):
            summary = _reduce(database, stacks, arrays, request)
            entry.store(pickle.dumps(summary), _files_read(stacks))
        yield database, stacks, summary


def opened(
    file: TraceFile, request: Request
) -> contextlib.AbstractContextManager[tuple[Database, Stacks, Summary]]:
    """The summary, with the file's tables still open."""
    return _opened(file, request, _entry(file, request), None, Binary)


def summarise(
    file: TraceFile, request: Request, threads: int | None = None, opener: Opener = Binary
) -> Summary:
    entry = _entry(file, request)
    summary = _cached(entry)
    if summary and not (summary.has_unsaved_names and os.access(file.path.parent, os.W_OK)):
        return summary
    with _opened(file, request, entry, threads, opener) as (_, _, summary):
        return summary
