"""The savings benchmark's verdicts, on its traces from a real GPU."""

import os
import shutil

import pytest

from support import savings
from support.savings import CASES, MISSES, SCRIPTS, STORED
from support.savings_tables import table_of_cases, table_of_sources
from support.tracing import ROOT


@pytest.fixture(scope="module")
def verdicts(tmp_path_factory):
    directory = tmp_path_factory.mktemp("savings")
    # A script that is newer than its trace is not read, and a fresh clone's files are all new.
    scripts = shutil.copytree(SCRIPTS, directory / "sources")
    for script in scripts.iterdir():
        os.utime(script, (0, 0))
    for name in CASES:
        shutil.unpack_archive(STORED / f"{name}.tar.xz", directory / name)
    source_map = {"/tests/bench/savings": str(scripts)}
    return [savings.judge_stored(directory / name, source_map) for name in CASES]


def test_the_verdicts_hold_and_are_those_of_the_manual(verdicts):
    assert {v.name for v in verdicts if not v.is_right or v.false_findings} == set(MISSES)
    summary = savings.summarise(verdicts)
    assert summary.median_error < 0.1
    assert summary.exceeded_bounds == []
    manual = (ROOT / "docs/findings.md").read_text()
    for table in (table_of_sources(verdicts), table_of_cases(verdicts)):
        assert [line for line in table.splitlines() if line not in manual] == []
