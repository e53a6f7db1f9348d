"""What the numbers leave out, and why."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.naming.arrays import Array
from xfertrace.naming.binary import Module
from xfertrace.naming.places import is_users, is_users_module
from xfertrace.output.units import duration
from xfertrace.text import copies_counted, counted, printable, some_of, spans
from xfertrace.trace.database import Database
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import TraceFile

_MOST_FILES_NAMED = 4

# While timing is sampled, a copy without a device time is no loss.
_TIMING = """
    SELECT untimed, unsampled, unmatched, (SELECT count(*) FROM raw.processes WHERE checks) checking
    FROM tallies
"""

_HOST_SPANS = """
    SELECT api, detail, CASE WHEN min(time) > min(timed) THEN min(time) END AS since
    FROM (
        SELECT *, min(time) FILTER (mode <> 'HOST') OVER (PARTITION BY api) AS timed
        FROM raw.timing_spans
    )
    WHERE mode = 'HOST' GROUP BY api, detail
"""

_UNSEEN = """
    SELECT
        (SELECT sum(idle_commands) FROM tallies) AS idle,
        (SELECT coalesce(sum(inferred_copies), 0) FROM group_totals) AS inferred,
        (SELECT count(*) FROM raw.memory WHERE kind = 'MANAGED') AS managed,
        (SELECT count(DISTINCT (process, address)) FROM raw.memory WHERE is_managed)
            AS managed_variables,
        (SELECT count(DISTINCT (process, address)) FROM all_calls
            WHERE is_kept AND kind = 'EXPOSE' AND result = 0) AS exposed,
        (
            SELECT count(DISTINCT (k.process, k.id))
            FROM (
                SELECT process, id, unnest([source_memory, target_memory]) AS memory
                FROM copies WHERE direction = 'DtoD'
            ) k
            JOIN raw.memory m ON m.process = k.process AND m.id = k.memory
            JOIN all_calls c ON c.process = m.process AND c.id = m.call
            WHERE m.host_address <> 0 OR c.kind = 'PIN'
        ) AS host_backed,
        count(*) FILTER (m.host_address <> 0) AS borrowed,
        count(*) FILTER (k.id IS NOT NULL) AS deferred
    FROM raw.memory m
    LEFT JOIN raw.devices d ON d.process = m.process AND d.id = m.device
    LEFT JOIN (
        SELECT process, id, call FROM copies SEMI JOIN raw.memory USING (process, call)
    ) k ON k.process = m.process AND k.call = m.call
    WHERE d.shares_host_memory IS NOT TRUE
"""


@dataclass(frozen=True)
class Gaps:
    """What one file's numbers leave out."""

    counts: Counter[str]
    # By kind and detail.
    losses: Counter[tuple[str, bytes]]
    # For each API and reason that it has no device times: when they ended, if it had any.
    host_spans: dict[tuple[str, bytes], int | None]

    @property
    def lost_device_records(self) -> int:
        return sum(count for (kind, _), count in self.losses.items() if kind == "DEVICE_RECORDS")

    def details_of(self, wanted: str) -> list[str]:
        """Those of the losses of one kind."""
        return sorted(printable(detail) for kind, detail in self.losses if kind == wanted)

    @property
    def skipped_searches(self) -> bool:
        return any(kind == "SKIPPED_SEARCH" for kind, _ in self.losses)


def gaps_of(database: Database) -> Gaps:
    losses = database.rows("SELECT kind, detail, sum(count) AS count FROM raw.losses GROUP BY ALL")
    return Gaps(
        Counter(database.row(_TIMING) | database.row(_UNSEEN)),
        Counter({(row["kind"], row["detail"]): row["count"] for row in losses}),
        {(row["api"], row["detail"]): row["since"] for row in database.rows(_HOST_SPANS)},
    )


def _lost_calls(count: int, gaps: Gaps | None) -> Iterator[tuple[str, str]]:
    if gaps and ("OUT_OF_MEMORY", b"") in gaps.losses:
        rest = "Later calls were neither recorded nor counted."
        yield f": the recorder ran out of memory. {rest}", f"ran out of memory to record in. {rest}"
        # The call that it gave up in is one of the count.
        count -= 1
    if count > 0:
        causes = "; ".join(gaps.details_of("WRITE_FAILURE") if gaps else ())
        why = "could not be written" + (
            f": {causes}." if causes else ". The trace does not say why."
        )
        yield f": {counted(count, 'call')} {why}", f"made calls that {why}"


def _harms(condition: Condition, gaps: Gaps | None) -> Iterator[tuple[str, str]]:
    """Each as it is told of one file, and of many."""
    if condition.exit_time is None:
        how = "still running, or ended without exit() (a crash, a signal, _exit or exec)."
        yield f": the process is {how}", f"are {how}"
    if condition.is_cut:
        rest = "cut short. What came before the cut is reported."
        yield f" is {rest}", f"have files that are {rest}"
    if condition.damaged_parts:
        yield (
            f" has {counted(condition.damaged_parts, 'damaged part')}, left out here.",
            "have files with damaged parts, left out here.",
        )
    yield from _lost_calls(condition.lost_calls, gaps)


def about_files(
    files: Sequence[tuple[TraceFile, Condition]], gaps: Sequence[Gaps] = ()
) -> Iterator[str]:
    """`gaps` are those of the same files, and have the causes of lost calls."""
    alike = defaultdict(list)
    for index, (file, condition) in enumerate(files):
        for of_one, of_many in _harms(condition, gaps[index] if gaps else None):
            alike[of_many].append((file, printable(file.path.name), of_one))
    for of_many, harmed in alike.items():
        if len(harmed) <= _MOST_FILES_NAMED:
            yield from (name + of_one for _, name, of_one in harmed)
            continue
        ranks = [file.rank for file, _, _ in harmed if file.rank is not None]
        names = some_of([name for _, name, _ in harmed], 2)
        which = f"ranks {spans(ranks)}" if len(ranks) == len(harmed) else names
        yield f"{len(harmed):,} processes ({which}) {of_many}"
    lost = [condition.lost_calls for _, condition in files if condition.lost_calls]
    if len(lost) > 1:
        yield f"In all, {counted(sum(lost), 'call')} were lost."


def _reasons(files: Sequence[tuple[TraceFile, Gaps]]) -> Iterator[str]:
    ends: dict[tuple[str, bytes], list[int]] = {}
    for file, gaps in files:
        for reason, since in gaps.host_spans.items():
            own = [since - file.origin] if since and file.origin is not None else []
            ends.setdefault(reason, []).extend(own)
    for (api, detail), times in sorted(ends.items()):
        earliest = " at the earliest" * (len(times) > 1)
        when = f", from {duration(min(times))} into the run{earliest}" if times else ""
        yield f"{printable(detail)} ({api}{when})"
    for old in sorted({old for _, gaps in files for old in gaps.details_of("CUPTI_TOO_OLD")}):
        yield f"{old}, so set XFERTRACE_CUPTI to a newer one"
    if causes := sorted({cause for _, gaps in files for cause in gaps.details_of("WRITE_FAILURE")}):
        yield f"they may be among the records that could not be written ({'; '.join(causes)})"


def _about_timing(counts: Counter[str], reasons: Iterator[str]) -> Iterator[str]:
    if counts["unsampled"]:
        yield (
            f"Device timing was sampled: the times of {copies_counted(counts['unsampled'])} are"
            " estimated from like copies that were timed."
        )
    if counts["untimed"]:
        yield (
            f"No device times for {copies_counted(counts['untimed'])}: "
            f"{'; '.join(reasons) or 'the device had reported none by the end of the trace'}. "
            "Their times include any waiting, and asynchronous ones are estimated from their bytes."
        )
    if counts["checking"] and counts["unsampled"] + counts["untimed"]:
        yield "Without its device time, --check cannot tell whether a copy was still in flight."


def _about_losses(losses: Counter[tuple[str, bytes]], unmatched: int) -> Iterator[str]:
    if unmatched:
        yield f"The device reported {copies_counted(unmatched)} that no recorded call explains."
    for (kind, detail), count in sorted(losses.items()):
        if kind == "DEVICE_RECORDS":
            yield f"CUPTI dropped {counted(count, 'record')}."
        elif kind == "UNHOOKED_FUNCTION":
            yield f"The program looked up {printable(detail)}, which is not recorded."
        elif kind == "UNKNOWN_SIZE":
            yield f"{copies_counted(count)} of an unknown element format count as 0 bytes."
        elif kind == "BATCH_NODES":
            yield f"The copies of {counted(count, 'batch copy node')} in graphs are not recorded."
        elif kind == "TOO_MANY_NAMES":
            yield (
                "The program made more labels and registered NVTX strings than the recorder keeps. "
                "Later new labels are left out, and ranges with later new strings are called ?."
            )
        elif kind == "TOO_MANY_OPEN_RANGES":
            yield "Too many NVTX ranges were open at once, and the oldest were forgotten."


def _about_unseen_traffic(counts: Counter[str]) -> Iterator[str]:
    commands = "map, unmap or migrate command"
    if counts["inferred"]:
        yield (
            f"For {counted(counts['inferred'], commands)} the time is measured, but the bytes are "
            "inferred from the request: OpenCL does not say what moved."
        )
    if counts["idle"]:
        yield (
            f"Not counted: {counted(counts['idle'], commands)} inferred to have moved nothing, by "
            "the flags, the speed, or a device that shares the host's memory."
        )
    if counts["deferred"]:
        yield (
            f"For {counted(counts['deferred'], 'CL_MEM_COPY_HOST_PTR object')} the time is that of "
            "creation. The driver may put off the upload until first use, which is not measured."
        )
    if counts["borrowed"]:
        yield (
            f"The driver moves {counted(counts['borrowed'], 'CL_MEM_USE_HOST_PTR object')} by "
            "itself when kernels need them, which is not measured."
        )
    if counts["host_backed"]:
        yield (
            f"DtoD includes {copies_counted(counts['host_backed'])} of buffers that were made in"
            " host memory. OpenCL does not say whether they crossed the link."
        )
    if counts["exposed"]:
        yield (
            f"Kernels can reach {counted(counts['exposed'], 'block')} of host memory directly. "
            "That zero-copy traffic is not measured."
        )
    nouns = {"managed": "managed allocation", "managed_variables": "__managed__ variable"}
    if managed := [counted(counts[key], noun) for key, noun in nouns.items() if counts[key]]:
        yield (
            f"The driver moves {' and '.join(managed)} by page faults and prefetches, which are "
            "not measured."
        )


def about_gaps(files: Sequence[tuple[TraceFile, Gaps]]) -> Iterator[str]:
    counts: Counter[str] = Counter()
    losses: Counter[tuple[str, bytes]] = Counter()
    for _, gaps in files:
        counts.update(gaps.counts)
        losses.update(gaps.losses)
    yield from _about_timing(counts, _reasons(files))
    yield from _about_losses(losses, counts["unmatched"])
    yield from _about_unseen_traffic(counts)


def about_stale(arrays: Sequence[Array], stale: Mapping[Module, str]) -> Iterator[str]:
    yield from sorted({doubt for array in arrays for doubt in array.doubts})
    shown = {array.path[0].module for array in arrays if array.path}
    for module, problem in stale.items():
        if is_users_module(module) or module in shown:
            yield f"{printable(module.path)} {problem}, so places in it are shown as addresses."


def about_python(gaps: Sequence[Gaps]) -> list[str]:
    reasons = {detail for own in gaps for kind, detail in own.losses if kind == "PYTHON_FRAMES"}
    return [f"No Python names or lines: {printable(reason)}." for reason in sorted(reasons)]


def about_places(
    arrays: Sequence[Array], stale: Collection[Module], lacks_python: bool = False
) -> Iterator[str]:
    """Where Python's frames are lacking, a stack without the user's code has that reason."""
    sites = [array.path[0] for array in arrays if array.path]
    if not lacks_python and (strangers := sum(not is_users(site) for site in sites)):
        yield (
            f"For {counted(strangers, 'row')} the stack has none of your code, as on a framework's "
            "worker thread, so the library's own function is shown."
        )
    modules = {site.module for site in sites if is_users(site) and not site.file}
    if names := sorted(module.name for module in modules if module and module not in stale):
        yield f"Build {', '.join(names)} with -g to see names, files and lines."
