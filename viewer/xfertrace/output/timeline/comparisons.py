"""Each finding's comparison as the boxes that web/comparison.js draws."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xfertrace.analysis.chosen_steps import ChosenSteps
from xfertrace.analysis.comparison import Comparison, compare
from xfertrace.model.findings import Finding
from xfertrace.native import ReplayTimes
from xfertrace.output.report.build import Analysis
from xfertrace.output.timeline.steps import origin_of
from xfertrace.trace.database import Process, Row

_CALLS = """
    WITH copied AS (
        SELECT call AS id, arg_max(array_id, bytes) AS array_id,
            count(DISTINCT array_id) > 1 AS has_several, bool_or(direction = 'DtoH') AS is_download
        FROM named_copies WHERE process = $process AND start BETWEEN $start AND $finish
        GROUP BY ALL
    )
    SELECT start, stack, thread, kind, is_joined, is_download,
        CASE WHEN kind = 'COPY' AND NOT has_several THEN array_id END AS array_id,
        coalesce(k.name, CASE kind WHEN 'GRAPH' THEN 'graph' ELSE f.text END) AS name
    FROM all_calls c LEFT JOIN copied USING (id)
    LEFT JOIN shown.strings f ON f.process = c.process AND f.id = c.function
    LEFT JOIN shown.kernel_names k ON k.process = c.process AND k.id = c.kernel
    WHERE c.process = $process AND start BETWEEN $start AND $finish
"""

# Like boxes that lie within this share of the span are sent as one.
_FINEST = 1 / 600
_KINDS = {"COPY": "copy", "KERNEL": "kernel", "GRAPH": "kernel", "FILL": "kernel", "WAIT": "wait"}


@dataclass
class _Box:
    """`Box` of web/types.d.ts."""

    kind: str
    array_id: int | None
    name: str | None
    start: int
    finish: int
    count: int = 1
    # The time that its calls took, which is less than its length if they are several.
    time: int = 0


def _on_host(call: Row, times: ReplayTimes, finish: int) -> Iterator[_Box]:
    """`finish` is that of the call, or of the wait that a library made for it at once."""
    kind, array_id, name = _KINDS.get(call["kind"], "call"), call["array_id"], call["name"]
    is_blocked = kind == "copy" and finish > times.work_start
    waited = min(times.start + times.work_delay, finish) if is_blocked else times.start
    staged = finish if call["is_download"] else times.start - times.staging
    yield _Box("staging", array_id, name, staged, staged + times.staging)
    yield _Box("wait", array_id, name, times.start, waited)
    yield _Box(kind, array_id, name, waited, finish)


def _rows(calls: Sequence[tuple[Row, ReplayTimes]]) -> dict[str, list[_Box]]:
    rows: dict[str, list[_Box]] = {"Host": [], "Copies": [], "Kernels": []}
    joined_waits: dict[int, int] = {}
    for call, times in reversed(calls):
        if call["is_joined"]:
            joined_waits[call["thread"]] = times.finish
            continue
        kind = _KINDS.get(call["kind"])
        finish = joined_waits.pop(call["thread"], times.finish) if kind == "copy" else times.finish
        rows["Host"] += _on_host(call, times, finish)
        if kind:
            work = _Box(kind, call["array_id"], call["name"], times.work_start, times.work_finish)
            rows["Copies" if kind == "copy" else "Kernels"].append(work)
    return rows


def _merged(boxes: Iterable[_Box], origin: int, length: int, finest: float) -> list[Row]:
    """The boxes that reach into a span, cut to it and with times from its start."""
    merged: list[_Box] = []
    latest: dict[tuple[str, int | None], _Box] = {}
    for box in sorted(boxes, key=lambda box: box.start):
        start, finish = max(box.start - origin, 0), min(box.finish - origin, length)
        if start >= finish:
            continue
        last = latest.get((box.kind, box.array_id))
        if last and finish - last.start <= finest:
            last.finish = max(last.finish, finish)
            last.count, last.time = last.count + 1, last.time + box.finish - box.start
            last.name = last.name if last.name == box.name else None
        else:
            own = dataclasses.replace(box, start=start, finish=finish, time=box.finish - box.start)
            merged.append(own)
            latest[box.kind, box.array_id] = own
    return list(map(vars, merged))


def _span_of(times: Sequence[ReplayTimes], follows_step: bool) -> tuple[int, int]:
    """The start and the length. The length is by how much the calls put off the end of all work, so
    that the lengths of a run's steps add up to the run's."""
    first = times[0]
    start = first.end_before if follows_step else max(first.end_before, first.start - first.staging)
    return start, times[-1].end - start


def _version(calls: Sequence[tuple[Row, ReplayTimes]], found: Comparison, finest: float) -> Row:
    """`Version` of web/types.d.ts. A row that runs so far ahead of the others that the neighbouring
    steps cannot fill it is drawn from its own start."""
    own = calls[found.own]
    start, length = _span_of([times for _, times in own], found.follows_step)
    reach = length if len(own) < len(calls) else finest
    # The timeline shows a step from its first call, unless the host is far ahead.
    if 0 < start - own[0][1].start <= reach:
        start = own[0][1].start
    rows, around = [], _rows(calls)
    for name, boxes in _rows(own).items():
        lead = start - min((box.start for box in boxes if box.start < box.finish), default=start)
        shown, lead = (boxes, lead) if lead > reach else (around[name], 0)
        merged = _merged(shown, start - lead, length, finest)
        rows.append({"name": name, "lead": lead, "boxes": merged})
    return {"length": length, "rows": rows}


def _described(process: Process, finding: Finding[Any], found: Comparison) -> Row:
    start, finish = found.calls[0].traced_start, found.calls[-1].traced_start
    rows = process.database.rows(_CALLS, process=process.number, start=start, finish=finish)
    known = {(row["start"], row["stack"]): row for row in rows}
    before = [(known[call.traced_start, call.stack], call.before) for call in found.calls]
    after = [(known[call.traced_start, call.stack], call.after) for call in found.calls]
    own, steps = found.calls[found.own], found.steps
    first, last = own[0], own[-1]
    finest = _FINEST * _span_of([first.before, last.before], found.follows_step)[1]
    # In the traced run, the calls and their work reach as far from their starts as in its replay.
    origin = origin_of(process.database, process.number)
    start = first.traced_start - first.before.staging
    finish = last.traced_start + last.before.end - last.before.start
    return {
        "process": process.number,
        "from": (steps[0].start if steps else start) - origin,
        "to": (steps[-1].finish if steps else finish) - origin,
        "steps": [step.number for step in steps],
        "lacks_launches": not all(step.has_launches for step in steps),
        "is_cut": found.is_cut,
        "saving_ns": finding.saving_ns,
        "cost_ns": finding.cost_ns,
        "before": _version(before, found, finest),
        "after": _version(after, found, finest),
    }


def comparisons_of(analysis: Analysis, steps: ChosenSteps | None) -> list[Row | None]:
    """In the order of the report's findings. One that several processes have is shown in the
    process whose steps the page has, or else in that where it saves most."""
    processes = {process.file: process for process in analysis.database.processes}
    stepping = analysis.database.processes[steps.process] if steps else None
    by_process: dict[Process, dict[int, Finding[Any]]] = defaultdict(dict)
    for number, merged in enumerate(analysis.job.findings):
        own = {processes[file]: each for file, each in merged.by_file.items() if each.saving_ns}
        if process := stepping if stepping in own else next(iter(own), None):
            by_process[process][number] = own[process]
    described: list[Row | None] = [None] * len(analysis.job.findings)
    for process, findings in by_process.items():
        found = compare(process, steps if process is stepping else None, [*findings.values()])
        for (number, finding), comparison in zip(findings.items(), found, strict=True):
            described[number] = _described(process, finding, comparison) if comparison else None
    return described
