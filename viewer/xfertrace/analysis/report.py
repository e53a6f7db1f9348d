"""From a job's files to its report."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.analysis import overhead, warnings
from xfertrace.analysis.grouping import By, regroup
from xfertrace.analysis.rows import ranked_rows, totals_of
from xfertrace.analysis.summary import merging
from xfertrace.analysis.summary.arrays import JobArrays, merge_arrays
from xfertrace.analysis.summary.copies import number_groups, origin_of
from xfertrace.analysis.summary.model import Part, Request
from xfertrace.analysis.summary.reduce import opened
from xfertrace.analysis.summary.workers import summarise_all
from xfertrace.model.report import DeviceRow, OtherTime, ProcessRow, Report
from xfertrace.naming.arrays import find_arrays
from xfertrace.naming.stacks import Stacks
from xfertrace.text import copies_counted, printable
from xfertrace.trace.database import Database, open_database
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import Selection


def _is_whole(condition: Condition) -> bool:
    is_harmed = condition.lost_calls or condition.damaged_parts or condition.is_cut
    return condition.exit_time is not None and not is_harmed


def _process_row(part: Part) -> ProcessRow:
    file, end = part.file, part.summary.end
    return ProcessRow(
        pid=file.pid,
        host=file.host,
        rank=file.rank,
        command=file.command,
        job=file.job,
        file=printable(file.path),
        run_ns=file.narrowing.within(file.start_time, end) if end and file.start_time else None,
        devices=[device.name for device in part.summary.devices],
        complete=_is_whole(part.summary.condition),
        hashes=file.hashes,
        rank_count=file.rank_count,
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


def _warnings(selection: Selection, parts: Sequence[Part], arrays: JobArrays) -> Iterator[str]:
    if selection.narrowed_to:
        yield f"Narrowed to: {selection.narrowed_to}."
    yield from selection.notes
    yield from (f"Left out {printable(problem)}." for problem in selection.unreadable)
    conditions = [(part.file, part.summary.condition) for part in parts]
    yield from warnings.about_files(conditions, [part.summary.gaps for part in parts])
    yield from warnings.about_gaps([(part.file, part.summary.gaps) for part in parts])
    yield from dict.fromkeys(line for part in parts for line in part.summary.naming_warnings)
    stale = {module for part in parts for module in part.summary.stale_modules}
    unread_pythons = warnings.about_python([part.summary.gaps for part in parts])
    yield from unread_pythons
    yield from warnings.about_places(arrays.ranked, stale, bool(unread_pythons))


def _report(
    selection: Selection, parts: Sequence[Part], arrays: JobArrays, by: By, ending: str | None
) -> Report:
    summaries = [part.summary for part in parts]
    processes = list(map(_process_row, parts))
    run_times = [process.run_ns for process in processes]
    has_ranks = len({part.file.rank for part in parts} - {None}) > 1
    rows = ranked_rows(arrays.ranked, has_ranks)
    groups = None if by is By.ARRAY else regroup(arrays.ranked, by)
    other_times = zip(*(dataclasses.astuple(s.other_time) for s in summaries), strict=True)
    has_all_files = not (selection.job_doubts or selection.unreadable)
    return Report(
        complete=has_all_files and all(process.complete for process in processes),
        lost_events=sum(summary.condition.lost_calls for summary in summaries),
        unmatched_device_copies=sum(summary.gaps.counts["unmatched"] for summary in summaries),
        run_ns=None if None in run_times else sum(filter(None, run_times)),
        totals=totals_of(rows),
        other_time=OtherTime(*map(sum, other_times)),
        kernel_launches=sum(summary.kernel_launches for summary in summaries),
        processes=processes,
        arrays=rows,
        by=by.value,
        groups=None if groups is None else ranked_rows(groups, has_ranks and by is not By.RANK),
        findings=merging.merge_findings(parts, arrays.ids),
        remarks=merging.merge_remarks(parts),
        failures=merging.merge_failures(parts),
        post_mortems=merging.merge_post_mortems(parts, ending),
        warnings=list(_warnings(selection, parts, arrays)),
        devices=_device_rows(parts),
        overhead=overhead.estimate(zip((s.costs for s in summaries), run_times, strict=True)),
        narrowed_to=selection.narrowed_to,
        other_jobs=selection.other_jobs,
        lost_device_records=sum(summary.gaps.lost_device_records for summary in summaries),
        skipped_searches=any(summary.gaps.skipped_searches for summary in summaries),
    )


def _request(source_map: Mapping[str, str] | None, by: By) -> Request:
    return Request(source_map or {}, has_ranges=by is By.RANGE, has_streams=by is By.STREAM)


def _summarised(
    selection: Selection, request: Request, scheduler: str | None = None
) -> tuple[Selection, list[Part]]:
    parts, problems = summarise_all(selection.files, request, scheduler)
    files, unreadable = [part.file for part in parts], selection.unreadable + problems
    return dataclasses.replace(selection, files=files, unreadable=unreadable), parts


def build_report(
    selection: Selection,
    source_map: Mapping[str, str] | None = None,
    by: By = By.ARRAY,
    ending: str | None = None,
    scheduler: str | None = None,
) -> Report:
    """`ending` says how the program died, where the caller saw that. `scheduler` is the address
    of a Dask cluster to read the files on."""
    selection, parts = _summarised(selection, _request(source_map, by), scheduler)
    return _report(selection, parts, merge_arrays(parts), by, ending)


@dataclass(frozen=True)
class Analysis:
    """A job's report, with its tables open. The view `named_copies` is `copies` with the
    `array_id` of each one's row."""

    database: Database
    stacks: Stacks
    report: Report


@contextlib.contextmanager
def _one_file(selection: Selection, request: Request) -> Iterator[Analysis]:
    [file] = selection.files
    with opened(file, request) as (database, stacks, summary):
        parts = [Part(file, summary)]
        report = _report(selection, parts, merge_arrays(parts), By.ARRAY, None)
        yield Analysis(database, stacks, report)


@contextlib.contextmanager
def _several_files(selection: Selection, request: Request) -> Iterator[Analysis]:
    """The rows are the summaries', so that their ids are those of `report`."""
    selection, parts = _summarised(selection, request)
    arrays = merge_arrays(parts)
    report = _report(selection, parts, arrays, By.ARRAY, None)
    with open_database(selection.files) as database:
        stacks = Stacks.of(database, request.source_map)
        ids, unseen = [], 0
        for group in (g for array in find_arrays(database, stacks) for g in array.groups):
            index = parts[group["process"]].summary.array_of.get(origin_of(group))
            if index is None:
                unseen += group["copies"]
            else:
                ids.append((group, arrays.ids[group["process"]][index]))
        number_groups(database, ids)
        if unseen:
            report.warnings.append(f"Left out {copies_counted(unseen)} made while this was read.")
        yield Analysis(database, stacks, report)


@contextlib.contextmanager
def analyse(
    selection: Selection, source_map: Mapping[str, str] | None = None
) -> Iterator[Analysis]:
    opening = _one_file if len(selection.files) == 1 else _several_files
    with opening(selection, _request(source_map, By.ARRAY)) as analysis:
        analysis.database.lift_memory_limit()
        analysis.database.rows(
            'CREATE VIEW named_copies AS FROM copies JOIN group_arrays USING ("group")'
        )
        yield analysis
