"""What the report's numbers leave out, and why. output/report/warnings.py has the sentences."""

import enum
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.dialects import POOLING, dialect_of
from xfertrace.naming.arrays import Array, notable
from xfertrace.naming.binary import Module
from xfertrace.naming.places import is_users, is_users_module
from xfertrace.naming.stacks import Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Process
from xfertrace.trace.decoding import Condition
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.ownership import Claim

_HOST_SPANS = """
    SELECT process, api, detail, CASE WHEN min(time) > min(timed) THEN min(time) END AS since
    FROM (
        SELECT *, min(time) FILTER (mode <> 'HOST') OVER (PARTITION BY process, api) AS timed
        FROM raw.timing_spans
    )
    WHERE mode = 'HOST' GROUP BY process, api, detail
"""

_LOSSES = "SELECT process, kind, detail, sum(count) AS count FROM raw.losses GROUP BY ALL"

_EXPOSED = """
    SELECT process, stack, count(DISTINCT address) AS blocks FROM calls
    WHERE kind = 'EXPOSE' AND result = 0 GROUP BY ALL
"""

# A count is null or 0 if there is nothing to warn of.
_COUNTS = """
    WITH inferred AS (SELECT process, sum(inferred_copies) inferred FROM group_totals GROUP BY ALL),
    host_backed AS (
        SELECT k.process, count(DISTINCT k.id) AS host_backed
        FROM (
            SELECT process, id, unnest([source_memory, target_memory]) AS memory
            FROM copies WHERE direction = 'DtoD'
        ) k
        JOIN raw.memory m ON m.process = k.process AND m.id = k.memory
        JOIN all_calls c ON c.process = m.process AND c.id = m.call
        WHERE m.host_address <> 0 OR c.kind = 'PIN' GROUP BY ALL
    ),
    blocks_made AS (
        SELECT m.process, count(*) FILTER (m.kind = 'MANAGED') AS managed,
            count(DISTINCT m.address) FILTER (is_managed) AS managed_variables,
            count(*) FILTER (d.shares_host_memory IS NOT TRUE AND m.host_address <> 0) AS borrowed,
            count(k.id) FILTER (d.shares_host_memory IS NOT TRUE) AS deferred
        FROM raw.memory m
        LEFT JOIN raw.devices d ON d.process = m.process AND d.id = m.device
        LEFT JOIN (
            SELECT process, id, call FROM copies SEMI JOIN raw.memory USING (process, call)
        ) k ON k.process = m.process AND k.call = m.call
        GROUP BY ALL
    )
    FROM (
        SELECT process, untimed, unsampled, unmatched, idle_commands AS idle,
            process IN (SELECT process FROM raw.processes WHERE checks) AS checking
        FROM process_stats
    )
    LEFT JOIN inferred USING (process)
    LEFT JOIN host_backed USING (process) LEFT JOIN blocks_made USING (process)
"""


@dataclass(frozen=True)
class Gaps:
    """What the numbers of a file, or of a job, leave out."""

    # By the columns of `_COUNTS`, and `exposed`.
    counts: Counter[str]
    # What the recorder says that it lost, by kind and detail.
    losses: Counter[tuple[str, bytes]]
    # By API and reason for having no device times: when they ended, in each process that had some.
    # A file's times are on its own clock, and a job's are from the job's start.
    host_spans: dict[tuple[str, bytes], list[int]]

    @property
    def lost_device_records(self) -> int:
        return sum(count for (kind, _), count in self.losses.items() if kind == "DEVICE_RECORDS")

    def details_of(self, wanted: str) -> list[str]:
        """The details of the losses of one kind."""
        return sorted(printable(detail) for kind, detail in self.losses if kind == wanted)

    @property
    def skipped_searches(self) -> bool:
        return any(kind == "SKIPPED_SEARCH" for kind, _ in self.losses)


def _exposed_blocks(process: Process, stacks: Stacks) -> int:
    """A framework asks for the device's pointer to all of its pinned pool, whether or not a kernel
    will use that."""
    rows = process.rows(_EXPOSED)
    own = (row for row in rows if dialect_of(stacks.frames(row["stack"]), False) not in POOLING)
    return sum(row["blocks"] for row in own)


def gaps_of(process: Process, stacks: Stacks) -> Gaps:
    spans = process.rows(_HOST_SPANS)
    counts = process.row(_COUNTS) | {"exposed": _exposed_blocks(process, stacks)}
    return Gaps(
        Counter({name: int(count or 0) for name, count in counts.items()}),
        Counter({(row["kind"], row["detail"]): row["count"] for row in process.rows(_LOSSES)}),
        {(row["api"], row["detail"]): [row["since"]] if row["since"] else [] for row in spans},
    )


def merge_gaps(files: Iterable[tuple[TraceFile, Gaps]]) -> Gaps:
    job = Gaps(Counter(), Counter(), {})
    for file, gaps in files:
        job.counts.update(gaps.counts)
        job.losses.update(gaps.losses)
        for reason, ends in gaps.host_spans.items():
            own = [] if file.origin is None else [end - file.origin for end in ends]
            job.host_spans.setdefault(reason, []).extend(own)
    return job


class Defect(enum.Enum):
    """A way in which a file is incomplete."""

    NO_EXIT = enum.auto()
    CUT_SHORT = enum.auto()
    DAMAGED_PARTS = enum.auto()
    OUT_OF_MEMORY = enum.auto()
    UNWRITTEN_CALLS = enum.auto()


# For each defect and its known causes: the files that have it, each with its count.
Defects = dict[tuple[Defect, tuple[str, ...]], list[tuple[TraceFile, int]]]


def find_defects(files: Iterable[tuple[TraceFile, Condition, Gaps]]) -> Defects:
    found = defaultdict(list)
    for file, condition, gaps in files:
        is_out_of_memory = ("OUT_OF_MEMORY", b"") in gaps.losses
        counts = {
            Defect.NO_EXIT: not condition.has_ended,
            Defect.CUT_SHORT: condition.is_cut,
            Defect.DAMAGED_PARTS: condition.damaged_parts,
            Defect.OUT_OF_MEMORY: is_out_of_memory,
            # The call in which the recorder ran out of memory is among the lost ones.
            Defect.UNWRITTEN_CALLS: condition.lost_calls - is_out_of_memory,
        }
        for defect, count in counts.items():
            if count > 0:
                causes = (
                    gaps.details_of("WRITE_FAILURE") if defect is Defect.UNWRITTEN_CALLS else ()
                )
                found[defect, tuple(causes)].append((file, int(count)))
    return found


@dataclass(frozen=True)
class StaleBinary:
    """A binary that has changed or gone since the run."""

    path: bytes
    problem: str


def naming_problems(
    arrays: Sequence[Array], stale: Mapping[Module, str]
) -> Iterator[str | StaleBinary]:
    """The naming layer's own warnings, and the stale binaries that the user would miss."""
    yield from sorted({warning for array in arrays for warning in array.warnings})
    shown = {array.path[0].module for array in arrays if array.path}
    for module, problem in stale.items():
        if is_users_module(module) or module in shown:
            yield StaleBinary(module.path, problem)


@dataclass(frozen=True)
class Warnings:
    """All that a job's report warns of."""

    defects: Defects
    # The count for each process that lost any.
    lost_calls: list[int]
    gaps: Gaps
    naming: list[str | StaleBinary]
    rows_without_user_code: int
    binaries_without_lines: list[str]
    # The uses of --mine and --library that cover no code of any process.
    idle_claims: list[Claim]


def rows_without_user_code(arrays: Sequence[Array], gaps: Gaps) -> int:
    """None are counted if Python's frames could not be read, as that warning explains them."""
    if gaps.details_of("PYTHON_FRAMES"):
        return 0
    return sum(not is_users(array.path[0]) for array in notable(arrays) if array.path)


def binaries_without_lines(arrays: Sequence[Array], stale: Collection[Module]) -> list[str]:
    sites = [array.path[0] for array in arrays if array.path]
    modules = {site.module for site in sites if is_users(site) and not site.file}
    return sorted(module.name for module in modules if module and module not in stale)
