"""What each kind of finding is given, and how it words its result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from xfertrace.analysis.findings.dialects import Dialect, Fixes, choose, dialect_of
from xfertrace.analysis.rows import sites_of
from xfertrace.model.report import Finding
from xfertrace.naming.arrays import Array
from xfertrace.naming.frame import Frame, kernel_name
from xfertrace.naming.stacks import Stacks
from xfertrace.trace.database import Database, Row

_LEAST_SAVING_NS = 1_000_000
_LEAST_SHARE = 0.02
_MOST_NAMED = 3


def least_saving(working_ns: float) -> float:
    return max(_LEAST_SAVING_NS, _LEAST_SHARE * working_ns)


def total(rows: Iterable[Row], column: str) -> int:
    return round(sum(row[column] or 0 for row in rows))


def listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} more"]
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


@dataclass
class Run:
    database: Database
    stacks: Stacks
    # By the id of their rows.
    arrays: Mapping[int, Array]
    # From the first call to the last, without start-up and the recorder's stalls.
    working_ns: int
    # Answers that are no advice, such as that pinning would not pay.
    remarks: list[str] = field(default_factory=list)

    def rows(self, query: str) -> list[Row]:
        return self.database.rows(query)

    def matters(self, time: float) -> bool:
        return time >= least_saving(self.working_ns)

    def worthwhile(self, rows: Iterable[Row], column: str = "saving") -> list[Row]:
        """The rows that add to it, largest first, or none if together they do not matter."""
        kept = [row for row in rows if (row[column] or 0) > 0]
        kept.sort(key=lambda row: (-round(row[column]), row.get("array_id") or 0))
        kept = [row for row in kept if row[column] >= kept[0][column] / 50]
        return kept if self.matters(total(kept, column)) else []

    def name(self, array_id: int) -> str:
        array = self.arrays[array_id]
        site = next((site for site, _ in array.sites.most_common(1)), None)
        return f"{array.name} ({site.where})" if array.host and site else array.name

    def names(self, rows: Iterable[Row]) -> str:
        """The first has its place."""
        ids = [row["array_id"] for row in rows]
        by_name = {self.arrays[array_id].name: array_id for array_id in reversed(ids)}
        first, *others = dict.fromkeys(self.arrays[array_id].name for array_id in ids)
        return listed([self.name(by_name[first]), *others])

    def blocker(self, row: Row) -> str:
        """For a row of `with_blockers`."""
        if row["blocker_kind"] == "KERNEL":
            return f"the kernel {kernel_name(row['blocker_kernel'])}"
        if row["blocker_array"]:
            return f"the copy of {self.name(row['blocker_array'])}"
        return "a fill" if row["blocker_kind"] == "FILL" else "earlier work"

    def dialect(self, origin: Row) -> Dialect:
        # The stack of a directive's copy starts at the directive, and shows no runtime.
        if origin.get("directive"):
            return Dialect.OPENACC
        query = "FROM raw.devices WHERE process = $process AND id = $device AND api = 'OpenCL'"
        is_opencl = self.database.rows(query, process=origin["process"], device=origin["device"])
        return dialect_of(self.stacks.frames((origin["process"], origin["stack"])), bool(is_opencl))

    def finding(
        self,
        kind: str,
        rows: Sequence[Row],
        problem: str,
        fixes: Fixes,
        *,
        is_bound: bool = False,
        origin: Row | None = None,
        places: Sequence[Frame] = (),
        **evidence: object,
    ) -> Finding:
        """Each row has an `array_id` and a `saving`. `origin` has the `process`, `stack` and
        `device` of the call that the fix is for, if that is not the first array's."""
        ids = list(dict.fromkeys(row["array_id"] for row in rows if row["array_id"]))
        origin = origin or max(self.arrays[ids[0]].groups, key=lambda group: group["time_ns"])
        fix = choose(fixes, self.dialect(origin))
        sites = places or [site for i in ids for site, _ in self.arrays[i].sites.most_common(1)]
        return Finding(
            kind=kind,
            array_ids=ids,
            saving_ns=min(total(rows, "saving"), self.working_ns),
            saving_basis="at_most" if is_bound else "estimated",
            message=f"{problem} {fix}",
            problem=problem,
            fix=fix,
            sites=sites_of(list(dict.fromkeys(sites))),
            evidence=evidence,
        )
