"""Pinning that cost more than it gave."""

from collections.abc import Iterator

from xfertrace.analysis.findings.dialects import Dialect, Fixes
from xfertrace.analysis.findings.pageable import COPIES_PER_PINNING
from xfertrace.analysis.findings.run import Run, listed, total
from xfertrace.model.report import Finding
from xfertrace.naming.places import is_called_by_library, user_path
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted, counted
from xfertrace.trace.database import Row

# By the stack that pinned. Unpinning can wait for the device, so it counts for no more than
# pinning.
_SITES = """
    WITH used AS (
        SELECT process, host_block AS id, sum(copies) AS copies,
            arg_max(array_id, (bytes, -start)) AS array_id, sum(all_bytes) AS moved,
            sum(all_time) AS time, sum(all_bytes / pageable_rate) AS if_pageable
        FROM alike WHERE host_block <> 0 GROUP BY ALL
    ),
    -- Also by copies within the host, graphs' and others that `alike` leaves out.
    touched AS (SELECT DISTINCT process, id FROM touched_memory),
    exposures AS (
        SELECT DISTINCT process, address::HUGEINT AS exposed FROM all_calls
        WHERE kind = 'EXPOSE'
    ),
    pinned AS (
        SELECT m.process, m.stack, m.device, m.kind, m.bytes, m.start, m.released,
            u.* EXCLUDE (process, id),
            making + least(freeing, making) AS cost, t.id IS NOT NULL AS is_used,
            coalesce(e.exposed - m.address < m.bytes, false) AS is_exposed
        FROM blocks m
        LEFT JOIN used u USING (process, id)
        LEFT JOIN touched t USING (process, id)
        ASOF LEFT JOIN exposures e ON e.process = m.process AND m.address <= e.exposed
        WHERE is_kept AND made_kind = 'PIN' AND m.kind IN ('PINNED', 'REGISTERED')
    ),
    peaks AS (
        SELECT process, stack, max(live) AS peak FROM (
            SELECT process, stack,
                sum(change) OVER (PARTITION BY process, stack ORDER BY time, change) AS live
            FROM (
                SELECT process, stack, start AS time, bytes AS change FROM pinned
                UNION ALL SELECT process, stack, released, -bytes FROM pinned
                WHERE released IS NOT NULL
            )
        ) GROUP BY ALL
    )
    SELECT process, stack, min(device) AS device, peak, count(*) AS blocks, sum(bytes) AS bytes,
        sum(cost) AS cost,
        bool_and(kind = 'REGISTERED') AS is_registered, arg_max(array_id, moved) AS array_id,
        coalesce(sum(copies), 0) AS copies, sum(moved) AS moved, sum(time) AS time,
        sum(if_pageable) AS if_pageable,
        count(*) FILTER (NOT is_used AND NOT is_exposed) AS unused,
        sum(bytes) FILTER (NOT is_used AND NOT is_exposed) AS unused_bytes,
        sum(cost) FILTER (NOT is_used AND NOT is_exposed) AS unused_cost
    FROM pinned JOIN peaks USING (process, stack)
    GROUP BY ALL
"""

_REUSE: Fixes = {
    Dialect.CUDA: "Allocate one buffer with cudaMallocHost, and reuse it.",
    Dialect.TORCH: "Make one tensor with pin_memory=True, and fill it with copy_().",
    None: "Pin one buffer at the start, and reuse it.",
}
_DO_NOT_PIN: Fixes = {
    None: "Leave it pageable, or stage it through a small pinned buffer that is reused."
}
_UNUSED: Fixes = {
    None: "Unless kernels read or write it directly, which is not measured, use ordinary memory."
}


def _if_left_pageable(site: Row) -> float:
    """What the run would gain, which is negative if pinning paid."""
    if site["if_pageable"] is not None:
        pageable = site["if_pageable"]
    elif site["is_registered"] and site["moved"]:
        pageable = site["cost"] / COPIES_PER_PINNING * site["moved"] / site["bytes"]
    else:
        return 0
    return float(site["cost"] - (site["unused_cost"] or 0) - max(pageable - site["time"], 0))


def _finding(
    run: Run, sites: list[Row], problem: str, fixes: Fixes, is_bound: bool = False
) -> Finding:
    places = [
        frame
        for site in sites
        for frame in user_path(run.stacks.frames((site["process"], site["stack"])))[:1]
    ]
    where = listed(list(dict.fromkeys(map(str, places)))) if places else "an unknown place"
    return run.finding(
        "pinning_cost",
        sites,
        problem.replace("{where}", where, 1),
        fixes,
        is_bound=is_bound,
        origin=sites[0],
        places=places,
        blocks=total(sites, "blocks"),
        pinning_ns=total(sites, "cost"),
    )


def _pinned(run: Run, sites: list[Row]) -> str:
    named = [site for site in sites if site["array_id"]]
    return (
        f"Pinning and unpinning {counted(total(sites, 'blocks'), 'block')} in {{where}}"
        f"{f', for {run.names(named)},' if named else ''} took {duration(total(sites, 'cost'))}"
    )


def find(run: Run) -> Iterator[Finding]:
    if not run.database.has("FROM raw.memory WHERE kind IN ('PINNED', 'REGISTERED')"):
        return
    again, needless, unused = [], [], []
    for site in run.rows(_SITES):
        # A library's own pinned memory is not the user's to change.
        if is_called_by_library(run.stacks.frames((site["process"], site["stack"]))):
            continue
        if site["unused"] == site["blocks"]:
            unused.append(site | {"saving": site["cost"]})
        elif site["bytes"] >= 2 * site["peak"]:
            again.append(site | {"saving": site["cost"] * (1 - site["peak"] / site["bytes"])})
        else:
            needless.append(site | {"saving": _if_left_pageable(site)})
            unused.append(site | {"saving": site["unused_cost"], "array_id": None})

    if sites := run.worthwhile(again):
        problem = (
            f"{_pinned(run, sites)}, though at most {size(total(sites, 'peak'))} was pinned at a"
            " time."
        )
        yield _finding(run, sites, problem, _REUSE)
    # Copies outside the part that is looked at may have paid for the pinning.
    is_whole = not any(process.file.narrowing for process in run.database.processes)
    if is_whole and (sites := run.worthwhile(needless)):
        problem = (
            f"{_pinned(run, sites)}, more than it took off their"
            f" {copies_counted(total(sites, 'copies'))}."
        )
        # Ordinary memory has a cost too, as its pages are first touched.
        yield _finding(run, sites, problem, _DO_NOT_PIN, not all(s["is_registered"] for s in sites))
    if sites := run.worthwhile(unused):
        problem = (
            f"No copy used {counted(total(sites, 'unused'), 'pinned block')} of"
            f" {size(total(sites, 'unused_bytes'))} from {{where}}. Pinning and unpinning that took"
            f" {duration(total(sites, 'saving'))}."
        )
        yield _finding(run, sites, problem, _UNUSED, True)
