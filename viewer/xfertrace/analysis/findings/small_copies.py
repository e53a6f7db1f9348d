"""Many small copies, whose time is that of their calls."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted
from xfertrace.trace.database import Row

# A copy that joins the one before it adds only its bytes.
# Loops with a stride, and what an OpenACC runtime sends for itself, belong to other kinds.
_ARRAYS = """
    WITH small AS (
        SELECT alike.*,
            exposure * greatest(time_ns - coalesce(bytes / plain_rate, 0), 0) AS overhead
        FROM alike LEFT JOIN group_arrays earlier ON earlier."group" = stride_group
        WHERE bytes < large_copy() AND earlier.array_id IS DISTINCT FROM alike.array_id
            AND is_single AND role NOT IN ('DESCRIPTOR', 'ARGUMENTS')
    )
    SELECT array_id, sum(copies) AS copies, sum(all_bytes) AS bytes, sum(all_time) AS time,
        sum(copies) FILTER (is_adjacent) AS adjacent,
        sum(copies) FILTER (can_join AND NOT is_adjacent) AS scattered,
        sum(overhead) FILTER (can_join) AS saving,
        sum(overhead) FILTER (NOT can_join) AS alone
    FROM small GROUP BY ALL
"""

_MANY = 50

_MERGE: Fixes = {None: "Copy each adjacent run with one call."}
_BATCH: Fixes = {
    Dialect.CUDA: "Pack them into one buffer, or send them with one cudaMemcpyBatchAsync.",
    Dialect.OPENCL: "Pack them into one buffer, with sub-buffers or offsets for the kernels.",
    Dialect.OPENACC: "Keep them in one array or derived type, and update that at once.",
    Dialect.TORCH: "Join them with torch.stack or torch.cat, and copy once.",
    None: "Pack them into one array, and copy once.",
}
_DEFER: Fixes = {
    Dialect.CUDA: (
        "Pass small inputs as kernel arguments, and collect small results on the device to read"
        " once."
    ),
    Dialect.TORCH: (
        "Keep the values in a tensor on the device, and read or send them once for many steps."
    ),
    None: "Keep the values on the device, and read or send them once for many steps.",
}


def _summary(run: Run, rows: list[Row]) -> str:
    copies = total(rows, "copies")
    return (
        f"{copies_counted(copies)} of {run.names(rows)} average"
        f" {size(total(rows, 'bytes') // copies)}, and {duration(total(rows, 'time') / copies)}"
        " each."
    )


def find(run: Run) -> Iterator[Finding]:
    arrays = run.rows(_ARRAYS)
    rows = run.worthwhile(arrays)
    adjacent, scattered = total(rows, "adjacent"), total(rows, "scattered")
    if adjacent + scattered >= _MANY:
        parts = (
            f"{adjacent:,} begin where the one before ended, on both sides" * bool(adjacent),
            f"{scattered:,} follow another with no kernel between, and could be batched"
            * bool(scattered),
        )
        problem = f"{_summary(run, rows)} {'; '.join(filter(None, parts))}."
        fixes = _MERGE if adjacent >= scattered else _BATCH
        yield run.finding(
            "small_copies", rows, problem, fixes, adjacent=adjacent, batchable=scattered
        )
        return
    # A solver needs some values at each step, so these count only when they are much of the run.
    alone = [row | {"saving": row["alone"]} for row in arrays if row["copies"] >= 2 * _MANY]
    if (rows := run.worthwhile(alone)) and run.matters(total(rows, "saving") / 10):
        problem = f"{_summary(run, rows)} Other work lies between them."
        yield run.finding(
            "small_copies", rows, problem, _DEFER, is_bound=True, adjacent=0, batchable=0
        )
