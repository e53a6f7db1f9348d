"""The manual's links lead somewhere, it has every flag, and its worked example is right."""

import re

import pytest

from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import ROOT, xfertrace

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    links = re.findall(r"\]\((?!https?:)(.*?)\)", prose(page))
    assert [link for link in links if not leads_somewhere(page, link)] == []


def test_the_readme_lists_every_page():
    readme = prose(PAGES[0])
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("command", ["run", "report", "view", "export", "query", "diff"])
def test_every_flag_is_explained(command):
    def flags(text):
        return set(re.findall(r"--(?:no-)?([a-z][a-z-]*)", text))

    usage = xfertrace(command, "--help", env={"COLUMNS": 200, "TERM": "dumb"}).stdout
    manual = "".join(page.read_text() for page in PAGES)
    assert flags(usage) - flags(manual) == {"help"}


def test_the_worked_example_has_the_times_that_the_report_gives(tmp_path):
    machine = Machine()
    machine.kernel(3 * MILLISECOND)
    machine.copy("result", 25 * MEGABYTE, "DtoH")
    machine.copy("frame", 25 * MEGABYTE, "HtoD", blocking=False)
    machine.wait()
    report = machine.report(tmp_path)

    example = prose(ROOT / "docs/report.md").split("### A worked example")[1].split("\n#")[0]
    printed = {
        name: [int(cell.replace(",", "")) * MICROSECOND for cell in cells.split("|")]
        for name, cells in re.findall(r"^\| `(\w+)` \|(.*)\|$", example, re.MULTILINE)
    }
    assert printed == {
        row["name"]: [row[key] for key in ("host_ns", "wait_ns", "device_ns", "time_ns")]
        for row in report["arrays"]
    }
    assert f"shows {report['other_time']['waiting_ns'] / MILLISECOND:.2f} ms" in example
