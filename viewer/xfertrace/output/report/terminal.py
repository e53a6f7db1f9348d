"""The report for people to read."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TextIO

from rich.console import Console, ConsoleOptions, RenderableType
from rich.measure import Measurement
from rich.table import Column, Table
from rich.text import Text

from xfertrace.model.report import ArrayRow, Report
from xfertrace.output import units
from xfertrace.output.cells import BAR_WIDTH, LEGEND, MARKS, bar, memory_of, place_of
from xfertrace.output.report.findings import print_findings, print_post_mortem
from xfertrace.output.report.opening import about_the_steps
from xfertrace.output.report.screen import Screen
from xfertrace.output.report.sections import Section, sections_of
from xfertrace.output.report.windows import about_windows, verb_of_run
from xfertrace.text import counted

DEFAULT_TOP = 10
_MOST_PARTS = 3
_MOST_WAITS = 3
_LEAST_SHARE = 0.05
_OCCASIONAL = 0.5
_LABEL_WIDTH = 33
# This leaves room for its indent and dots, in a column that wide numbers have narrowed.
_LONGEST_FUNCTION = _LABEL_WIDTH - 7
_TOTALS = ("time", " of a step", " of active", " of run", " copies", "bytes", " GB/s")

NO_GPU_CALLS = (
    "It found no GPU and ran on the CPU, or ended before it came to use one.",
    "It is statically linked or setuid, or a wrapper cleared LD_PRELOAD or started a container.",
    "It left its work to a process in the background, which may yet write a trace.",
    "It uses another API, such as HIP, Vulkan or Level Zero.",
)
_NO_TRANSFERS = (
    "It ended, or failed, before its first copy.",
    "Its data is made on the device, or lives in managed, mapped or zero-copy memory.",
    "Another process made the copies: report on the whole directory, with --job all.",
)


def _table(*columns: Column, show_header: bool = True) -> Table:
    return Table(*columns, box=None, pad_edge=False, collapse_padding=True, show_header=show_header)


def _numbers(*headers: str) -> list[Column]:
    return [Column(header, justify="right", no_wrap=True) for header in headers]


def _title(report: Report) -> Text:
    first, count = report.processes[0], len(report.processes)
    command = first.command or "unknown command"
    title = Text(command if len(command) <= 44 else command[:41] + "...", "bold")
    if len(report.ranks) > 1:
        title.append(f" ({counted(len(report.ranks), 'rank')})", "not bold")
    elif count > 1:
        title.append(f" and {count - 1} more", "not bold")
    if report.run_ns:
        which = (" in all" if count > 1 else "") + (" (narrowed)" if report.narrowed_to else "")
        verb = verb_of_run(report.processes)
        title.append(f" {verb} {units.duration(report.run_ns)}{which}", "not bold")
    if devices := Counter(device.name for device in report.devices):
        names = (f"{n:,} x {name}" if n > 1 else name for name, n in devices.items())
        title.append(f" on {', '.join(names)}", "not bold")
    return title


def _total_lines(report: Report) -> Iterator[tuple[dict[str, str], str]]:
    """Each line's cells by their columns, and its style."""
    for direction, total in report.totals.items():
        cells = {
            "": direction,
            "time": ("~" if total.time_basis == "estimated" else "")
            + units.duration(total.time_ns),
            " of active": units.percent(total.time_ns, report.active_ns),
            " copies": f" {total.copies:,}",
            "bytes": " " + units.size(total.bytes),
            " GB/s": units.rate(total.bytes, total.time_ns),
        }
        if (steps := report.steps) and steps.transfer_ns and direction in steps.direction_ns:
            time = steps.direction_ns[direction]
            cells[" of a step"] = units.percent(time, steps.median_ns) if time else "none"
        yield cells, ""
    other = report.other_time
    if waited := other.waiting_ns:
        share = units.percent(waited, report.active_ns)
        yield {"": "waiting", "time": units.duration(waited), " of active": share}, "dim"
    # The last four are mostly outside the active time.
    for label, mark, time in (
        ("active", "", report.active_ns),
        ("start-up", "", other.startup_ns),
        ("pinning", "", other.pinning_ns),
        ("allocating", "", other.allocation_ns),
        ("tracer", "~", report.overhead.time_ns if report.overhead else 0),
    ):
        if time or (mark and report.overhead):
            share = units.percent(time, report.run_ns)
            yield {"": label, "time": mark + units.duration(time), " of run": share}, "dim"


def _totals(report: Report) -> Table:
    lines = list(_total_lines(report))
    headers = [header for header in _TOTALS if any(header in cells for cells, _ in lines)]
    table = _table(Column(""), *_numbers(*headers))
    for cells, style in lines:
        table.add_row(cells[""], *(cells.get(header, "") for header in headers), style=style)
    return table


def _distinction_lines(distinction: str) -> list[str]:
    """A distinction may begin with `in package.module.function`, of which the two ends say most. If
    they are too long for one line, the break goes between them and not into the function's name.
    The rest may quote the user's code, commas and all, and is left as it is."""
    if not (found := re.fullmatch(r"((in \w+)\.(?:\w+\.)+([^.,\s]+))(?:, (.+))?", distinction)):
        return [distinction]
    whole, package, function, rest = found.groups()
    fitting = [text for text in (whole, f"{package}...{function}") if len(text) <= _LABEL_WIDTH - 2]
    if len(function) > _LONGEST_FUNCTION:
        function = function[: _LONGEST_FUNCTION - 3] + "..."
    lines = fitting[:1] or [package, f"...{function}"]
    return [*lines, rest] if rest else lines


def _label(row: ArrayRow) -> Text:
    label = Text(row.name, "" if row.named_by == "site" else "bold")
    if place := place_of(row):
        gap = "  " if len(row.name + place) + 2 <= _LABEL_WIDTH else "\n  "
        label.append(gap + place, "dim not bold")
    if row.shape:
        label.append(f"\n  {row.shape} {row.dtype or ''}".rstrip(), "dim not bold")
    if row.mapped_files and row.named_by != "file":
        first, *others = row.mapped_files
        more = f" and {len(others)} more" if others else ""
        label.append(
            f"\n  in {PurePosixPath(first.path).name}+{first.offset:#x}{more}", "dim not bold"
        )
    if row.distinction:
        for line in _distinction_lines(row.distinction):
            label.append(f"\n  {line}", "dim not bold")
    return label


def _cells(screen: Screen, row: ArrayRow, section: Section) -> list[Text | str]:
    mark = " " + MARKS[row.time_basis]
    return [
        _label(row),
        mark + units.duration(row.time_ns),
        units.percent(row.time_ns, section.time_ns),
        Text(mark + units.duration(row.per_step.time_ns), "cyan", justify="right")
        if section.is_in_steps and row.per_step
        else bar(row.time_ns / (section.time_ns or 1), screen.is_plain),
        f"{row.copies:,}",
        " " + ("~" if row.inferred_copies else "") + units.size(row.bytes),
        units.rate(row.bytes, row.time_ns),
        " " + memory_of(row),
        Text(row.layout, "yellow" if row.contiguous is False else ""),
    ]


@dataclass
class _PartName:
    """It is shortened to its column. A parameter's name says most at its end, as in
    `model.layers.11.mlp.up_proj.weight`."""

    name: str

    def __rich_measure__(self, _console: Console, _options: ConsoleOptions) -> Measurement:
        return Measurement(1, min(len(self.name) + 2, _LABEL_WIDTH))

    def __rich_console__(self, _console: Console, options: ConsoleOptions) -> Iterator[Text]:
        width = max(min(options.max_width, _LABEL_WIDTH) - 2, 8)
        yield Text(f"  {self.name if len(self.name) <= width else '...' + self.name[3 - width :]}")


def _details(row: ArrayRow, section: Section) -> Iterator[list[RenderableType]]:
    """The lines under a row that say where its time went: to staging, and to its largest parts."""

    def line(label: RenderableType, time: int, *others: str) -> list[RenderableType]:
        marked = " " + MARKS[row.time_basis] + units.duration(time)
        return [label, marked, units.percent(time, section.time_ns), "", *others]

    if section.is_in_steps and row.per_step and row.per_step.copies < _OCCASIONAL:
        yield [f"  only {row.per_step.copies:.2g} copies a step"]
    if row.staging_ns:
        through = f" through {row.staging_buffer}" if row.staging_buffer else ""
        how = f"{row.staging}{through}" if row.staging else "in a temporary"
        yield line(Text(f"  staging: {how}"), row.staging_ns)
    elif row.staging_buffer:
        yield [Text(f"  through {row.staging_buffer}")]
    # A row with little time is not worth several lines.
    if len(row.parts) > 1 and (section.is_brief or row.time_ns < section.time_ns * _LEAST_SHARE):
        yield [f"  {counted(len(row.parts), 'part')}"]
        return
    for part in row.parts[:_MOST_PARTS]:
        rate = units.rate(part.bytes, part.time_ns)
        name = _PartName(part.name)
        yield line(name, part.time_ns, f"{part.copies:,}", " " + units.size(part.bytes), rate)
    if rest := row.parts[_MOST_PARTS:]:
        yield line(f"  {counted(len(rest), 'more part')}", sum(part.time_ns for part in rest))


def _arrays(screen: Screen, sections: Sequence[Section]) -> Table:
    """One table for all sections, so that their columns line up."""
    table = _table(
        Column(overflow="fold"),
        *_numbers("", ""),
        Column(no_wrap=True, min_width=BAR_WIDTH),
        *_numbers("", "", ""),
        Column(no_wrap=True),
        Column(no_wrap=True),
        show_header=False,
    )
    for section in sections:
        if table.rows:
            table.add_row()
        mean = Text("a step" if section.is_in_steps else "", justify="right")
        headers = ("copies", "bytes", " GB/s", " memory", "layout")
        table.add_row(section.title, "time", "share", mean, *headers, style="bold")
        for row in section.shown:
            table.add_row(*_cells(screen, row, section))
            for cells in _details(row, section):
                table.add_row(*cells, style="dim")
    return table


def _spreads(report: Report, rows: Sequence[ArrayRow]) -> Table:
    headers = ("ranks", " minimum", " median", " maximum", " slowest")
    table = _table(Column("Time on each rank", overflow="fold"), Column(), *_numbers(*headers))
    for direction in report.totals:
        for row in rows:
            if row.direction == direction and (spread := row.spread):
                times = (spread.min_ns, spread.median_ns, spread.max_ns)
                table.add_row(
                    _label(row),
                    f" {direction} ",
                    f"{spread.ranks:,}",
                    *(" " + MARKS[row.time_basis] + units.duration(time) for time in times),
                    f" rank {spread.slowest_rank}",
                )
    return table


def _waits(report: Report) -> Table | None:
    least = report.active_ns * _LEAST_SHARE
    if not (shown := [wait for wait in report.waits[:_MOST_WAITS] if wait.time_ns > least]):
        return None
    headers = _numbers("time", " of active", " calls")
    table = _table(Column("Waiting outside copies", overflow="fold"), *headers)
    for wait in shown:
        table.add_row(
            Text(str(wait.site or "unknown")),
            " " + units.duration(wait.time_ns),
            units.percent(wait.time_ns, report.active_ns),
            f"{wait.calls:,}",
        )
    return table


def _why_no_transfers(report: Report) -> list[str]:
    if report.lost_events:
        return ["They may be among the calls that could not be written."]
    if report.narrowed_to:
        return ["They lie outside what this report is narrowed to."]
    if any(process.windows for process in report.processes):
        return ["They lie outside the windows that were recorded.", *_NO_TRANSFERS[1:]]
    if report.other_jobs:
        return [f"An older job made them: try --job {report.other_jobs[0]}.", *_NO_TRANSFERS]
    return list(_NO_TRANSFERS)


def _footnotes(report: Report, shown: Sequence[ArrayRow]) -> list[str]:
    marks = {MARKS[row.time_basis] for row in report.rows}
    marks |= {"~" for row in shown if row.inferred_copies}
    notes = [text for mark, text in LEGEND.items() if mark in marks]
    if hidden := len(report.rows) - len(shown):
        time = sum(row.time_ns for row in report.rows) - sum(row.time_ns for row in shown)
        notes.append(f"{counted(hidden, 'more row')}, {units.duration(time)}: see --top 0")
    return notes


def print_report(report: Report, out: TextIO, top: int = DEFAULT_TOP) -> None:
    screen = Screen(out)
    screen.show(_title(report))
    if recorded := about_windows(report):
        screen.show(Text(recorded, "dim"))
    screen.print()
    print_post_mortem(screen, report)
    if report.summary:
        screen.show(Text(report.summary, "bold"))
        if report.steps:
            screen.show(Text(about_the_steps(report, report.steps), "dim"))
        screen.print()
    if report.rows:
        sections = sections_of(report, top)
        shown = [row for section in sections for row in section.shown]
        screen.show(_totals(report))
        screen.print()
        screen.show(_arrays(screen, sections))
        if notes := _footnotes(report, shown):
            screen.show(Text("   ".join(notes), "dim"))
        if any(row.spread for row in shown):
            screen.print()
            screen.show(_spreads(report, shown))
    elif all(process.windows and not process.windows.count for process in report.processes):
        # The warnings say why nothing was recorded.
        screen.bullets(report.warnings, "note:", "yellow")
        return
    else:
        launches = counted(report.kernel_launches, "kernel launch", "kernel launches")
        screen.show(Text(f"No transfers were recorded, and {launches}. Likely reasons:"))
        screen.bullets(_why_no_transfers(report))

    if waits := _waits(report):
        screen.print()
        screen.show(waits)

    advice = [report.overhead.advice] if report.overhead and report.overhead.advice else []
    if notes := report.warnings + advice + report.remarks:
        screen.print()
        screen.bullets(notes, "note:", "yellow")
    print_findings(screen, report)
