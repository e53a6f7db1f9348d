"""One frame, as lines that fit the terminal."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from xfertrace.analysis.rows import totals_of
from xfertrace.model.report import ArrayRow, Total
from xfertrace.model.top import Status
from xfertrace.output import cells, units
from xfertrace.text import counted, some_of

_GAP = 2
# The columns that a narrow screen does without, in this order. Each goes if the arrays' labels
# would otherwise be cut to less than this width.
_DISPENSABLE = {"GB/s": 56, "": 56, "memory": 20, "copies/s": 16, "bytes/s": 12, "way": 8}
# Sites line up after names of up to this width.
_ALIGNED_NAME_WIDTH = 20
# The start of `in package.module.function`, with the last module as its group.
_MODULES = re.compile(r"^in (?:\w+\.)*(\w+\.)")


@dataclass(frozen=True)
class _Column:
    header: str
    cells: list[Text]
    is_number: bool = False

    @property
    def width(self) -> int:
        return max(len(self.header), *(cell.cell_len for cell in self.cells))


def _states(status: Status) -> str:
    counts = {
        "running": status.recording,
        "armed": status.waiting,
        "exited": status.exited,
        "killed": status.killed,
    }
    present = {state: count for state, count in counts.items() if count}
    if len(present) == 1:
        return next(iter(present))
    return ", ".join(f"{count:,} {state}" for state, count in present.items())


def _title(status: Status, width: int) -> Text:
    facts = [_states(status)]
    if status.ranks > 1:
        facts.insert(0, counted(status.ranks, "rank"))
    elif status.processes > 1:
        facts.insert(0, counted(status.processes, "process", "processes"))
    if status.arrays:
        seconds = status.recorded_ns / 1e9
        span = f"{seconds:.0f} s" if seconds > 3 else units.duration(status.recorded_ns)
        facts.append(f"last {span}")
    if status.narrowed_to:
        facts.append(f"only {status.narrowed_to}")
    rest = "  " + ", ".join(facts)
    command = Text(status.command or "unknown command", "bold")
    command.truncate(max(width - len(rest), 12), overflow="ellipsis")
    return Text.assemble(command, rest)


def _per_second(amount: int, status: Status) -> float:
    return amount * 1e9 / max(status.recorded_ns, 1)


def _count_rate(copies: int, status: Status) -> str:
    rate = _per_second(copies, status)
    return f"{rate:,.0f}" if rate >= 99.95 else units.three_figures(rate)


def _byte_rate(count: int, status: Status) -> str:
    return units.size(round(_per_second(count, status))) + "/s"


def _share(row: ArrayRow | Total, status: Status) -> str:
    return cells.MARKS[row.time_basis] + units.percent(row.time_ns, status.all_recorded_ns)


def _totals(status: Status) -> Iterator[Text]:
    for direction, total in totals_of(status.arrays).items():
        yield Text.assemble(
            (direction, "bold"),
            f" {_share(total, status):>6} of time {_byte_rate(total.bytes, status):>10}",
            f" {_count_rate(total.copies, status):>8} copies/s",
        )


def _label(row: ArrayRow, name_width: int, most: int = sys.maxsize) -> Text:
    """The name, the site, and what tells it from its namesakes. To fit, it loses first the modules
    of a library's function, then the site, and then up to half of the name."""
    name = Text(row.name, "" if row.named_by == "site" else "bold")
    place, distinction = cells.place_of(row), row.distinction
    shorter, short = (_MODULES.sub(kept, distinction or "") for kept in (r"in \1", "in "))
    aligned = place and " " * (name_width - name.cell_len) + place
    for details in ((aligned, distinction), (aligned, shorter), (place, short), (short,)):
        rest = Text("".join(f"  {detail}" for detail in details if detail), "dim")
        if name.cell_len + rest.cell_len <= most:
            break
    else:
        name.truncate(max(most - rest.cell_len, (most + 1) // 2), overflow="ellipsis")
    return Text.assemble(name, rest)


def _columns(rows: Sequence[ArrayRow], status: Status, is_plain: bool) -> list[_Column]:
    def column(header: str, cell: Callable[[ArrayRow], str | Text], is_number: bool) -> _Column:
        return _Column(header, [Text.assemble(cell(row)) for row in rows], is_number)

    def moved(row: ArrayRow) -> str:
        return ("~" if row.inferred_copies else "") + _byte_rate(row.bytes, status)

    def bar(row: ArrayRow) -> Text:
        drawn = cells.bar(row.time_ns / all_time, is_plain)
        drawn.align("left", cells.BAR_WIDTH)
        return drawn

    all_time = sum(row.time_ns for row in status.arrays) or 1
    return [
        column("way", lambda row: row.direction, False),
        column("of time", lambda row: _share(row, status), True),
        column("", bar, False),
        column("bytes/s", moved, True),
        column("copies/s", lambda row: _count_rate(row.copies, status), True),
        column("GB/s", lambda row: units.rate(row.bytes, row.time_ns), True),
        column("memory", cells.memory_of, False),
    ]


def _table(rows: Sequence[ArrayRow], status: Status, width: int, is_plain: bool) -> Iterator[Text]:
    others = _columns(rows, status, is_plain)
    with_sites = (cell_len(row.name) for row in rows if cells.place_of(row))
    name_width = min(max(with_sites, default=0), _ALIGNED_NAME_WIDTH)
    wanted = max(_label(row, name_width).cell_len for row in rows)

    def room() -> int:
        return max(width - sum(column.width + _GAP for column in others), 1)

    for header, least in _DISPENSABLE.items():
        if room() < min(wanted, least):
            others = [column for column in others if column.header != header]
    labels = _Column("array", [_label(row, name_width, room()) for row in rows])
    columns = [labels, *others]
    widths = [min(labels.width, room()), *(column.width for column in others)]
    headers = [Text(column.header, "bold") for column in columns]
    for line in (headers, *zip(*(column.cells for column in columns), strict=True)):
        for cell, column, own in zip(line, columns, widths, strict=True):
            cell.truncate(own, overflow="ellipsis")
            cell.align("right" if column.is_number else "left", own)
        yield Text(" " * _GAP).join(line)


def _advice(status: Status, trace: str) -> Iterator[str]:
    if not status.processes and status.narrowed_to and status.other_jobs:
        yield f"Waiting for a trace of {status.narrowed_to} in {trace}."
    elif not status.processes:
        yield f"Waiting for a trace in {trace}. A process writes one once it uses CUDA or OpenCL."
    elif status.has_ended:
        yield f"The job has ended. For the whole run: xfertrace report {trace}"
    elif status.waiting:
        who = (
            counted(status.waiting, "process is", "processes are") if status.recording else "It is"
        )
        yield f"{who} armed, and outside a window. To record: xfertrace start {trace}"
    elif not status.arrays and status.narrowed_to:
        yield f"No copies of {status.narrowed_to} were seen in the last seconds."
    elif not status.arrays:
        yield (
            "Copies have begun. Their rates follow in a moment."
            if status.has_newer_copies
            else "No copies in the last seconds."
        )


def _notes(status: Status) -> Iterator[str]:
    if status.lost_calls:
        yield f"{counted(status.lost_calls, 'call')} went unrecorded, so rates may be too low."
    if status.unreadable:
        yield f"Left out {some_of(status.unreadable, 1)}"
    if status.other_jobs:
        yield f"Other jobs, for --job: {some_of(status.other_jobs, 2)}"


def _footer(status: Status, shown: int, keys: str) -> Text:
    marks = {cells.MARKS[row.time_basis] for row in status.arrays}
    marks |= {"~" for row in status.arrays if row.inferred_copies}
    hidden = len(status.arrays) - shown
    parts = [hidden and counted(hidden, "more array"), keys]
    parts += [text for mark, text in cells.LEGEND.items() if mark in marks]
    return Text("   ".join(map(str, filter(None, parts))), "dim")


def frame(
    status: Status, trace: str, console: Console, most_rows: int, is_screen: bool
) -> list[Text]:
    """`trace` is the command's argument. On a screen, the lines fit its height too, and the rows of
    arrays are the last to give way. `most_rows` is 0 for no limit."""
    width, height = console.size
    head = [_title(status, width)] if status.processes else []
    for advice in _advice(status, trace):
        head += Text(advice, "yellow" if status.waiting else "").wrap(console, width)
    rows = status.arrays[: most_rows or None]
    extras = [*_totals(status), *(Text(note, "dim") for note in _notes(status))]
    extras += [Text()] if rows else []
    if is_screen:
        # The table's header and the footer take a line each.
        room = max(height - len(head) - 2, 1)
        extras = extras[: max(room - min(len(rows), 3), 0)]
        rows = rows[: room - len(extras)]
    lines = head + extras
    if rows:
        lines += _table(rows, status, width, console.options.ascii_only)
    if footer := _footer(status, len(rows), "q quits" if is_screen else ""):
        lines.append(footer)
    for line in lines if console.is_terminal else ():
        line.truncate(width, overflow="ellipsis")
    return lines[:height] if is_screen else lines
