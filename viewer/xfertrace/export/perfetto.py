"""A job as a trace for ui.perfetto.dev."""

import functools
from importlib import resources
from typing import BinaryIO

import duckdb
import pyarrow as pa

from xfertrace.export.lanes import NEVER
from xfertrace.export.lookups import add_failures
from xfertrace.export.tables import Tables
from xfertrace.export.track_events import TrackEventWriter, integers
from xfertrace.export.tracks import Tracks
from xfertrace.trace.database import Database

# A call comes before the work that it starts, even within one nanosecond.
_SLICES = """
    SELECT * REPLACE (CASE WHEN finish < start THEN start ELSE finish END AS finish)
    FROM shown.slices s ORDER BY start, track DESC, s.finish DESC NULLS FIRST, process, owner
"""
# Few enough that their packets stay in the processor's cache.
_SLICES_AT_ONCE = 8192
_PLACEMENT = ("process", "track", "owner", "start", "finish")
# The part of a copy's call that was a wait is a slice within the call's.
_WAIT = {"category": "wait", "name": "waiting for earlier work"}


def _sorted_slices(database: Database) -> pa.RecordBatchReader:
    try:
        return database.batches(_SLICES)
    except duckdb.OutOfMemoryException:
        # An export that takes more memory is better than none.
        database.lift_memory_limit()
        return database.batches(_SLICES)


def _write_batch(batch: pa.RecordBatch, tracks: Tracks, writer: TrackEventWriter) -> None:
    slices = pa.Table.from_batches([batch]).drop_columns(list(_PLACEMENT))
    wait_row = len(slices)
    slices = pa.concat_tables([slices, pa.Table.from_pylist([_WAIT], slices.schema)])
    encoded = batch["track"].dictionary_encode()
    kinds = encoded.dictionary.to_pylist()
    rows = zip(
        range(len(batch)),
        integers(batch["process"]),
        integers(encoded.indices),
        integers(batch["owner"]),
        integers(batch["start"]),
        integers(batch["finish"], null=NEVER),
        integers(batch["wait_ns"], null=0),
        strict=True,
    )
    # A hit in the cache costs less than a call of the method.
    lanes_of = functools.cache(tracks.lanes)
    with writer.batch(slices):
        for row, process, kind, owner, start, finish, wait in rows:
            lanes = lanes_of(process, kinds[kind], owner)
            writer.begin_row(lanes.place(start, finish), start, row)
            if wait:
                writer.begin_row(lanes.place(start, min(start + wait, finish)), start, wait_row)


def write_perfetto(tables: Tables, out: BinaryIO) -> None:
    database = tables.database
    # The slices have wide rows, which are better sorted on disk than held.
    database.limit_memory()
    add_failures(database)
    database.rows(resources.files(__package__).joinpath("slices.sql").read_text())
    writer = TrackEventWriter(out)
    tracks = Tracks(database, writer)
    for batch in _sorted_slices(database):
        for first in range(0, len(batch), _SLICES_AT_ONCE):
            _write_batch(batch.slice(first, _SLICES_AT_ONCE), tracks, writer)
    tracks.close()
