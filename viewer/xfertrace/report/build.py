"""From a job's tables to its report."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from xfertrace.failures.post_mortem import examine
from xfertrace.findings.search import find_all
from xfertrace.naming.arrays import Array, find_arrays
from xfertrace.naming.stacks import Stacks
from xfertrace.report import caveats
from xfertrace.report.grouping import By, regroup
from xfertrace.report.model import OtherTime, ProcessRow, Report
from xfertrace.report.rows import by_time, ranked_rows, totals_of
from xfertrace.text import printable
from xfertrace.trace.database import Database, Process, open_database
from xfertrace.trace.jobs import Selection

# A call made inside another, by the OpenCL loader or a callback, is part of that one's time.
_OTHER_TIME = """
    WITH outermost AS (
        SELECT kind, finish - start AS time FROM calls
        WHERE kind NOT IN ('COPY', 'KERNEL', 'FILL', 'GRAPH', 'ORDER', 'EVENT', 'EXPOSE')
        QUALIFY start >= coalesce(max(finish) OVER (
            PARTITION BY process, thread ORDER BY start
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0)
    )
    SELECT
        coalesce(sum(time) FILTER (kind = 'WAIT'), 0) + (
            SELECT coalesce(sum(call_wait * host_share), 0)::BIGINT FROM timed_requests
        ) AS waiting_ns,
        coalesce(sum(time) FILTER (kind = 'STARTUP'), 0) AS startup_ns,
        coalesce(sum(time) FILTER (kind IN ('PIN', 'UNPIN')), 0) AS pinning_ns,
        coalesce(sum(time) FILTER (kind IN ('ALLOCATE', 'FREE')), 0) AS allocation_ns,
        (SELECT coalesce(sum(duration), 0) FROM raw.stalls) AS recorder_ns
    FROM outermost
"""

_NAMED_COPIES = """
    CREATE VIEW named_copies AS
    SELECT * EXCLUDE (
        blocking, in_graph, device_address, device_memory, other_address, file_offset,
        allocation_stack, searched_call, searched_item, mapped_file, device_global, "group"
    )
    FROM grouped JOIN group_arrays USING ("group")
"""

_COUNTS = """
    SELECT
        (SELECT coalesce(sum(records), 0) FROM work_groups WHERE NOT is_matched) AS unmatched,
        (SELECT count(*) FROM calls WHERE kind = 'KERNEL' AND result = 0) AS kernel_launches
"""


def _process_rows(database: Database) -> list[ProcessRow]:
    last_times = {
        row["process"]: row["time"]
        for row in database.rows(
            "SELECT process, max(coalesce(finish, start)) AS time FROM calls GROUP BY ALL"
        )
    }
    devices = database.rows("SELECT process, name FROM raw.devices ORDER BY id")
    rows = []
    for process in database.processes:
        file = process.file
        end = process.condition.exit_time or last_times.get(process.number)
        rows.append(
            ProcessRow(
                pid=file.pid,
                host=file.host,
                rank=file.rank,
                command=file.command,
                job=file.job,
                file=printable(file.path),
                run_ns=end - file.start_time if end and file.start_time else None,
                devices=[printable(d["name"]) for d in devices if d["process"] == process.number],
            )
        )
    return rows


def _is_whole(process: Process) -> bool:
    condition = process.condition
    is_harmed = condition.lost_calls or condition.damaged_parts or condition.is_cut
    return condition.exit_time is not None and not is_harmed


def _number_copies(database: Database, ranked: Sequence[Array]) -> None:
    pairs = [(g["group"], number) for number, array in enumerate(ranked, 1) for g in array.groups]
    columns = [pa.array([pair[i] for pair in pairs], pa.int64()) for i in (0, 1)]
    database.add_rows("group_arrays", pa.table(columns, names=["group", "array_id"]))
    database.rows(_NAMED_COPIES)


def _report(
    selection: Selection,
    database: Database,
    stacks: Stacks,
    arrays: Sequence[Array],
    by: By,
    ending: str | None,
) -> Report:
    rows = ranked_rows(arrays)
    findings, remarks = find_all(database, stacks, arrays)
    failures, post_mortems = examine(database, stacks, ending)
    counts = database.row(_COUNTS)
    processes = _process_rows(database)
    run_times = [process.run_ns for process in processes]
    return Report(
        complete=all(map(_is_whole, database.processes)) and not selection.unreadable,
        lost_events=sum(process.condition.lost_calls for process in database.processes),
        unmatched_device_copies=counts["unmatched"],
        run_ns=None if None in run_times else sum(filter(None, run_times)),
        totals=totals_of(rows),
        other_time=OtherTime(**database.row(_OTHER_TIME)),
        kernel_launches=counts["kernel_launches"],
        processes=processes,
        arrays=rows,
        by=by.value,
        groups=None if by is By.ARRAY else ranked_rows(regroup(database, arrays, by)),
        findings=findings,
        remarks=remarks,
        failures=failures,
        post_mortems=post_mortems,
        warnings=[
            *selection.notes,
            *(f"Left out {printable(problem)}." for problem in selection.unreadable),
            *caveats.about_files(database),
            *caveats.about_timing(database),
            *caveats.about_losses(database, counts["unmatched"]),
            *caveats.about_unseen_traffic(database),
            *stacks.warnings(),
            *caveats.about_places(arrays, stacks.binaries.stale),
        ],
    )


@dataclass(frozen=True)
class Analysis:
    """A job's report, with its tables still open. The view `named_copies` is `copies` with the
    `array_id` of each one's row."""

    database: Database
    stacks: Stacks
    report: Report


@contextlib.contextmanager
def analyse(
    selection: Selection,
    source_map: Mapping[str, str] | None = None,
    by: By = By.ARRAY,
    ending: str | None = None,
) -> Iterator[Analysis]:
    """`ending` says how the program died, where the caller saw that."""
    with open_database(selection.files) as database:
        stacks = Stacks.of(database, source_map or {})
        arrays = by_time(find_arrays(database, stacks))
        _number_copies(database, arrays)
        report = _report(selection, database, stacks, arrays, by, ending)
        database.lift_memory_limit()
        yield Analysis(database, stacks, report)


def build_report(
    selection: Selection,
    source_map: Mapping[str, str] | None = None,
    by: By = By.ARRAY,
    ending: str | None = None,
) -> Report:
    with analyse(selection, source_map, by, ending) as analysis:
        return analysis.report
