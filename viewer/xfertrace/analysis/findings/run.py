"""What each kind of finding is given to work with."""

import dataclasses
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from xfertrace.analysis.activity import Activity
from xfertrace.analysis.findings.dialects import dialect_of
from xfertrace.analysis.replay import Replay
from xfertrace.model.findings import ArrayNames, Blocker, Dialect, total
from xfertrace.naming.arrays import Array
from xfertrace.naming.directives import RUNTIMES_NAMES, is_all_openmp
from xfertrace.naming.frame import Frame, kernel_name
from xfertrace.naming.places import is_called_by_library, is_users
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Process, Row

_LEAST_SAVING_NS = 1_000_000
# Active time can be mostly imports and compiling, beside which even a slow loop looks small.
_LEAST_SHARE = 0.002
# About what a caller spends on one copy outside the driver, in compiled code and in a framework.
_COMPILED_CALL_NS, _PYTHON_CALL_NS = 2_000, 20_000


@dataclass
class Run:
    """The run of one traced process, which may be one rank of a job."""

    process: Process
    stacks: Stacks
    # Keyed by `array_id`, which is unique across processes.
    arrays: Mapping[int, Array]
    activity: Activity
    replay: Replay

    @property
    def has_large_copies(self) -> bool:
        """A finding about large copies checks this first, because planning its queries would be
        much of a small trace's time."""
        return self.process.has("FROM copies WHERE bytes >= large_copy()")

    def rows(self, query: str) -> list[Row]:
        """The query's result must have the column `process`, as `Process.rows` explains."""
        return self.process.rows(query)

    def matters(self, time: float, share: float = _LEAST_SHARE) -> bool:
        """Whether this much time is worth reporting, and is that share of the active time."""
        return time >= max(_LEAST_SAVING_NS, share * self.activity.active_ns)

    def is_users(self, array_id: int) -> bool:
        """False for what a runtime or a GPU library copies for itself, which no user can change."""
        array = self.arrays[array_id]
        if array.host in RUNTIMES_NAMES:
            return False
        if array.host:
            return True
        frames = self.stacks.frames(array.groups[0].key.stack)
        return not frames or (any(map(is_users, frames)) and not is_called_by_library(frames))

    def worthwhile(self, rows: Iterable[Row], column: str = "stake") -> list[Row]:
        """The rows of the user's arrays, with the most time in `column` first, and without those
        under 2% of that. The result is empty if their total is not worth reporting."""
        kept = [row for row in rows if (row[column] or 0) > 0]
        kept = [row for row in kept if not row.get("array_id") or self.is_users(row["array_id"])]
        kept.sort(key=lambda row: (-round(row[column]), row.get("array_id") or 0))
        kept = [row for row in kept if row[column] >= kept[0][column] / 50]
        return kept if self.matters(total(kept, column)) else []

    def groups(self, row: Row) -> tuple[int, ...]:
        """The merged groups in the row's column `groups`, or else all those of its array."""
        return tuple(row.get("groups") or (g.id for g in self.arrays[row["array_id"]].groups))

    def site(self, row: Row) -> Frame | None:
        """The call site with most of the time of the row's groups."""
        array, chosen = self.arrays[row["array_id"]], set(self.groups(row))
        groups = [group for group in array.groups if group.id in chosen]
        return next(iter(dataclasses.replace(array, groups=groups).sites), None)

    def made_by(self, row: Row) -> str:
        """The expression that Python assigns to the row's array on the line before its copy."""
        site, name = self.site(row), self.arrays[row["array_id"]].name
        above = self.stacks.line_above(site) if site and site.position else None
        target, _, value = (above or "").partition(" = ")
        return value if target == name else ""

    @property
    def call_ns(self) -> int:
        """The caller's own time that goes when a copy does."""
        return _PYTHON_CALL_NS if self.stacks.definitions.python_code else _COMPILED_CALL_NS

    def is_loaded_once(self, array_id: int) -> bool:
        """Whether the array has parts that are each copied once, as a model's weights are."""
        groups = self.arrays[array_id].groups
        parts = {group.part for group in groups if group.part}
        return len(parts) > 1 and sum(group.totals.copies for group in groups) < 2 * len(parts)

    def names(self, rows: Iterable[Row]) -> ArrayNames:
        """The names of the arrays in the rows' column `array_id`."""
        rows = [row for row in rows if row["array_id"]]
        names = dict.fromkeys(self.arrays[row["array_id"]].name for row in rows)
        site = self.site(rows[0]) if rows and self.arrays[rows[0]["array_id"]].host else None
        return ArrayNames(tuple(names), site.where if site else None)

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
        dialect = dialect_of(self.stacks.frames(stack), {"id": device} in opencl)
        # After a tail call within libgomp, the stack does not show which function was called.
        directives = self.stacks.definitions.directives.values()
        is_openmp = dialect is Dialect.OPENACC and is_all_openmp(directives)
        return Dialect.OPENMP if is_openmp else dialect

    def dialect_of_copies(self, array_id: int) -> Dialect:
        group = max(self.arrays[array_id].groups, key=lambda group: group.totals.time_ns)
        # The stack of a directive's copy starts at the directive, so it shows no runtime.
        if directive := self.stacks.definitions.directives.get(group.key.directive):
            return Dialect.OPENMP if directive["is_openmp"] else Dialect.OPENACC
        return self.dialect(group.key.stack, group.device_id)
