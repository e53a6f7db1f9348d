"""Copies and kernels that take turns, where they could run at the same time."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REARRANGES, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit, Trait
from xfertrace.model.findings import Figures
from xfertrace.trace.database import Row

# A turn is the copies between two launches. If host memory is both downloaded and uploaded, each
# upload may need the last kernel's result, so that device is left out. A sampled run is judged by
# the sample that has most of the copies' time, and `scale` leads from that to the whole.
_DEVICES = """
    WITH all_large AS MATERIALIZED (
        SELECT process, device, direction, array_id, host_block, launches,
            min(host_address) AS low, max(host_address + extent) AS high, min(start) AS start,
            min(device_start) AS device_start, max(coalesce(device_finish, finish)) AS finish,
            sum(time_ns) AS time_ns, sum(time_ns * kernel_overlap) AS overlapped,
            bool_or(host_memory = 'pageable') AS is_pageable, min(link_rate) AS link_rate
        FROM transfers_with_bandwidth
        WHERE bytes >= large_copy() AND (device_ns IS NOT NULL OR is_sampled)
            AND NOT shares_host_memory
        GROUP BY ALL
    ),
    by_sample AS (
        SELECT l.process, s.start, s.finish, sum(time_ns) AS time,
            sum(time_ns) FILTER (l.start < s.finish) AS within
        FROM all_large l ASOF JOIN samples s ON s.process = l.process AND l.start >= s.start
        GROUP BY ALL
    ),
    chosen AS (
        SELECT process, arg_max(start, (within, start)) AS opened,
            arg_max(finish, (within, start)) AS closed, sum(time) / max(within) AS scale
        FROM (SELECT * REPLACE (coalesce(within, 0) AS within) FROM by_sample) GROUP BY ALL
    ),
    large AS NOT MATERIALIZED (
        -- The device may be busy with untimed work for long after a sample's first call.
        SELECT l.* REPLACE (
            CASE WHEN opened IS NULL THEN l.start ELSE coalesce(device_start, l.start) END AS start
        ), coalesce(scale, 1) AS scale
        FROM all_large l LEFT JOIN chosen USING (process)
        WHERE coalesce(l.start >= opened AND l.start < closed, true)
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
            min(scale) AS scale, sum(time_ns) AS copying, sum(overlapped) AS overlapped,
            greatest(count(DISTINCT launches) FILTER (direction = 'HtoD'),
                count(DISTINCT launches) FILTER (direction = 'DtoH')) AS turns,
            greatest(sum(time_ns) FILTER (direction = 'HtoD'),
                sum(time_ns) FILTER (direction = 'DtoH')) AS one_way
        FROM repeated GROUP BY ALL
    )
    SELECT t.*, sum(k.finish - k.start) AS computing,
        (SELECT list({'array_id': array_id, 'stake': time, 'rate': rate}) FROM (
            SELECT array_id, sum(scale * time_ns) AS time,
                min(link_rate) FILTER (is_pageable) AS rate
            FROM repeated r WHERE r.process = t.process AND r.device = t.device GROUP BY ALL
        )) AS arrays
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


def _takes_turns(device: Row) -> bool:
    copying, computing = device["copying"], device["computing"]
    is_serial = device["overlapped"] < min(copying, computing) / 4
    # A device that is mostly idle is waiting for the host, and would only idle more.
    is_busy = copying + computing - device["overlapped"] > (device["finish"] - device["start"]) / 2
    return bool(is_serial and is_busy and computing >= device["one_way"] / 20)


def _for_whole_run(device: Row) -> Row:
    figures = ("turns", "copying", "computing", "overlapped")
    return {name: round(device["scale"] * (device[name] or 0)) for name in figures}


def find(run: Run) -> Iterator[Proposal[Turns]]:
    def edits(row: Row) -> Iterator[Edit]:
        actions = Action.PIN | Action.OVERLAP
        yield Edit(run.groups(row), traits=Trait.LARGE, actions=actions, rate=row["rate"] or 0)

    devices = list(filter(_takes_turns, run.rows(_DEVICES) if run.has_large_copies else []))
    if rows := run.worthwhile(row for device in devices for row in device["arrays"]):
        figures = Turns.summed(list(map(_for_whole_run, devices)))
        yield Proposal(
            rows, Fix.USE_TWO_STREAMS, lambda _: figures, edits, REARRANGES, least_share=0.1
        )
