"""The tables that docs/tables.md defines. Scripts rely on the columns, so only append."""

import enum
import json
from importlib import resources

import pyarrow as pa

from xfertrace.model.report import Report
from xfertrace.output.export.lookups import add_lookups, table_of
from xfertrace.output.report.build import Analysis
from xfertrace.output.report.formats import SPREAD_COLUMNS, flattened


class Table(str, enum.Enum):
    COPIES = "copies"
    ARRAYS = "arrays"
    KERNELS = "kernels"
    FINDINGS = "findings"
    STEPS = "steps"


_QUERIES = {
    Table.COPIES: """
        SELECT * EXCLUDE (process, copy_id, call_id, stream_id, place) FROM shown.copy_rows
        ORDER BY start_ns, process, copy_id
    """,
    Table.KERNELS: """
        SELECT * EXCLUDE (process, call_id, stream_id, place) FROM shown.kernel_rows
        ORDER BY start_ns, process, call_id, device_start_ns
    """,
    Table.STEPS: """
        WITH timed AS (SELECT process, number AS purpose, start, finish FROM steps),
        moved AS (
            SELECT s.process, number, count(*) AS copies, saturated(sum(bytes)) AS bytes,
                saturated(sum(time_ns + coalesce(staging_ns, 0))) AS transfer_ns
            FROM copies k ASOF JOIN steps s ON s.process = k.process AND k.start >= s.called
            WHERE k.start < s.next_called AND direction IN ('HtoD', 'DtoH') GROUP BY ALL
        )
        SELECT number AS step, start - origin AS start_ns, finish - origin AS end_ns, duration_ns,
            number <= warmup_count AS is_warmup, is_whole, coalesce(copies, 0) AS copies,
            coalesce(bytes, 0) AS bytes, coalesce(transfer_ns, 0) AS transfer_ns,
            CASE WHEN has_kernel_times = 1 THEN coalesce(busy, 0) END AS gpu_busy_ns,
            pid, rank, host, job
        FROM steps JOIN shown.processes USING (process) JOIN shown.loops USING (process)
        LEFT JOIN moved USING (process, number)
        LEFT JOIN (SELECT process, purpose AS number, busy FROM busy_within('timed'))
            USING (process, number)
        ORDER BY start_ns, process
    """,
}

_NUMBER, _TEXT = pa.int64(), pa.string()
_SITE = {"file": _TEXT, "line": _NUMBER, "function": _TEXT}
_ARRAYS = {
    "id": _NUMBER,
    **dict.fromkeys(("name", "device_name", "named_by", "distinction", "direction"), _TEXT),
    **dict.fromkeys(("copies", "inferred_copies", "bytes", "segments"), _NUMBER),
    "contiguous": pa.bool_(),
    "host_memory": _TEXT,
    "time_ns": _NUMBER,
    "time_basis": _TEXT,
    **dict.fromkeys(("host_ns", "wait_ns", "device_ns"), _NUMBER),
    **_SITE,
    "source": _TEXT,
    **dict.fromkeys(SPREAD_COLUMNS, _NUMBER),
    "staging": _TEXT,
    "staging_ns": _NUMBER,
    "shape": pa.list_(_NUMBER),
    "dtype": _TEXT,
    **dict.fromkeys(("step_copies", "step_bytes"), pa.float64()),
    "step_time_ns": _NUMBER,
}
_FINDINGS = {
    "id": _NUMBER,
    "kind": _TEXT,
    "array_ids": pa.list_(_NUMBER),
    "saving_ns": _NUMBER,
    **dict.fromkeys(("saving_basis", "problem", "fix"), _TEXT),
    **_SITE,
    "evidence": _TEXT,
    "ranks": pa.list_(_NUMBER),
    "worst_rank": _NUMBER,
    "is_rough": pa.bool_(),
    "changed_line": _TEXT,
}


class ReportTables:
    """The tables that can be made from a report alone, without reading each copy."""

    HELD = frozenset((Table.ARRAYS, Table.FINDINGS))

    def __init__(self, report: Report) -> None:
        self.report = report

    def read(self, table: Table) -> pa.RecordBatchReader:
        arrays = map(flattened, self.report.arrays)
        findings = (
            flattened(finding) | {"id": number, "evidence": json.dumps(finding.evidence)}
            for number, finding in enumerate(self.report.findings, 1)
        )
        held = {Table.ARRAYS: (arrays, _ARRAYS), Table.FINDINGS: (findings, _FINDINGS)}
        return table_of(*held[table]).to_reader()


class Tables(ReportTables):
    """All the tables. This adds the schema `shown` to the analysis's database."""

    def __init__(self, analysis: Analysis) -> None:
        super().__init__(analysis.report)
        self.database = analysis.database
        add_lookups(analysis)
        self.database.rows(resources.files(__package__).joinpath("tables.sql").read_text())

    def read(self, table: Table) -> pa.RecordBatchReader:
        """Finish one reader before asking for the next."""
        return super().read(table) if table in self.HELD else self.database.batches(_QUERIES[table])
