"""Equal copies whose times vary, and the cause of each slow one."""

import enum
from collections.abc import Iterator
from dataclasses import dataclass

from xfertrace.analysis.findings.proposal import REMOVES_CAUSE, Proposal
from xfertrace.analysis.findings.run import Run
from xfertrace.analysis.replay import Action, Edit
from xfertrace.model.findings import Blocker, Figures, Note, total
from xfertrace.trace.database import Row

# model/rules.sql says what an outlier is.
_SPANS = """
    CREATE TABLE span_counts AS FROM span_histogram('transfer_totals');
    SELECT DISTINCT process FROM span_counts
"""

# The three sets of equal copies that lose the most time.
_WORST = """
    CREATE TABLE spreads AS FROM outliers_among('transfers', 'span_counts');

    CREATE TABLE worst AS FROM (
        SELECT process, kind, array_id, bytes, median, p99, copies, all_spans, count(*) AS slow,
            max(span) AS span, sum(excess) AS excess
        FROM spreads GROUP BY ALL
    ) QUALIFY row_number() OVER (PARTITION BY process ORDER BY excess DESC, array_id) <= 3;

    FROM worst ORDER BY excess DESC, array_id
"""

_BY_CAUSE = """
    CREATE TABLE explained AS
    WITH chosen AS (FROM spreads SEMI JOIN worst USING (kind)),
    slowed AS (
        SELECT DISTINCT s.process, s.id FROM chosen s
        ASOF JOIN (FROM loaded_links QUALIFY rate < max(rate) OVER (PARTITION BY process, device)) l
            ON l.process = s.process AND l.device = s.device AND s.start <= l.time
        WHERE l.time <= s.last + link_reading_delay()
    )
    SELECT s.*,
        CASE
            WHEN wait_ns - usual_wait >= excess / 2 THEN 'waiting'
            WHEN involuntary_switches > 0 AND off_processor >= excess / 2 THEN 'descheduled'
            WHEN usage_counted AND host_memory = 'pageable'
                AND faults > 2 * usual_faults + stray_faults(bytes) THEN 'faults'
            WHEN link_contention.time >= excess / 2 THEN 'competing'
            WHEN slowed.id IS NOT NULL THEN 'link'
            ELSE 'unknown'
        END AS cause
    FROM chosen s
    LEFT JOIN link_contention USING (process, id)
    LEFT JOIN slowed USING (process, id);

    SELECT process, kind, cause, blocker_kind, blocker_kernel, blocker_array, count(*) AS count,
        max(span) AS span, sum(excess) AS excess
    FROM with_blockers('explained') GROUP BY ALL ORDER BY span DESC
"""

_SLOWEST = """
    SELECT process, kind, start, span, cause FROM explained
    QUALIFY row_number() OVER (PARTITION BY kind ORDER BY span DESC, start) <= 1000
    ORDER BY span DESC, start
"""


class Fix(enum.Enum):
    # Which causes a rank meets is a matter of chance, so they are figures and no part of the fix.
    REMOVE_CAUSES = enum.auto()


class Cause(enum.Enum):
    WAITING = "waiting"
    DESCHEDULED = "descheduled"
    FAULTS = "faults"
    COMPETING = "competing"
    LINK = "link"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Outliers(Figures):
    """Each time here includes the copy's wait."""

    # The causes of most of the excess are known.
    is_explained: bool
    copies: int
    slow: int
    median_ns: float
    p99_ns: int
    worst_ns: int
    # The number of slow copies and the worst time for each cause, with the costliest cause first.
    causes: dict[Cause, tuple[int, int]]
    blockers: list[Blocker]
    # The start, the time and the cause of each of the slowest copies.
    slowest: list[tuple[int, int, Cause]]


def _figures(run: Run, worst: Row) -> Outliers:
    slow = [row for row in run.rows(_BY_CAUSE) if row["kind"] == worst["kind"]]
    by_cause = {cause: [row for row in slow if row["cause"] == cause.value] for cause in Cause}
    ranked = sorted(by_cause.items(), key=lambda item: -total(item[1], "excess"))
    began = run.process.file.start_time or 0
    return Outliers(
        is_explained=2 * total(by_cause[Cause.UNKNOWN], "excess") <= total(slow, "excess"),
        copies=worst["copies"],
        slow=worst["slow"],
        median_ns=worst["median"],
        p99_ns=worst["p99"],
        worst_ns=worst["span"],
        causes={cause: (total(own, "count"), own[0]["span"]) for cause, own in ranked if own},
        blockers=run.blockers(by_cause[Cause.WAITING]),
        slowest=[
            (row["start"] - began, row["span"], Cause(row["cause"]))
            for row in run.rows(_SLOWEST)
            if row["kind"] == worst["kind"]
        ],
    )


def _proposal(run: Run, kind: Row, figures: Outliers, is_rare: bool) -> Proposal[Outliers]:
    def edits(row: Row) -> Iterator[Edit]:
        # The next copy would wait in the place of a slow one, so none of them may.
        if figures.causes.keys() & {Cause.WAITING, Cause.COMPETING}:
            yield Edit(run.groups(row), actions=Action.DETACH)
        rate = row["bytes"] / max(row["median"], 1)
        yield Edit(run.groups(row), least_span=round(3 * row["median"]), rate=rate)

    return Proposal(
        [kind | {"stake": kind["excess"]}],
        Fix.REMOVE_CAUSES,
        lambda _: figures,
        edits,
        REMOVES_CAUSE,
        least_share=None if is_rare else 0.02,
        changes_copies=not is_rare,
    )


def find(run: Run) -> Iterator[Proposal[Outliers] | Note[Outliers]]:
    for kind in run.rows(_WORST) if run.rows(_SPANS) else []:
        # A rare delay breaks a deadline even where it adds little to the run.
        is_rare = kind["span"] - kind["median"] >= max(10_000_000, 20 * kind["median"])
        is_much = run.matters(kind["excess"], 0.01) and kind["excess"] >= kind["all_spans"] / 10
        # Where many are slow, the line makes two sorts of copy, such as one that drains the queue.
        if (
            (is_rare or is_much)
            and 4 * kind["slow"] <= kind["copies"]
            and run.is_users(kind["array_id"])
        ):
            figures = _figures(run, kind)
            # One slow copy may well be chance, unless it waited for the program's own work.
            if figures.is_explained and (figures.slow > 1 or Cause.WAITING in figures.causes):
                yield _proposal(run, kind, figures, is_rare)
            else:
                yield Note(figures, run.names([kind]))
