"""The post-mortem that opens a report, and the findings that end it, for people to read."""

from collections.abc import Iterator

from rich.text import Text

from xfertrace.model.report import DeviceUse, Finding, LiveObjects, PostMortem, Report
from xfertrace.output.report.conclusion import conclusion
from xfertrace.output.report.screen import Screen
from xfertrace.output.report.sentences import suspects_listed
from xfertrace.output.units import duration, size
from xfertrace.text import counted

_MOST_LINES = 5
_NOUNS = {"memory": "memory object", "pinned": "pinned block", "event": "event"}


def _first_few(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if more <= 1 else [*lines[:_MOST_LINES], f"{more} more are listed by --json."]


def _live(objects: LiveObjects) -> str:
    in_all = " in all" if objects.count > 1 else ""
    amount = f" of {size(objects.bytes)}{in_all}" if objects.bytes else ""
    place = f" from {objects.sites[0]}" if objects.sites else ""
    growth = ", growing steadily" if objects.is_growing else ""
    return f"{counted(objects.count, _NOUNS[objects.kind])}{amount}{place}{growth}"


def _device(device: DeviceUse) -> str:
    whole = size(device.memory_bytes) if device.memory_bytes else "?"
    limit = (
        f"; one allocation can have {size(device.largest_allocation)}"
        if device.largest_allocation
        else ""
    )
    return f"{device.name}: {size(device.live_bytes)} allocated of {whole}{limit}"


def _lines(found: PostMortem) -> Iterator[tuple[str, list[str]]]:
    yield "cause:", [found.cause] if found.cause else []
    yield "ending:", [f"Process {found.pid or '?'} {found.ending}."] if found.ending else []
    yield "stuck:", _first_few([f"{call} never returned." for call in found.unfinished_calls])
    suspects = suspects_listed(found.suspects)
    yield "kernels:", [f"Since the last successful wait: {suspects}"] if found.suspects else []
    yield "live:", _first_few(list(map(_live, found.live)))
    yield "device:", list(map(_device, found.devices))


def print_post_mortem(screen: Screen, report: Report) -> None:
    if not report.post_mortems:
        return
    first, *others = report.post_mortems
    sections = [
        ("failed:", _first_few([failure.message for failure in report.failures])),
        *_lines(first),
    ]
    whose = f"process {first.pid}" if first.rank is None else f"rank {first.rank}"
    title = f"Post-mortem of {whose}" if len(report.processes) > 1 else "Post-mortem"
    screen.show(Text(title, "bold red"))
    screen.labelled(
        [
            (Text("" if index else label, "red"), Text(line))
            for label, lines in sections
            for index, line in enumerate(lines)
        ]
    )
    if others:
        screen.show(Text(f"--json has {counted(len(others), 'more post-mortem')}.", "dim"))
    screen.print()


def _saving(finding: Finding) -> str:
    if not finding.saving_ns:
        return "no saving"
    how = "at most" if finding.saving_basis == "at_most" else "about"
    saving = f"saves {'roughly' if finding.is_rough and how == 'about' else how}"
    return f"{saving} {duration(finding.saving_ns)}{' in all' if len(finding.ranks) > 1 else ''}"


def _finding(finding: Finding) -> Iterator[Text]:
    yield Text.assemble((finding.kind, "bold"), (f"  {_saving(finding)}", "green"))
    yield Text(finding.problem)
    yield Text.assemble(("Fix: ", "bold"), finding.fix)
    if not finding.sites or not (site := finding.sites[0]).source:
        return
    place = site.place
    yield Text.assemble((f"{place}  ", "dim"), (site.source, "cyan"))
    if finding.changed_line:
        yield Text.assemble(
            (f"{'becomes':>{len(place)}}  ", "dim"), (finding.changed_line, "green")
        )


def print_findings(screen: Screen, report: Report) -> None:
    if not report.rows:
        return
    screen.print()
    if report.findings:
        screen.show(Text.assemble(("Findings", "bold"), (", the one to act on first", "dim")))
        screen.labelled(
            [
                (Text("" if index else f"{number}."), line)
                for number, finding in enumerate(report.findings, 1)
                for index, line in enumerate(_finding(finding))
            ]
        )
    if sentence := conclusion(report):
        screen.show(Text(sentence))
