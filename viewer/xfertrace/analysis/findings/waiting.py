"""A call that looks like a slow copy, but was held by earlier work."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.run import Run, listed, total
from xfertrace.model.report import Finding
from xfertrace.output.units import duration

# Without the wait, the thread could run its own code, up to its next copy.
_WAITS = """
    SELECT array_id, blocker_kind, blocker_kernel, blocker_array, sum(wait_ns) AS wait,
        sum(time_ns) AS time, sum(copies) AS copies, sum(usable_ns) AS saving
    FROM with_blockers('held_totals') JOIN group_arrays USING ("group")
    GROUP BY ALL
"""

_FIXES: Fixes = {
    Dialect.CUDA: (
        "To work meanwhile, use cudaMemcpyAsync with pinned memory, and synchronise just before the"
        " data is needed. A copy that does not depend on that work belongs on another stream."
    ),
    Dialect.OPENCL: (
        "To work meanwhile, pass CL_FALSE for blocking, and wait for the copy's event just before"
        " the data is needed. A copy that does not depend on that work belongs on another queue."
    ),
    Dialect.OPENACC: (
        "To work meanwhile, add `async` to the directive, and `wait` just before the data is"
        " needed."
    ),
    Dialect.TORCH: (
        "Each .item() or .cpu() waits for all queued work: keep values on the device and "
        "read them less often, or use non_blocking=True with pinned memory."
    ),
    None: "To work meanwhile, copy asynchronously on a stream, or read results back less often.",
}
_ELSEWHERE: Fixes = {
    None: "Speed up that work, not the copies. The thread has little else to do meanwhile."
}


def find(run: Run) -> Iterator[Finding]:
    # It is shown even if nothing would be saved, as it explains a call that seems slow.
    rows = run.worthwhile(run.rows(_WAITS), "wait")
    wait, time = total(rows, "wait"), total(rows, "time")
    if not rows or not run.matters(wait / 2):
        return
    blockers = list(dict.fromkeys(map(run.blocker, rows)))
    problem = (
        f"Copies of {run.names(rows)} waited {duration(wait)} behind {listed(blockers)}, and took "
        f"only {duration(time)} themselves."
    )
    fixes = _FIXES if run.matters(total(rows, "saving")) else _ELSEWHERE
    yield run.finding(
        "waiting", rows, problem, fixes, is_bound=True, wait_ns=wait, time_ns=time, behind=blockers
    )
