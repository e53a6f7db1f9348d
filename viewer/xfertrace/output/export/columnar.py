"""A table as Parquet or CSV, a batch at a time."""

from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from xfertrace.output.report.formats import FORMULA_STARTS

_FORMULA = "^([" + "".join(f"\\x{ord(start):02x}" for start in FORMULA_STARTS) + "])"


def write_parquet(batches: pa.RecordBatchReader, out: BinaryIO) -> None:
    with pyarrow.parquet.ParquetWriter(out, batches.schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_batch(batch)


def _csv_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_list(column.type):
        items = pc.binary_join(column.cast(pa.list_(pa.string())), ", ")
        return pc.binary_join_element_wise("[", items, "]", "")
    if pa.types.is_string(column.type):
        return pc.replace_substring_regex(column, _FORMULA, r"'\1")
    return column


def _csv_table(table: pa.Table) -> pa.Table:
    return pa.table(list(map(_csv_column, table.columns)), names=table.column_names)


def write_csv(batches: pa.RecordBatchReader, out: BinaryIO) -> None:
    with pyarrow.csv.CSVWriter(out, _csv_table(batches.schema.empty_table()).schema) as writer:
        for batch in batches:
            writer.write_table(_csv_table(pa.Table.from_batches([batch])))
