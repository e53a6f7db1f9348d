"""Copies and kernels that take turns, where they could run at the same time."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.run import Run
from xfertrace.model.findings import Figures, Finding
from xfertrace.trace.database import Row

TIE_ORDER = 9

# A turn is the copies between two launches. If host memory is both downloaded and uploaded, each
# upload may need the last kernel's result, so that device is left out.
_DEVICES = """
    WITH large AS MATERIALIZED (
        SELECT process, device, direction, array_id, host_block, launches,
            min(host_address) AS low, max(host_address + extent) AS high, min(start) AS start,
            max(coalesce(device_finish, finish)) AS finish, sum(time_ns) AS time_ns,
            sum(time_ns * kernel_overlap) AS overlapped,
            bool_or(host_memory = 'pageable') AS is_pageable
        FROM transfers
        WHERE bytes >= large_copy() AND (device_ns IS NOT NULL OR is_sampled)
            AND NOT shares_host_memory
        GROUP BY ALL
    ),
    extents AS (
        SELECT process, device, direction, min(low) AS low, max(high) AS high
        FROM large GROUP BY process, device, direction, array_id, host_block HAVING count(*) > 1
    ),
    uploaded AS (FROM extents WHERE direction = 'HtoD'),
    downloaded AS (FROM extents WHERE direction = 'DtoH'),
    fed_back AS (SELECT DISTINCT process, device FROM overlapping('uploaded', 'downloaded')),
    recurring AS (
        SELECT process, device, array_id FROM large
        GROUP BY ALL HAVING count(DISTINCT launches) >= 4
    ),
    repeated AS NOT MATERIALIZED (
        FROM large SEMI JOIN recurring USING (process, device, array_id)
        ANTI JOIN fed_back USING (process, device)
    ),
    totals AS (
        SELECT process, device, min(start) AS start, max(finish) AS finish,
            sum(time_ns) AS copying, sum(overlapped) AS overlapped,
            greatest(count(DISTINCT launches) FILTER (direction = 'HtoD'),
                count(DISTINCT launches) FILTER (direction = 'DtoH')) AS turns,
            greatest(sum(time_ns) FILTER (direction = 'HtoD'),
                sum(time_ns) FILTER (direction = 'DtoH')) AS one_way,
            bool_or(is_pageable) AS is_pageable
        FROM repeated GROUP BY ALL
    )
    SELECT t.*, sum(k.finish - k.start) AS computing,
        (SELECT list(array_id ORDER BY time DESC, array_id) FROM (
            SELECT array_id, sum(time_ns) AS time FROM repeated r
            WHERE r.process = t.process AND r.device = t.device GROUP BY ALL
        )) AS array_ids
    FROM totals t
    JOIN kernel_spans k ON k.process = t.process AND k.device = t.device AND k.start >= t.start
        AND k.start <= t.finish + (t.finish - t.start) / t.turns
    GROUP BY ALL
"""


class Fix(enum.Enum):
    USE_TWO_STREAMS = enum.auto()


@dataclass(frozen=True)
class Turns(Figures):
    turns: int
    copying_ns: int
    computing_ns: int
    overlapped_ns: int


def _saving(device: Row) -> float:
    """A pipeline takes as long as its slowest stage, but one turn is spent filling it."""
    copying, computing = device["copying"], device["computing"]
    in_turn = copying + computing - device["overlapped"]
    is_serial = device["overlapped"] < min(copying, computing) / 4
    # A device that is mostly idle is waiting for the host, and would only idle more.
    is_busy = in_turn > (device["finish"] - device["start"]) / 2
    if not is_serial or not is_busy or computing < device["one_way"] / 20:
        return 0
    return float((in_turn - max(computing, device["one_way"])) * (1 - 1 / device["turns"]))


def find(run: Run) -> Iterator[Finding[Turns]]:
    devices = run.rows(_DEVICES) if run.has_large_copies else []
    if devices := run.worthwhile(row | {"saving": _saving(row)} for row in devices):
        rows = [
            {"array_id": array_id, "saving": device["saving"] / len(device["array_ids"])}
            for device in devices
            for array_id in device["array_ids"]
        ]
        # Overlap needs pinned memory, and pinning alone would already shorten the copies.
        is_upper_bound = any(device["is_pageable"] for device in devices)
        yield run.finding(
            rows, Turns.summed(devices), Fix.USE_TWO_STREAMS, is_upper_bound=is_upper_bound
        )
