"""From files to their summaries."""

import dataclasses
import functools
import itertools
import os
import pickle
from collections.abc import Iterator, Mapping
from pathlib import Path

from xfertrace.analysis import overhead, warnings
from xfertrace.analysis.activity import activity_of, windows_of
from xfertrace.analysis.failures.post_mortem import examine
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.findings.search import add_transfers, find_all
from xfertrace.analysis.grouping import labelled_groups
from xfertrace.analysis.replay import Replay
from xfertrace.analysis.rows import by_time, folded
from xfertrace.analysis.steps.loops import Loop, find_loops
from xfertrace.analysis.steps.tables import add_step_views
from xfertrace.analysis.summary.copies import number_groups
from xfertrace.analysis.summary.model import Request, Summary
from xfertrace.analysis.waits import waits_of
from xfertrace.cache import Entry
from xfertrace.model.report import OtherTime
from xfertrace.model.rules import add_rules
from xfertrace.naming.arrays import Array, find_arrays
from xfertrace.naming.binary import Opener
from xfertrace.naming.stacks import Stacks, stacks_of
from xfertrace.trace.database import Database, Process, open_batches
from xfertrace.trace.devices import Device
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.tabulation import Batch

_TOTALS = """
    SELECT process, last_time,
        coalesce(sum(succeeded) FILTER (kind = 'KERNEL'), 0) AS kernel_launches,
        coalesce(sum(time_ns) FILTER (kind = 'WAIT'), 0) + waited_ns AS waiting_ns,
        coalesce(sum(time_ns) FILTER (kind = 'STARTUP'), 0) AS startup_ns,
        coalesce(sum(time_ns) FILTER (kind IN ('PIN', 'UNPIN')), 0) AS pinning_ns,
        coalesce(sum(time_ns) FILTER (kind IN ('ALLOCATE', 'FREE')), 0) AS allocation_ns
    FROM process_stats LEFT JOIN call_totals USING (process) GROUP BY process, last_time, waited_ns
"""


def _reduce(
    process: Process,
    stacks: Stacks,
    by_id: Mapping[int, Array],
    loop: Loop | None,
    request: Request,
) -> Summary:
    run = Run(process, stacks, by_id, activity_of(process), Replay(process))
    diagnosis = find_all(run)
    stacks.side_file.save()
    failures, first_failure, post_mortems = examine(process, stacks)
    arrays, totals = list(by_id.values()), dict(process.row(_TOTALS))
    last_time, kernel_launches = totals.pop("last_time"), totals.pop("kernel_launches")
    devices = {r["id"]: Device.of(r) for r in process.rows("FROM raw.devices ORDER BY id")}
    chosen = process.file.filter.devices
    labelled = labelled_groups(process, arrays, devices, request.has_ranges, request.has_streams)
    costs = overhead.costs_of(process, run.replay.tracer_ns)
    return Summary(
        condition=process.condition,
        end=process.condition.exit_time or last_time,
        devices=[device for key, device in devices.items() if chosen is None or key in chosen],
        arrays=[
            dataclasses.replace(array, groups=folded(groups))
            for array, groups in zip(arrays, labelled, strict=True)
        ],
        array_of={
            g.id - process.first_group: index for index, a in enumerate(arrays) for g in a.groups
        },
        other_time=OtherTime(**totals, recorder_ns=costs.stalls.total()),
        waits=waits_of(process, stacks),
        kernel_launches=kernel_launches,
        activity=run.activity,
        windows=windows_of(process),
        loop=loop,
        findings=diagnosis.findings,
        notes=diagnosis.notes,
        combined_saving_ns=diagnosis.combined_saving_ns,
        failures=failures,
        first_failure=first_failure,
        post_mortems=post_mortems,
        gaps=warnings.gaps_of(process, stacks),
        costs=costs,
        naming_problems=[
            *stacks.warnings(),
            *warnings.naming_problems(arrays, stacks.binaries.stale),
        ],
        stale_modules=list(stacks.binaries.stale),
        claims_met=stacks.claims_met,
        has_unsaved_names=stacks.side_file.is_unsaved,
    )


def _entry(file: TraceFile, request: Request) -> Entry:
    sources = [(old, Path(new).absolute()) for old, new in request.source_map.items()]
    options = (
        file.path.absolute(),
        file.snapshot,
        file.filter,
        file.ownership,
        sources,
        request.has_ranges,
        request.has_streams,
    )
    return Entry("summary", [file], options)


def _files_read(stacks: Stacks) -> Iterator[Path]:
    yield from filter(None, [stacks.side_file.path])
    yield from (Path(os.fsdecode(module.path)) for module in stacks.modules.values())
    yield from stacks.files.paths_tried()


def _cached(file: TraceFile, request: Request) -> Summary | None:
    # Unpickling is safe, as the cache gives only entries that this user and this build made.
    stored = _entry(file, request).load()
    summary: Summary | None = pickle.loads(stored) if stored else None
    can_save_now = summary and summary.has_unsaved_names and os.access(file.path.parent, os.W_OK)
    return None if can_save_now else summary


def summarise_open(
    database: Database, request: Request, opener: Opener | None = None
) -> Iterator[tuple[Stacks, Summary]]:
    """Names and summarises each process of an open database. Array ids run on from one process to
    the next, and within a process the costliest array comes first."""
    all_stacks = stacks_of(database, request.source_map, opener)
    ids = itertools.count(1)
    all_arrays = [
        {next(ids): array for array in by_time(find_arrays(process, stacks))}
        for process, stacks in zip(database.processes, all_stacks, strict=True)
    ]
    number_groups(database, {g.id: i for own in all_arrays for i in own for g in own[i].groups})
    add_rules(database)
    add_transfers(database)
    add_step_views(database)
    loops = functools.cache(lambda: find_loops(database, all_stacks, list(map(list, all_arrays))))
    for process, stacks, arrays in zip(database.processes, all_stacks, all_arrays, strict=True):
        if not (summary := _cached(process.file, request)):
            summary = _reduce(process, stacks, arrays, loops().get(process.number), request)
            _entry(process.file, request).store(pickle.dumps(summary), _files_read(stacks))
        yield stacks, summary


def summarise(
    batch: Batch, request: Request, threads: int | None = None, opener: Opener | None = None
) -> dict[int, Summary]:
    """Reads only the files whose summaries are not cached."""
    found = {number: own for number, file in batch.items() if (own := _cached(file, request))}
    if others := {number: file for number, file in batch.items() if number not in found}:
        with open_batches([others], threads) as database:
            summaries = (summary for _, summary in summarise_open(database, request, opener))
            found.update(zip(others, summaries, strict=True))
    return found
