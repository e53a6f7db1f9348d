"""Bars appear on a terminal alone, and only for long steps."""

import io
import sys
import time

import pytest

from support.constructed import MEGABYTE, Machine
from xfertrace import progress
from xfertrace.commands import export, query, view


class Screen(io.StringIO):
    is_terminal = True

    def isatty(self):
        return self.is_terminal


@pytest.fixture
def screen(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    return Screen()


def test_long_steps_show_how_far_they_are(screen, monkeypatch):
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "DELAY_SECONDS", 0)
    deadline = time.monotonic() + 60
    with progress.step("Reading [files]"), progress.step("Sorting", 8) as sorting:
        sorting.advance(2)
        while "25%" not in screen.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert all(text in screen.getvalue() for text in ("Reading [files]", "Sorting", "25%"))


@pytest.mark.parametrize(("is_terminal", "delay"), [(True, 600), (False, 0)])
def test_short_steps_and_pipes_show_nothing(screen, monkeypatch, is_terminal, delay):
    screen.is_terminal = is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(progress, "DELAY_SECONDS", delay)
    with progress.step("Reading", 2):
        time.sleep(0.2)
    assert screen.getvalue() == ""


@pytest.mark.parametrize(
    ("module", "work", "run", "bar"),
    [
        (view, "render", lambda at: view.view([at], at / "page.html"), "Drawing the timeline"),
        (
            export,
            "write_csv",
            lambda at: export.export([at], export.Format.CSV, str(at / "copies.csv")),
            "Exporting",
        ),
        (query, "Tables", lambda at: query.query([at], "FROM copies"), "Running the query"),
        (query, "print_table", lambda at: query.query([at], "FROM copies"), None),
    ],
)
def test_commands_work_under_a_bar_and_print_without_one(
    screen, monkeypatch, tmp_path, module, work, run, bar
):
    machine = Machine()
    machine.copy("grid", MEGABYTE)
    machine.write(tmp_path / "one.xft")
    real, shown = getattr(module, work), []

    def watched(*arguments):
        shown.append([step.description for step in progress._steps])
        return real(*arguments)

    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(module, work, watched)
    # `view` would keep its handlers in this process.
    monkeypatch.setattr("signal.signal", lambda *_: None)
    run(tmp_path)
    assert shown == [[bar] if bar else []]
