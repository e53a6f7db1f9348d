"""A new kind of finding is two new modules, and needs no other change."""

import json
import sys

from support.constructed import MEGABYTE
from support.ranks import start_rank
from support.tracing import execute

ANALYSIS = """
from dataclasses import dataclass
from xfertrace.analysis.findings.proposal import Proposal
from xfertrace.analysis.replay import Edit
from xfertrace.model.findings import Figures

@dataclass(frozen=True)
class Uploads(Figures):
    copies: int

def find(run):
    query = '''
        SELECT process, array_id, count(*) AS copies, sum(time_ns) AS stake
        FROM transfers GROUP BY ALL
    '''
    if rows := run.worthwhile(run.rows(query)):
        yield Proposal(rows, None, Uploads.summed, lambda row: [Edit(run.groups(row), scale=0)])
"""
OUTPUT = """
from xfertrace.output.findings.wording import Wording, arrays_named

def describe(finding):
    problem = f"{arrays_named(finding.arrays)} is sent {finding.figures.copies} times."
    return Wording(problem, "Send nothing.", {})
"""
# The two modules are put on the packages' paths, so that the test leaves the source tree alone.
COMMAND = """
import sys
from xfertrace import cli
from xfertrace.analysis import findings as analysis
from xfertrace.output import findings as output

analysis.__path__ = [*analysis.__path__, "analysis"]
output.__path__ = [*output.__path__, "output"]
sys.argv = ["xfertrace", "report", ".", "--json"]
cli.main()
"""


def test_a_new_finding_is_found_merged_and_worded(tmp_path):
    for layer, source in (("analysis", ANALYSIS), ("output", OUTPUT)):
        (tmp_path / layer).mkdir()
        (tmp_path / layer / "uploads.py").write_text(source)
    for rank in range(4):
        machine = start_rank(rank, rank_count=4)
        for _ in range(2 + rank):
            machine.copy("grid", 100 * MEGABYTE)
        machine.write(tmp_path / f"{rank}.xft")
    done = execute(sys.executable, "-c", COMMAND, cwd=tmp_path, env={"XFERTRACE_CACHE": "off"})
    [finding] = (f for f in json.loads(done.stdout)["findings"] if f["kind"] == "uploads")
    assert (finding["ranks"], finding["worst_rank"]) == ([0, 1, 2, 3], 3)
    assert finding["message"].endswith(": grid is sent 5 times. Send nothing.")
