"""The diff for people to read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from xfertrace.model.report import Finding
from xfertrace.output import units
from xfertrace.output.diff.model import Amount, ArrayChange, Change, Diff, FindingChange, Gate, Side
from xfertrace.output.report.screen import Screen
from xfertrace.output.report.windows import verb_of_run
from xfertrace.text import counted, some_of

DEFAULT_TOP = 15
_MARKS = {"estimated": "~", "host_only": "*"}
_STYLES = {"went": "green", "came": "red", "stayed": ""}
_RESULTS = {"passed": "bold green", "failed": "bold red", "undecided": "bold yellow"}
_FORMATS = {"time": units.duration, "bytes": units.size, "copies": units.number}
_OTHER_TIMES = {"waiting_ns": "waiting", "pinning_ns": "pinning", "allocation_ns": "allocating"}
_MOST_NAMED = 4
_WIDTH_FOR_BEFORE = 96


def _percent(amount: Amount) -> str:
    """Formats a change so that rounding never shows a small one as 0%, or a partial fall
    as -100%."""
    if amount.percent is None:
        return "new"
    if not amount.change:
        return "="
    if amount.percent >= 900:
        return f"x{amount.after / amount.before:,.0f}"
    if abs(amount.percent) < 0.05:
        return "+<0.1%" if amount.change > 0 else "-<0.1%"
    if amount.after and amount.percent < -99:
        return f"{max(amount.percent, -99.9):.1f}%"
    return f"{amount.percent:+.{1 if abs(amount.percent) < 9.95 else 0}f}%"


def _cells(before: str, after: str, amount: Amount, is_sure: bool = True) -> list[Text]:
    style = "dim" if not (amount.change and is_sure) else "red" if amount.change > 0 else "green"
    return [Text(f" {before}", "dim"), Text(after), Text(_percent(amount), style)]


def _row(change: Change, is_complete: bool) -> Iterator[Text]:
    time = change.time_ns
    before, after = (
        _MARKS.get(basis, "") + units.duration(value) if basis else "-"
        for value, basis in ((time.before, time.before_basis), (time.after, time.after_basis))
    )
    cells = _cells(before, after, time, is_complete)
    yield from cells if time.comparable else [*cells[:2], Text("?")]
    for measure in ("bytes", "copies"):
        amount: Amount = getattr(change, measure)
        before, after = (_FORMATS[measure](v) if v else "-" for v in (amount.before, amount.after))
        yield from _cells(before, after, amount, is_complete)


def _label(array: ArrayChange, has_namesake: bool) -> Group:
    row = (array.after or array.before)[0]
    label = Text(array.name, "" if row.named_by == "site" else "bold")
    details = list(array.notes)
    if array.status != "together":
        site = row.sites[0] if row.sites else None
        if row.distinction:
            details.insert(0, row.distinction)
        elif has_namesake and row.named_by != "site" and site and site.file:
            details.insert(0, site.place)
    if array.status in _STYLES:
        label.append(f"  {array.status}", f"not bold {_STYLES[array.status]}")
    return Group(label, *(Padding(Text(detail, "dim"), (0, 0, 0, 2)) for detail in details))


def _other_times(diff: Diff) -> Iterator[tuple[str, list[int]]]:
    sides = (diff.before, diff.after)
    if len(steps := [side.steps for side in sides if side.steps]) == len(sides):
        yield "median step", [own.median_ns for own in steps]
        # The arrays' times are means too, and can exceed the median step.
        if diff.by_step:
            yield "mean step", [own.mean_ns for own in steps]
    for key, label in () if diff.by_step else _OTHER_TIMES.items():
        yield label, [getattr(side.other_time, key) for side in sides]


def _lines(
    diff: Diff, shown: Sequence[ArrayChange]
) -> Iterator[tuple[Sequence[RenderableType], str]]:
    """Yields the table's rows, each with its style. A direction's total comes before its arrays."""
    for number, (direction, total) in enumerate(diff.totals.items()):
        if number:
            yield [], ""
        yield [Text(direction), *_row(total, diff.complete)], "bold"
        own = [array for array in shown if array.direction == direction]
        names = Counter(array.name for array in own)
        for array in own:
            yield [_label(array, names[array.name] > 1), *_row(array, diff.complete)], ""
    others = []
    for label, times in _other_times(diff):
        if any(times):
            before, after = (units.duration(time) if time else "-" for time in times)
            others.append([Text(label), *_cells(before, after, Amount.between(*times), False)])
    if others:
        yield [], ""
    yield from ((cells, "dim") for cells in others)


def _table(diff: Diff, shown: Sequence[ArrayChange], width: int) -> Table:
    headers = ["", *(h for measure in _FORMATS for h in ("before", f"{measure}\nafter", "change"))]
    kept = [i for i, name in enumerate(headers) if name != "before" or width >= _WIDTH_FOR_BEFORE]
    numbers = (Column(headers[index], justify="right", no_wrap=True) for index in kept[1:])
    table = Table(
        Column("\nMean of a step" if diff.by_step else "", overflow="fold"),
        *numbers,
        box=None,
        pad_edge=False,
        collapse_padding=True,
    )
    for cells, style in _lines(diff, shown):
        table.add_row(*(cells[index] for index in kept if index < len(cells)), style=style)
    return table


def _title(side: Side) -> Text:
    command = side.processes[0].command or "unknown command"
    title = Text(command if len(command) <= 60 else f"...{command[-57:]}")
    if others := len(side.processes) - 1:
        title.append(f" and {others:,} more")
    if side.run_ns is not None:
        in_all = " in all" if others else ""
        title.append(f" {verb_of_run(side.processes)} {units.duration(side.run_ns)}{in_all}")
    if side.steps:
        title.append(f", {counted(side.steps.count, 'step')}")
    if side.narrowed_to:
        title.append(f"; only {side.narrowed_to}")
    return title if side.complete else title.append("  incomplete", "bold yellow")


def _saving(findings: Sequence[Finding]) -> str:
    how = "at most" if any(f.saving_basis == "at_most" for f in findings) else "about"
    saving = sum(finding.saving_ns for finding in findings)
    return f"{how} {units.duration(saving)}" if saving else "nothing"


def _finding(change: FindingChange) -> tuple[Text, Text]:
    names = some_of(change.arrays, _MOST_NAMED)
    text = Text.assemble((change.kind, "bold"), f" of {names}" if names else "")
    was = f", from {_saving(change.before)}" if change.status == "stayed" else ""
    text.append(f": {_saving(change.after or change.before)} at stake{was}", "dim")
    for words, arrays, style in (
        ("No longer", change.left, "green"),
        ("Now also", change.joined, "red"),
    ):
        if arrays:
            text.append(f"\n{words} {some_of(arrays, _MOST_NAMED)}.", style)
    if change.doubt:
        return Text(f"{change.status}?", "yellow"), text.append(f"\n{change.doubt}.", "yellow")
    if change.status == "came":
        text.append(f"\n{change.after[0].problem}")
    return Text(change.status, _STYLES[change.status]), text


def gate_lines(gate: Gate) -> Iterator[str]:
    limit = f"{gate.percent:g}%"
    if gate.result == "passed":
        subject = "the total" if gate.per == "total" else f"any {gate.per}"
        yield f"No growth of over {limit} in the {' or '.join(gate.measures)} of {subject}."
    for excess in gate.excesses:
        before, after = map(_FORMATS[excess.measure], (excess.before, excess.after))
        yield (
            f"{excess.subject}: {excess.measure} grew from {before} to {after} "
            f"({_percent(excess)}), over the limit of {limit}."
        )
    yield from gate.obstacles


def print_diff(diff: Diff, out: TextIO, top: int = DEFAULT_TOP) -> None:
    screen = Screen(out)
    sides = {"BEFORE": diff.before, "AFTER": diff.after}
    screen.labelled([(Text(label, "bold"), _title(side)) for label, side in sides.items()])
    screen.print()
    shown = diff.arrays[: top or None]
    nothing = f"Neither run made a transfer{' in its steps' if diff.by_step else ''}."
    screen.show(_table(diff, shown, screen.width) if shown else Text(nothing))
    bases = {b for a in diff.arrays for b in (a.time_ns.before_basis, a.time_ns.after_basis)}
    footnotes = ["* host time only, waiting included"] if "host_only" in bases else []
    if hidden := diff.arrays[len(shown) :]:
        changed = sum(bool(array.bytes.change or array.copies.change) for array in hidden)
        footnotes.append(
            f"{counted(len(hidden), 'more row')}, {changed:,} with other bytes or copies: "
            "see --top 0"
        )
    if footnotes:
        screen.show(Text("   ".join(footnotes), "dim"))

    notes = [note for note in diff.doubts if not (diff.gate and note in diff.gate.obstacles)]
    if notes or diff.warnings:
        screen.print()
        screen.bullets(notes + diff.warnings, "note:", "yellow")
    if diff.findings:
        screen.print()
        screen.show(Text("Findings", "bold"))
        screen.labelled(list(map(_finding, diff.findings)))
    if diff.gate:
        screen.print()
        mark = f"{diff.gate.result}:"
        screen.bullets(list(gate_lines(diff.gate)), mark, _RESULTS[diff.gate.result])
