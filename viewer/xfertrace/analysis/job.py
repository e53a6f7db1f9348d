"""From a job's files to all that its report says, as figures without sentences."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis import overhead, warnings
from xfertrace.analysis.grouping import By, regroup
from xfertrace.analysis.rows import ranked_rows, totals_of
from xfertrace.analysis.steps.loops import Loop
from xfertrace.analysis.steps.tables import add_step_views, set_markers
from xfertrace.analysis.summary import merging
from xfertrace.analysis.summary.arrays import JobArrays, merge_arrays
from xfertrace.analysis.summary.copies import number_groups
from xfertrace.analysis.summary.model import Part, Request
from xfertrace.analysis.summary.reduce import summarise_open
from xfertrace.analysis.summary.steps import merge_steps, with_per_step
from xfertrace.analysis.summary.workers import summarise_all
from xfertrace.analysis.waits import merge_waits
from xfertrace.model.failures import Failure, PostMortem
from xfertrace.model.findings import Finding, Note
from xfertrace.model.report import DeviceRow, OtherTime, ProcessRow, Report, Windows
from xfertrace.model.rules import add_rules
from xfertrace.naming.stacks import Stacks, stacks_of
from xfertrace.text import printable
from xfertrace.trace.database import Database, open_database
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import Selection


@dataclass(frozen=True)
class Job:
    # Its `files` are those that could be read.
    selection: Selection
    # The report, less the fields that have sentences. The output layer makes those from the rest.
    figures: Report
    findings: list[merging.Merged[Finding[Any]]]
    notes: list[merging.Merged[Note[Any]]]
    failures: list[merging.Merged[Failure]]
    post_mortems: list[PostMortem]
    warnings: warnings.Warnings
    overhead: overhead.Estimate
    # The main loop of each process that has one, by its number.
    loops: dict[int, Loop]


def _is_whole(condition: Condition) -> bool:
    has_losses = condition.lost_calls or condition.damaged_parts or condition.is_cut
    return condition.has_ended and not has_losses


def _from_origin(windows: Windows, origin: int | None) -> Windows:
    start, end = (
        None if time is None or origin is None else time - origin
        for time in (windows.start_ns, windows.end_ns)
    )
    return dataclasses.replace(windows, start_ns=start, end_ns=end)


def _process_row(part: Part) -> ProcessRow:
    file, windows = part.file, part.summary.windows
    return ProcessRow(
        pid=file.pid,
        host=file.host,
        rank=file.rank,
        command=file.command,
        job=file.job,
        file=printable(file.path),
        run_ns=part.summary.activity.run_ns,
        devices=[device.name for device in part.summary.devices],
        complete=_is_whole(part.summary.condition),
        hashes=file.hashes,
        fingerprints=file.fingerprints,
        rank_count=file.rank_count,
        windows=windows and _from_origin(windows, file.origin),
    )


def _device_rows(parts: Sequence[Part]) -> list[DeviceRow]:
    rows: dict[object, DeviceRow] = {}
    for part in parts:
        file = part.file
        for device in part.summary.devices:
            fresh = DeviceRow(device.uuid, device.name, file.host, [])
            row = rows.setdefault(device.identity(file.host), fresh)
            if file.rank is not None and file.rank not in row.ranks:
                row.ranks.append(file.rank)
    return list(rows.values())


def _warnings(parts: Sequence[Part], arrays: JobArrays) -> warnings.Warnings:
    summaries = [part.summary for part in parts]
    gaps = warnings.merge_gaps((part.file, part.summary.gaps) for part in parts)
    stale = {module for summary in summaries for module in summary.stale_modules}
    met = {claim for summary in summaries for claim in summary.claims_met}
    return warnings.Warnings(
        defects=warnings.find_defects((p.file, p.summary.condition, p.summary.gaps) for p in parts),
        lost_calls=[s.condition.lost_calls for s in summaries if s.condition.lost_calls],
        gaps=gaps,
        naming=list(dict.fromkeys(problem for s in summaries for problem in s.naming_problems)),
        rows_without_user_code=warnings.rows_without_user_code(arrays.ranked, gaps),
        binaries_without_lines=warnings.binaries_without_lines(arrays.ranked, stale),
        idle_claims=[claim for claim in parts[0].file.ownership.claims if claim not in met],
    )


def _sum_if_known(times: Sequence[int | None]) -> int | None:
    return None if None in times else sum(filter(None, times))


def _job(selection: Selection, parts: Sequence[Part], arrays: JobArrays, by: By) -> Job:
    summaries = [part.summary for part in parts]
    processes = list(map(_process_row, parts))
    run_times = [process.run_ns for process in processes]
    has_ranks = len({part.file.rank for part in parts} - {None}) > 1
    rows = with_per_step(ranked_rows(arrays.ranked, has_ranks), parts, arrays.ids)
    groups = None if by is By.ARRAY else regroup(arrays.ranked, by)
    other_times = zip(*(dataclasses.astuple(s.other_time) for s in summaries), strict=True)
    has_all_files = not (selection.completeness_warnings or selection.unreadable)
    warned = _warnings(parts, arrays)
    busy_times = [summary.activity.gpu_busy_ns for summary in summaries]
    figures = Report(
        complete=has_all_files and all(process.complete for process in processes),
        lost_events=sum(warned.lost_calls),
        unmatched_device_copies=warned.gaps.counts["unmatched"],
        run_ns=_sum_if_known(run_times),
        totals=totals_of(rows),
        other_time=OtherTime(*map(sum, other_times)),
        kernel_launches=sum(summary.kernel_launches for summary in summaries),
        processes=processes,
        arrays=rows,
        by=by.value,
        groups=None if groups is None else ranked_rows(groups, has_ranks and by is not By.RANK),
        findings=[],
        failures=[],
        warnings=[],
        devices=_device_rows(parts),
        narrowed_to=selection.narrowed_to,
        other_jobs=selection.other_jobs,
        lost_device_records=warned.gaps.lost_device_records,
        skipped_searches=warned.gaps.skipped_searches,
        waits=merge_waits(wait for summary in summaries for wait in summary.waits),
        active_ns=sum(summary.activity.active_ns for summary in summaries),
        gpu_busy_ns=_sum_if_known(busy_times),
        combined_saving_ns=sum(summary.combined_saving_ns for summary in summaries),
        steps=merge_steps(parts, arrays.ids),
    )
    return Job(
        selection=selection,
        figures=figures,
        findings=merging.merge_findings(parts, arrays.ids),
        notes=merging.merge_notes(parts),
        failures=merging.merge_failures(parts),
        post_mortems=merging.merge_post_mortems(parts),
        warnings=warned,
        overhead=overhead.estimate((summary.costs for summary in summaries), figures.run_ns),
        loops={number: own.loop for number, own in enumerate(summaries) if own.loop},
    )


def _request(source_map: Mapping[str, str] | None, by: By) -> Request:
    return Request(source_map or {}, has_ranges=by is By.RANGE, has_streams=by is By.STREAM)


def _summarised(
    selection: Selection, request: Request, scheduler: str | None = None
) -> tuple[Selection, list[Part]]:
    parts, problems = summarise_all(selection.files, request, scheduler)
    files, unreadable = [part.file for part in parts], selection.unreadable + problems
    return dataclasses.replace(selection, files=files, unreadable=unreadable), parts


def analyse_job(
    selection: Selection, source_map: Mapping[str, str] | None, by: By, scheduler: str | None
) -> Job:
    selection, parts = _summarised(selection, _request(source_map, by), scheduler)
    return _job(selection, parts, merge_arrays(parts), by)


@dataclass(frozen=True)
class OpenJob:
    """A job with its tables open. The view `named_copies` is `copies` with an `array_id`, and
    `steps` is that of analysis/steps/steps.sql."""

    database: Database
    # Of each process.
    stacks: list[Stacks]
    job: Job


@contextlib.contextmanager
def _one_file(selection: Selection, request: Request) -> Iterator[OpenJob]:
    with open_database(selection.files) as database:
        [(stacks, summary)] = summarise_open(database, request)
        parts = [Part(selection.files[0], summary)]
        yield OpenJob(database, [stacks], _job(selection, parts, merge_arrays(parts), By.ARRAY))


@contextlib.contextmanager
def _several_files(selection: Selection, request: Request) -> Iterator[OpenJob]:
    """The arrays are taken from the files' summaries, so that their ids are those of `report`."""
    selection, parts = _summarised(selection, request)
    arrays = merge_arrays(parts)
    with open_database(selection.files) as database:
        ids = {
            process.first_group + group: own_ids[index]
            for process, part, own_ids in zip(database.processes, parts, arrays.ids, strict=True)
            for group, index in part.summary.array_of.items()
        }
        number_groups(database, ids)
        add_rules(database)
        add_step_views(database)
        stacks = stacks_of(database, request.source_map)
        yield OpenJob(database, stacks, _job(selection, parts, arrays, By.ARRAY))


@contextlib.contextmanager
def open_job(
    selection: Selection, source_map: Mapping[str, str] | None = None
) -> Iterator[OpenJob]:
    opening = _one_file if len(selection.files) == 1 else _several_files
    with opening(selection, _request(source_map, By.ARRAY)) as tables:
        tables.database.lift_memory_limit()
        set_markers(tables.database, {n: loop.marker for n, loop in tables.job.loops.items()})
        tables.database.rows(
            'CREATE VIEW named_copies AS FROM copies JOIN group_arrays USING ("group")'
        )
        yield tables
