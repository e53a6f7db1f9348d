"""The manual's links lead somewhere, and it has every flag."""

import re

import pytest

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
