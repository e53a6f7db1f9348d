"""A trace as Arrow tables, for scripts and notebooks. docs/tables.md defines the columns."""

import io
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from xfertrace.errors import XfertraceError
from xfertrace.model.report import Report
from xfertrace.output.diff import model
from xfertrace.output.diff.build import build_diff
from xfertrace.output.diff.gate import limit_from
from xfertrace.output.diff.sides import choose_sides
from xfertrace.output.diff.terminal import print_diff
from xfertrace.output.export.summary import as_html, headline
from xfertrace.output.export.tables import Table, Tables
from xfertrace.output.report.build import analyse, build_report
from xfertrace.trace.filter_options import FilterOptions, apply_filter
from xfertrace.trace.jobs import select

_Path = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """One job, in memory. `report` has the keys of `xfertrace report --json` as attributes."""

    copies: pa.Table
    arrays: pa.Table
    kernels: pa.Table
    findings: pa.Table
    report: Report
    steps: pa.Table = field(default_factory=lambda: pa.table({}))

    def __repr__(self) -> str:
        return f"<xfertrace.Trace of {headline(self.report)}>"

    def _repr_html_(self) -> str:
        return as_html(self.report)


class Diff(model.Diff):
    """The comparison of two runs. It has the keys of `xfertrace diff --json` as attributes, and
    prints as the command does."""

    def __repr__(self) -> str:
        out = io.StringIO()
        print_diff(self, out)
        return out.getvalue()


def _texts(paths: _Path | Iterable[_Path]) -> list[str]:
    each = [paths] if isinstance(paths, str | os.PathLike) else paths
    return [os.fspath(path) for path in each]


def _paths(path: _Path | Iterable[_Path]) -> list[Path]:
    if not (paths := list(map(Path, _texts(path)))):
        raise XfertraceError("no trace was given")
    return paths


def _moved(source_map: Mapping[_Path, _Path] | None) -> dict[str, str]:
    return {os.fspath(old): os.fspath(new) for old, new in (source_map or {}).items()}


def _each(name: str, given: Any) -> list[Any]:
    if given is None:
        return []
    items = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not items:
        raise XfertraceError(f"`{name}` is empty, which would leave nothing")
    return items


def open(
    path: _Path | Iterable[_Path],
    *,
    job: str | None = None,
    source_map: Mapping[_Path, _Path] | None = None,
    rank: int | Iterable[int] | None = None,
    device: int | str | Iterable[int | str] | None = None,
    start: float | None = None,
    end: float | None = None,
    mine: _Path | Iterable[_Path] = (),
    library: _Path | Iterable[_Path] = (),
    nvtx_range: str | None = None,
) -> Trace:
    """Read a trace file, several, or a directory's newest job.

    `job` is a job's id or "all". `source_map` gives, for a directory of sources, where they are
    now. `rank`, `device` (a number, or the start of a UUID), `start` and `end` (in seconds from the
    job's start) and `nvtx_range` (a name) narrow it. `mine` and `library` say whose code a
    directory, a file or a package is. Raises XfertraceError if there is nothing to read.
    """
    ranks = [range(number, number + 1) for number in _each("rank", rank)]
    options = FilterOptions(ranks, list(map(str, _each("device", device))), start, end, nvtx_range)
    selection = apply_filter(select(_paths(path), job), options)
    selection = selection.with_ownership(_texts(mine), _texts(library))
    with analyse(selection, _moved(source_map)) as analysis:
        tables = Tables(analysis)
        read = {table.value: tables.read(table).read_all() for table in Table}
        return Trace(**read, report=analysis.report)


def diff(
    before: Trace | _Path | Iterable[_Path],
    after: Trace | _Path | Iterable[_Path],
    *,
    source_map: Mapping[_Path, _Path] | None = None,
    fail_over: float | None = None,
    fail_on: str | Iterable[str] | None = None,
    per: str | None = None,
    allow_incomplete: bool = False,
    by_step: bool = False,
) -> Diff:
    """Compare two runs. To choose a job, or to narrow one, pass what `open` returns.

    The keywords are the command's flags. With `fail_over`, the verdict is in `gate.result`.
    """
    limit = limit_from(fail_over, fail_on, per, allow_incomplete)
    moved = _moved(source_map)
    if isinstance(before, Trace) or isinstance(after, Trace):
        earlier, later = (
            side.report if isinstance(side, Trace) else build_report(select(_paths(side)), moved)
            for side in (before, after)
        )
    else:
        sides = choose_sides(select, _paths(before), _paths(after), None, None)
        earlier, later = (build_report(side, moved) for side in sides)
    return Diff(**vars(build_diff(earlier, later, limit, by_step)))
