"""What the samples of a sampled run say about the time between them."""

import statistics
from collections.abc import Sequence

from xfertrace.trace.database import Process

_EDGES = "SELECT process, start, finish FROM samples ORDER BY start"
# A sample's kernels can run long after their launches, so its length is that on the device if that
# is more. The first is mostly of the program's start, and counts only if there is no other.
_BUSY = """
    WITH kernels AS (
        SELECT k.process, number, sum(k.finish - k.start) AS busy,
            max(k.finish) - min(k.start) AS length
        FROM kernel_time k ASOF JOIN samples s ON s.process = k.process AND k.start >= s.start
        GROUP BY ALL
    )
    SELECT process, coalesce(median(share) FILTER (number > 1), min(share)) AS share FROM (
        SELECT process, number,
            coalesce(busy, 0) / greatest(length, least(finish, work_finish) - start, 1) AS share
        FROM samples JOIN process_stats USING (process) LEFT JOIN kernels USING (process, number)
    ) SEMI JOIN kernels USING (process) GROUP BY ALL
"""


def edges_of_samples(process: Process) -> list[int]:
    """The start and the end of each sample, in order. It is empty unless calls went untimed."""
    if not process.has("FROM raw.timing_spans WHERE mode = 'BETWEEN_SAMPLES'"):
        return []
    return sorted(row[edge] for row in process.rows(_EDGES) for edge in ("start", "finish"))


def busy_share(process: Process) -> float | None:
    """How much of a usual sample a kernel ran for. None if no sample has a kernel."""
    return next((float(row["share"]) for row in process.rows(_BUSY)), None)


def extrapolated_saving(parts: Sequence[tuple[int, int]]) -> int:
    """`parts` has what a fix saves, and how many calls it changes, before the first sample, in
    that, until the second, and so on.

    Between samples, replay knows no kernel's time. A call there is therefore taken to save what one
    does in the median sample. One sample alone will not do, as it may hold a large copy that is
    made only once. Replay's own figure then stands, which has the time of the copies themselves."""
    samples, between = parts[1::2], parts[::2]
    each = [saving / calls for saving, calls in samples if calls]
    if len(each) < 2:
        return sum(saving for saving, _ in parts)
    untimed = sum(calls for _, calls in between)
    return sum(saving for saving, _ in samples) + round(statistics.median_low(each) * untimed)
