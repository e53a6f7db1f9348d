"""What each kind of finding is given to work with, and how it makes its result."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from xfertrace.analysis.findings.dialects import dialect_of
from xfertrace.analysis.rows import sites_of
from xfertrace.model.findings import ArrayNames, Blocker, Dialect, FiguresT, Finding, total
from xfertrace.naming.arrays import Array
from xfertrace.naming.frame import Frame, kernel_name
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Process, Row

_LEAST_SAVING_NS = 1_000_000
_LEAST_SHARE = 0.02


def least_saving(working_ns: float) -> float:
    return max(_LEAST_SAVING_NS, _LEAST_SHARE * working_ns)


def _array_ids(rows: Iterable[Row]) -> list[int]:
    return list(dict.fromkeys(row["array_id"] for row in rows if row["array_id"]))


@dataclass
class Run:
    """The run of one traced process, which may be one rank of a job."""

    process: Process
    stacks: Stacks
    # Keyed by `array_id`, which is unique across processes.
    arrays: Mapping[int, Array]
    # From the first call to the last, without start-up and the recorder's stalls.
    working_ns: int

    @property
    def has_large_copies(self) -> bool:
        """A finding about large copies checks this first, because planning its queries would be
        much of a small trace's time."""
        return self.process.has("FROM copies WHERE bytes >= large_copy()")

    def rows(self, query: str) -> list[Row]:
        """The query's result must have the column `process`, as `Process.rows` explains."""
        return self.process.rows(query)

    def matters(self, time: float) -> bool:
        """Whether this much time is worth reporting, in a run of this length."""
        return time >= least_saving(self.working_ns)

    def worthwhile(self, rows: Iterable[Row], column: str = "saving") -> list[Row]:
        """The rows sorted by `column`, largest first, without those under 2% of the largest. The
        result is empty if their total is not worth reporting."""
        kept = [row for row in rows if (row[column] or 0) > 0]
        kept.sort(key=lambda row: (-round(row[column]), row.get("array_id") or 0))
        kept = [row for row in kept if row[column] >= kept[0][column] / 50]
        return kept if self.matters(total(kept, column)) else []

    def names(self, rows: Iterable[Row]) -> ArrayNames:
        """The names of the arrays in the rows' column `array_id`."""
        arrays = [self.arrays[array_id] for array_id in _array_ids(rows)]
        site = next(iter(arrays[0].sites), None) if arrays and arrays[0].host else None
        return ArrayNames(
            tuple(dict.fromkeys(a.name for a in arrays)), site.where if site else None
        )

    def blockers(self, rows: Iterable[Row]) -> list[Blocker]:
        """Each blocker once, for rows of the SQL macro `with_blockers`."""
        columns = ((r["blocker_kind"], r["blocker_kernel"], r["blocker_array"]) for r in rows)
        return list(dict.fromkeys(self._blocker(*own) for own in dict.fromkeys(columns)))

    def _blocker(self, kind: str | None, kernel: bytes | None, array_id: int | None) -> Blocker:
        if kind == "KERNEL":
            return Blocker(kernel=kernel_name(kernel))
        if array_id:
            return Blocker(copy=self.names([{"array_id": array_id}]))
        return Blocker(is_fill=kind == "FILL")

    def dialect(self, stack: int, device: int) -> Dialect:
        opencl = self.rows("SELECT process, id FROM raw.devices WHERE api = 'OpenCL'")
        return dialect_of(self.stacks.frames(stack), {"id": device} in opencl)

    def _dialect_of_copies(self, array: Array) -> Dialect:
        group = max(array.groups, key=lambda group: group.totals.time_ns)
        # The stack of a directive's copy starts at the directive, so it shows no OpenACC runtime.
        if group.key.directive:
            return Dialect.OPENACC
        return self.dialect(group.key.stack, group.device_id)

    def finding(
        self,
        rows: Sequence[Row],
        figures: FiguresT,
        fix: Hashable,
        *,
        is_upper_bound: bool = False,
        dialect: Dialect | None = None,
        places: Sequence[Frame] = (),
    ) -> Finding[FiguresT]:
        """Each row has an `array_id` and a `saving`. Give `dialect` and `places` if the fix is for
        other calls than the copies of those arrays."""
        ids = _array_ids(rows)
        sites = places or [site for i in ids for site in self.arrays[i].sites[:1]]
        return Finding(
            figures=figures,
            fix=fix,
            dialect=dialect or self._dialect_of_copies(self.arrays[ids[0]]),
            arrays=self.names(rows),
            # A summary numbers its own arrays from 1, whichever files it was read with.
            array_ids=[array_id - next(iter(self.arrays)) + 1 for array_id in ids],
            sites=sites_of(list(dict.fromkeys(sites))),
            saving_ns=min(total(rows, "saving"), self.working_ns),
            is_upper_bound=is_upper_bound,
        )
