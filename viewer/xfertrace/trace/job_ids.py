"""Joins the nodes of one launch into one job.

Under some launchers each node makes up its own job id. The nodes still share the launch's address
(`TraceFile.launch`), so those with the same address, different ranks and overlapping times are
joined.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from xfertrace.trace.jobs import TraceFile

# The gap that is allowed between nodes, whose clocks may differ or which may be slow to start.
_SLACK_NS = 30 * 10**9


@dataclass
class _Launch:
    # Maps each node's job id to the lowest rank on that node.
    jobs: dict[str, int]
    ranks: set[int]
    start: int
    end: int

    @classmethod
    def of(cls, files: list[TraceFile]) -> _Launch:
        ranks = {file.rank or 0 for file in files}
        start, end = min(f.wall_time for f in files), max(f.wall_end for f in files)
        return cls({files[0].job: min(ranks)}, ranks, start, end)


def _joined(nodes: Iterable[_Launch]) -> Iterator[_Launch]:
    """Merges nodes with one address into launches. A later launch may reuse the address, so a node
    begins a new launch if it repeats a rank, or starts well after the others have ended."""
    current, *others = sorted(nodes, key=lambda node: node.start)
    for node in others:
        if current.ranks & node.ranks or node.start > current.end + _SLACK_NS:
            yield current
            current = node
        else:
            current.jobs |= node.jobs
            current.ranks |= node.ranks
            current.end = max(current.end, node.end)
    yield current


def _nodes_by_address(files: Iterable[TraceFile]) -> Iterator[list[_Launch]]:
    by_address: dict[object, dict[str, list[TraceFile]]] = defaultdict(lambda: defaultdict(list))
    for file in files:
        if file.launch and file.rank is not None:
            by_address[file.launch, file.rank_count][file.job].append(file)
    return ([_Launch.of(own) for own in nodes.values()] for nodes in by_address.values())


def common_ids(files: Iterable[TraceFile]) -> dict[str, str]:
    """Maps each node's job id to the id for the whole launch, which is that of its lowest rank."""
    ids: dict[str, str] = {}
    for nodes in _nodes_by_address(files):
        for launch in _joined(nodes):
            if len(launch.jobs) > 1:
                first = min(launch.jobs, key=launch.jobs.__getitem__)
                ids |= dict.fromkeys(launch.jobs, ids.get(first, first))
    return ids


def _with_duplicate_ranks(nodes: Iterable[_Launch]) -> Iterator[_Launch]:
    """The nodes that ran a rank while another node ran the same rank."""
    last_to_end: dict[int, _Launch] = {}
    for node in sorted(nodes, key=lambda node: node.start):
        for rank in node.ranks:
            other = last_to_end.setdefault(rank, node)
            if other is not node and node.start < other.end:
                yield from (node, other)
            if node.end > other.end:
                last_to_end[rank] = node


def guessed_jobs(files: Iterable[TraceFile]) -> set[str]:
    """Returns the job ids of nodes that may have been joined wrongly, because two launches used the
    same address at the same time."""
    guessed: set[str] = set()
    for nodes in _nodes_by_address(files):
        duplicated = {job for node in _with_duplicate_ranks(nodes) for job in node.jobs}
        for launch in _joined(nodes):
            if len(launch.jobs) > 1:
                guessed |= duplicated & launch.jobs.keys()
    return guessed
