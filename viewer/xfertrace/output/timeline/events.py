"""The events of a span of time: each one, or a summary where they are too many."""

from dataclasses import dataclass
from importlib import resources

import pyarrow as pa

from xfertrace.analysis.chosen_steps import choose_steps
from xfertrace.analysis.idle import add_idle
from xfertrace.output.export.lookups import add_failures, add_lookups
from xfertrace.output.report.build import Analysis

_IN_WINDOW = "FROM shown.events WHERE start < $finish AND last >= $start"

_EACH = (
    f"SELECT * EXCLUDE (last, is_idle), 1 AS count {_IN_WINDOW} ORDER BY start, span DESC, family"
)

# A family is the events that have the same call site, array and lane (see events.sql). Those of one
# family that start in the same step of time are summed into one, so sums over whole steps stay
# exact. Events that are longer than a step, and the worst outliers, are kept as they are.
_SUMMARY = f"""
    WITH bars AS (
        SELECT family, min(excess) AS bar FROM (
            SELECT family, excess {_IN_WINDOW} AND excess > 0
            QUALIFY row_number() OVER (PARTITION BY family ORDER BY excess DESC) <= $outliers
        ) GROUP BY ALL
    ),
    marked AS NOT MATERIALIZED (
        SELECT e.*,
            greatest(span, device_span) > $step OR coalesce(excess >= bar, false) AS is_apart
        FROM (SELECT * {_IN_WINDOW}) e LEFT JOIN bars USING (family)
    )
    SELECT * EXCLUDE (last, is_idle, is_apart), 1 AS count FROM marked WHERE is_apart
    UNION ALL BY NAME
    SELECT family, count(*) AS count, min(start) AS start, max(start + span) - min(start) AS span,
        min(start + device_offset) - min(start) AS device_offset,
        max(start + device_offset + device_span) - min(start + device_offset) AS device_span,
        sum(COLUMNS(['wait', 'device_time', 'bytes', 'time', 'segments']))::BIGINT,
        CASE WHEN min(label) = max(label) THEN min(label) ELSE 0 END AS label,
        CASE WHEN count(*) = 1 THEN max(COLUMNS([
            'excess', 'address', 'width', 'height', 'depth', 'pitch', 'slice_pitch'
        ])) ELSE 0 END
    FROM marked WHERE NOT is_apart
    GROUP BY family, floor((marked.start - $start) / $step)
    ORDER BY start, span DESC, family
"""

# Idle spans do not count, as analysis/idle.py bounds their number.
_EXTENT = """
    SELECT count(*) FILTER (NOT is_idle) AS count, count(DISTINCT family) AS families,
        min(start) AS start, max(last) AS last
"""

_LABELS = """
    SELECT DISTINCT f.key.process, s.id, s.text FROM shown.families f
    JOIN (SELECT unnest($families::BIGINT[]) AS family, unnest($labels::BIGINT[]) AS label)
        USING (family)
    JOIN shown.strings s ON s.process = f.key.process AND s.id = label
"""

_FEWEST_STEPS = 64
_FEWEST_OUTLIERS = 10


@dataclass(frozen=True)
class Window:
    start: int
    finish: int
    # Events that start within this time of each other may be summed. It is 0 if none are.
    step: int
    events: pa.Table
    # The names of NVTX ranges, by "PROCESS/LABEL".
    labels: dict[str, str]


class Events:
    """Adds the schema `shown` to the analysis's database."""

    def __init__(self, analysis: Analysis) -> None:
        self._database = database = analysis.database
        add_lookups(analysis)
        add_failures(database)
        self.steps = steps = choose_steps(database, analysis.job)
        centres = {number: loop.typical[0] for number, loop in analysis.job.loops.items()}
        add_idle(database, centres | ({steps.process: steps.typical.start} if steps else {}))
        database.rows(resources.files(__package__).joinpath("events.sql").read_text())
        whole = database.row(f"{_EXTENT} FROM shown.events")
        self.count: int = whole["count"]
        self.start: int = min(whole["start"] or 0, 0)
        self.finish: int = (whole["last"] or 0) + 1

    def window(self, start: int, finish: int, most: int) -> Window:
        """Each event in the span, or a summary of about `most` events if there are more."""
        bounds = {"start": start, "finish": finish}
        found = self._database.row(f"{_EXTENT} {_IN_WINDOW}", **bounds)
        if found["count"] <= most:
            step, events = 0, self._database.table(_EACH, **bounds)
        else:
            share = most // found["families"]
            step = -((start - finish) // max(share, _FEWEST_STEPS))
            outliers = max(share // 10, _FEWEST_OUTLIERS)
            events = self._database.table(_SUMMARY, **bounds, step=step, outliers=outliers)
        return Window(start, finish, step, events, self._labels(events))

    def _labels(self, events: pa.Table) -> dict[str, str]:
        used = events.group_by(["family", "label"]).aggregate([]).to_pydict()
        rows = self._database.rows(_LABELS, families=used["family"], labels=used["label"])
        return {f"{row['process']}/{row['id']}": row["text"] for row in rows}
