"""A job as a trace for ui.perfetto.dev."""

from importlib import resources
from typing import BinaryIO

from xfertrace.export.lookups import add_failures
from xfertrace.export.tables import Tables
from xfertrace.export.track_events import TrackEventWriter
from xfertrace.export.tracks import NEVER, Tracks

# A call comes before the work that it starts, even within one nanosecond.
_SLICES = "FROM shown.slices ORDER BY start, track DESC, finish DESC NULLS FIRST, process, owner"


def write_perfetto(tables: Tables, out: BinaryIO) -> None:
    database = tables.database
    add_failures(database)
    database.rows(resources.files(__package__).joinpath("slices.sql").read_text())
    writer = TrackEventWriter(out)
    tracks = Tracks(database, writer)
    batches = database.batches(_SLICES)
    keys = batches.schema.names[batches.schema.names.index("flows") + 1 :]
    wait_index = keys.index("wait_ns")
    for batch in batches:
        for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            process, kind, owner, start, finish, category, name, flows, *values = row
            finish = NEVER if finish is None else max(finish, start)
            lanes = tracks.lanes(process, kind, owner)
            arguments = zip(keys, values, strict=True)
            writer.begin(lanes.place(start, finish), start, category, name, arguments, flows or ())
            if wait := values[wait_index]:
                track = lanes.place(start, min(start + wait, finish))
                writer.begin(track, start, "wait", "waiting for earlier work")
    tracks.close()
