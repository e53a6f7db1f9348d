"""Page faults during copies."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration
from xfertrace.text import copies_counted, counted

# With huge pages there is one fault for 2 MiB. Every buffer must be touched once, so for fresh
# memory only the repeats count. The cold copies are chosen before the window that finds the
# repeats, because DuckDB takes quadratic time for a running count that has a FILTER.
_ARRAYS = """
    WITH counted AS NOT MATERIALIZED (
        FROM rated WHERE usage_counted AND host_memory = 'pageable' AND time_basis <> 'estimated'
    ),
    cold AS (
        SELECT *, is_mapped OR major_faults > 0 AS is_file,
            count(*) OVER (PARTITION BY array_id, process, device_address ORDER BY start) > 1
                AS is_again
        FROM counted
        WHERE faults > 0 AND faults >= bytes // (4 << 20) + (bytes < (2 << 20))::INTEGER * 4
    ),
    without_faults AS (
        SELECT array_id, bytes, median(time_ns) AS median FROM counted WHERE faults = 0 GROUP BY ALL
    ),
    compared AS (
        SELECT *, coalesce(median, bytes / pageable_rate) AS warm
        FROM cold LEFT JOIN without_faults USING (array_id, bytes)
    )
    SELECT array_id, is_file, count(*) AS copies, sum(faults) AS faults,
        sum(major_faults) AS major_faults,
        sum(time_ns) AS time, sum(warm) AS warm, count(warm) < count(*) AS is_bound,
        sum(exposure * greatest(time_ns - coalesce(warm, bytes / link_rate, 0), 0)) AS saving
    FROM compared WHERE is_again OR is_file
    GROUP BY ALL
"""

_REUSE: Fixes = {
    Dialect.TORCH: (
        "Make the host tensor once, and fill it with copy_(): .cpu() allocates a new one each time."
    ),
    Dialect.CUPY: "Make the host array once, and pass it as `out` to .get().",
    Dialect.NUMBA: "Make the host array once, and pass it to copy_to_host.",
    None: "Allocate the host buffer once, and reuse it.",
}
_PREFETCH: Fixes = {
    None: (
        "Read ahead of the copy, with madvise(MADV_POPULATE_READ) on another thread, or read the"
        " file into a pinned buffer."
    )
}


def find(run: Run) -> Iterator[Finding]:
    arrays = run.rows(_ARRAYS)
    for is_file in (False, True):
        if not (rows := run.worthwhile(row for row in arrays if row["is_file"] == is_file)):
            continue
        faults, from_disk = total(rows, "faults"), total(rows, "major_faults")
        is_bound = any(row["is_bound"] for row in rows)
        memory = "a mapped file or swap" if is_file else "fresh memory"
        warm = (
            ""
            if is_bound
            else f", against about {duration(total(rows, 'warm'))} with the pages in place"
        )
        problem = (
            f"{copies_counted(total(rows, 'copies'))} of {run.names(rows)} met"
            f" {counted(faults, 'page fault')} in"
            f" {memory}{f', {from_disk:,} of them from disk' if from_disk else ''}. They took"
            f" {duration(total(rows, 'time'))}{warm}."
        )
        yield run.finding(
            "cold_pages",
            rows,
            problem,
            _PREFETCH if is_file else _REUSE,
            is_bound=is_bound or is_file,
            faults=faults,
            major_faults=from_disk,
        )
