"""A job as a trace for ui.perfetto.dev."""

from importlib import resources
from typing import BinaryIO

import duckdb
import pyarrow as pa

from xfertrace.output.export.lanes import Lanes, open_lanes
from xfertrace.output.export.lookups import add_failures
from xfertrace.output.export.tables import Tables
from xfertrace.output.export.track_events import TrackEventWriter
from xfertrace.output.export.tracks import Tracks
from xfertrace.trace.database import Database

# The order puts a call before the device work that it starts, even in the same nanosecond.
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


def _write_batch(
    batch: pa.RecordBatch, lanes: Lanes, tracks: Tracks, writer: TrackEventWriter
) -> None:
    slices = pa.Table.from_batches([batch]).drop_columns(list(_PLACEMENT))
    slices = pa.concat_tables([slices, pa.Table.from_pylist([_WAIT], slices.schema)])
    placed = lanes.place(batch)
    tracks.add_lanes(placed)
    writer.write_events(placed, tracks.of_lanes, slices)


def write_perfetto(tables: Tables, out: BinaryIO) -> None:
    database = tables.database
    # The slices have wide rows, which are better sorted on disk than held.
    database.limit_memory()
    add_failures(database)
    database.rows(resources.files(__package__).joinpath("slices.sql").read_text())
    writer = TrackEventWriter(out)
    tracks = Tracks(database, writer)
    with open_lanes() as lanes:
        for batch in _sorted_slices(database):
            for first in range(0, len(batch), _SLICES_AT_ONCE):
                _write_batch(batch.slice(first, _SLICES_AT_ONCE), lanes, tracks, writer)
        writer.write_events(lanes.finish(), tracks.of_lanes)
