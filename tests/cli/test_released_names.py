"""Scripts that were written for release 0.1.0 can still import what they use."""

import importlib
from pathlib import Path

import xfertrace
from support.tracing import TRACES


def test_every_module_of_the_release_can_be_imported():
    names = Path(__file__).with_name("released_modules.txt").read_text().split()
    assert len({importlib.import_module(name) for name in names}) == len(names) > 100


def test_the_classes_under_the_old_names_are_those_that_the_api_returns():
    from xfertrace.changes import model
    from xfertrace.report.model import ArrayRow, Report

    trace = xfertrace.open(TRACES / "format-1.2/blas")
    assert (type(trace.report), type(trace.report.arrays[0])) == (Report, ArrayRow)
    assert isinstance(xfertrace.diff(trace, trace), model.Diff)
