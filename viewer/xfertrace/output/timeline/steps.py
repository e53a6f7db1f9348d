"""The steps that the page can go to."""

import itertools

from xfertrace.analysis.chosen_steps import ChosenSteps
from xfertrace.trace.database import Database, Row


def origin_of(database: Database, process: int) -> int:
    """The job's start, on the process's clock."""
    query = "SELECT origin FROM shown.processes WHERE process = $process"
    return int(database.row(query, process=process)["origin"])


def described_steps(database: Database, chosen: ChosenSteps) -> Row:
    """`Loop` of web/types.d.ts."""
    origin = origin_of(database, chosen.process)
    edges = (edge - origin for step in chosen.steps for edge in (step.start, step.finish))
    start, finish = chosen.typical.start - origin, chosen.typical.finish - origin
    return {
        "process": chosen.process,
        "typical": chosen.typical.number,
        "first": chosen.steps[0].number,
        "edges": [later - own for own, later in itertools.pairwise([0, *edges])],
        "steady_from": chosen.steady_start - origin,
        "opening": {"from": 2 * start - finish, "to": 2 * finish - start + 1},
    }
