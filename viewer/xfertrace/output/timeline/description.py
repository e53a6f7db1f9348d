"""All that the page knows of a job, other than its events. web/types.d.ts has the same fields."""

import dataclasses
import functools
from collections.abc import Iterator

from xfertrace.model.streams import Stream, streams_of
from xfertrace.naming.namer import Namer
from xfertrace.naming.places import is_users
from xfertrace.output.report.build import Analysis
from xfertrace.output.timeline.comparisons import comparisons_of
from xfertrace.output.timeline.events import Events
from xfertrace.output.timeline.steps import described_steps
from xfertrace.text import printable
from xfertrace.trace.database import Row

_FAMILIES = """
    SELECT f.*, api_call.text AS call, failed.text AS error_name, n.name AS kernel_name
    FROM (SELECT family, key.* FROM shown.families) f
    LEFT JOIN shown.strings api_call ON api_call.process = f.process AND api_call.id = f.function
    LEFT JOIN shown.strings failed ON failed.process = f.process AND failed.id = f.error
    LEFT JOIN shown.kernel_names n ON n.process = f.process AND n.id = f.kernel
    ORDER BY family
"""

_SPREADS = """
    SELECT array_id, quantile_disc(
        time_ns + coalesce(staging_ns, 0) + coalesce(wait_ns, 0), [0.5, 0.99, 1]) AS quantiles
    FROM named_copies GROUP BY ALL
"""

_DEVICES = "SELECT process, id, ordinal, name FROM raw.devices"

# Times are from the job's start, as those of events are.
_UNRECORDED = """
    SELECT process, start - origin AS "from", least(finish - origin, $finish) AS "to"
    FROM unrecorded_spans JOIN shown.processes USING (process) WHERE "from" < "to" ORDER BY ALL
"""
_WORK = """
    SELECT process, work_start - origin AS "from", work_finish - origin AS "to"
    FROM process_stats JOIN shown.processes USING (process) WHERE work_start IS NOT NULL
"""

# A lane is (process, 0, thread, whether it holds calls) or (process, 1, device, stream), which is
# also the order on the page. The lane of a device's idle time has `~id` for a stream.
_Lane = tuple[int, int, int, int]


def _heading(ordinal: int, device: bytes | None) -> str:
    return f"Device {ordinal}: {printable(device or '?')}"


class _Lanes:
    def __init__(self, analysis: Analysis, families: list[Row]) -> None:
        database = analysis.database
        self._threads = {(r["process"], r["id"]): r for r in database.rows("FROM raw.threads")}
        self._streams = list(map(streams_of, database.processes))
        self._devices = {(r["process"], r["id"]): r for r in database.rows(_DEVICES)}
        used = {lane for row in families for lane in self._of(row) if lane}
        self._numbers = {lane: number for number, lane in enumerate(sorted(used))}

    def _stream(self, process: int, number: int) -> Stream:
        return self._streams[process].get(number) or Stream(number)

    def _of(self, family: Row) -> tuple[_Lane, _Lane | None]:
        process, stream = family["process"], family["stream"]
        if (idle := family["idle_device"]) is not None:
            ordinal = self._devices.get((process, idle), {}).get("ordinal") or 0
            return (process, 1, ordinal, ~idle), None
        device = self._stream(process, stream).device_ordinal or 0
        on_thread = (process, 0, family["thread"], int(family["category"] != "range"))
        return on_thread, None if stream is None else (process, 1, device, stream)

    def numbers(self, family: Row) -> Row:
        thread, stream = self._of(family)
        return {"thread": self._numbers[thread], "stream": stream and self._numbers[stream]}

    def described(self) -> Iterator[Row]:
        for process, is_stream, owner, last in self._numbers:
            if is_stream and last < 0:
                device = self._devices.get((process, ~last), {}).get("name")
                kind, name, group = "idle", "GPU idle", _heading(owner, device)
            elif is_stream:
                stream = self._stream(process, last)
                kind, name = "stream", stream.name
                group = _heading(owner, stream.device_name)
            else:
                own = printable(self._threads.get((process, owner), {}).get("name") or "")
                name = f"thread {owner} {own}".strip() if last else f"NVTX of thread {owner}"
                kind, group = "thread" if last else "ranges", "Host"
            yield {"process": process, "kind": kind, "group": group, "name": name}


def describe(analysis: Analysis) -> Row:
    database, namers = analysis.database, list(map(Namer, analysis.stacks))
    families = database.rows(_FAMILIES)
    lanes = _Lanes(analysis, families)
    origins: list[Row] = []

    @functools.cache
    def origin_number(process: int, stack: int, directive: int) -> int:
        path = namers[process].path(stack, directive)
        frames = analysis.stacks[process].frames(stack)
        origins.append(
            {
                "place": str(path[0]) if path else None,
                "source": path[0].text if path else None,
                "stack": [{"text": str(frame), "is_users": is_users(frame)} for frame in frames],
            }
        )
        return len(origins) - 1

    kept = (
        *("process", "category", "array_id", "call", "host_memory", "time_basis", "is_inferred"),
        *("related_array_id", "staging", "cause"),
    )
    report = dataclasses.asdict(analysis.report)
    return {
        "report": report | {"findings": [f | {"evidence": None} for f in report["findings"]]},
        "lanes": list(lanes.described()),
        "families": [
            {key: row[key] for key in kept}
            | lanes.numbers(row)
            | {
                "kernel": row["kernel_name"],
                "error": row["error_name"],
                "origin": origin_number(row["process"], row["stack"], row["directive"]),
            }
            for row in families
        ],
        "origins": origins,
        "spreads": {row["array_id"]: row["quantiles"] for row in database.rows(_SPREADS)},
    }


def describe_periods(analysis: Analysis, events: Events) -> Row:
    """When the job was recorded and at work, its steps, and those with each fix."""
    database = analysis.database
    return {
        "unrecorded": database.rows(_UNRECORDED, finish=events.finish),
        "work": database.rows(_WORK),
        "steps": events.steps and described_steps(database, events.steps),
        "comparisons": comparisons_of(analysis, events.steps),
    }
