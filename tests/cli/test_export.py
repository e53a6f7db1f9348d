"""xfertrace export. Perfetto's own schema reads what is written for it."""

import csv
import shutil
from collections import Counter, defaultdict
from types import SimpleNamespace

import pyarrow.parquet
import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2 as schema

from support.constructed import CALL, MEGABYTE, MICROSECOND, MILLISECOND, Machine
from support.tracing import TRACES, Recording, xfertrace
from xfertrace.commands.export import Format, export
from xfertrace.errors import XfertraceError
from xfertrace.output.export.destination import replacing
from xfertrace.output.export.tables import Table
from xfertrace.output.export.tracks import Tracks


def packets_of(path):
    trace = schema.Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size
    assert trace.packet[0].sequence_flags == schema.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED
    assert {packet.trusted_packet_sequence_id for packet in trace.packet} == {1}
    return trace.packet


def begun(packet, texts, track):
    event = packet.track_event
    arguments = {
        texts["debug_annotation_names", a.name_iid]: a.int_value
        if a.HasField("int_value")
        else texts["debug_annotation_string_values", a.string_value_iid]
        for a in event.debug_annotations
    }
    return SimpleNamespace(
        name=texts["event_names", event.name_iid],
        category=texts["event_categories", event.category_iids[0]],
        start=packet.timestamp,
        finish=None,
        track=track,
        flows=list(event.flow_ids),
        arguments=arguments,
    )


def perfetto_slices(paths, output):
    """Paired as Perfetto does it: in order of time, each end closes its track's latest slice."""
    export(paths, Format.PERFETTO, str(output))
    texts, tracks, events = {}, {}, []
    for packet in packets_of(output):
        for field, entries in packet.interned_data.ListFields():
            for entry in entries:
                texts[field.name, entry.iid] = getattr(entry, "name", None) or entry.str.decode()
        if packet.HasField("track_descriptor"):
            assert packet.track_descriptor.parent_uuid in (0, *tracks)
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        elif packet.HasField("track_event"):
            track = tracks[packet.track_event.track_uuid]
            is_end = packet.track_event.type == schema.TrackEvent.TYPE_SLICE_END
            events.append((packet.timestamp, track, not is_end and begun(packet, texts, track)))
    slices, unended = [], defaultdict(list)
    for time, track, new in sorted(events, key=lambda event: event[0]):
        if new:
            slices.append(new)
            unended[track.uuid].append(new)
        else:
            unended[track.uuid].pop().finish = time
    return slices


def slices_of(machine, directory):
    machine.report(directory)
    return perfetto_slices([directory], directory / "out.pftrace")


@pytest.mark.parametrize("name", ["runtime_forms", "opencl_forms"])
def test_perfetto_has_each_transfer_and_its_call(name, tmp_path):
    directory = shutil.copytree(TRACES / "format-1" / name, tmp_path / name)
    slices = perfetto_slices([directory], tmp_path / "out.pftrace")
    assert all(s.finish is not None for s in slices)
    calls = {flow: s for s in slices if s.track.HasField("thread") for flow in s.flows}
    on_device = [s for s in slices if " device " in s.track.name]
    assert sorted(calls) == sorted(s.flows[0] for s in on_device)
    copies = [s for s in on_device if s.category == "copy"]
    expected = Recording(directory).rows("FROM copies WHERE device_ns IS NOT NULL")
    assert expected
    assert Counter((s.arguments["bytes"], s.finish - s.start) for s in copies) == Counter(
        (row["bytes"], row["device_ns"]) for row in expected
    )
    assert all(calls[s.flows[0]].arguments["bytes"] >= s.arguments["bytes"] for s in copies)
    assert any(".c" in s.arguments["place"] for s in copies)


def test_perfetto_shows_each_kind_of_event(tmp_path):
    machine = Machine()
    machine.add("ranges", name=machine.string("all"), thread=1, start=machine.time, duration=10**8)
    machine.allocate("PINNED", MEGABYTE, MICROSECOND, function="cuMemHostAlloc")
    machine.kernel(MILLISECOND, "blur")
    machine.copy("rho", MEGABYTE)
    machine.wait(function="cuCtxSynchronize")
    error = {"result": 2, "error": machine.string("OUT_OF_MEMORY")}
    machine.call("ALLOCATE", CALL, "cuMemAlloc", returned=error)
    machine.add("calls", time=machine.time, kind="WAIT", thread=1, function=machine.string("hung"))
    slices = slices_of(machine, tmp_path)
    stream = "CUDA device 0, stream 1"
    transfer = 40 * MICROSECOND
    assert {
        (s.track.name, s.category, s.name, s.finish and s.finish - s.start) for s in slices
    } == {
        ("NVTX", "nvtx", "all", 10**8),
        ("", "pinning", "cuMemHostAlloc", MICROSECOND),
        ("", "launch", "launch blur", CALL),
        (stream, "kernel", "blur", MILLISECOND),
        ("", "call", "cuCall", 0),
        ("", "copy", "rho", MILLISECOND + transfer + CALL),
        ("", "wait", "waiting for earlier work", MILLISECOND),
        (stream, "copy", "rho", transfer),
        ("", "wait", "cuCtxSynchronize", MICROSECOND),
        ("", "failure", "cuMemAlloc: OUT_OF_MEMORY", CALL),
        ("", "wait", "hung", None),
    }
    for copy in (s for s in slices if s.category == "copy"):
        wanted = {"bytes": MEGABYTE, "host_memory": "pinned", "direction": "HtoD"}
        assert wanted.items() <= copy.arguments.items()


def test_slices_that_overlap_keep_their_own_ends(tmp_path):
    machine = Machine()
    spans = [(0, 50), (10, 90), (20, 30), (20, 95), (50, 60), (60, 60), (60, 70)]
    origin = machine.time
    for start, finish in spans:
        name, duration = machine.string(f"{start}-{finish}"), finish - start
        launch = machine.call("KERNEL", 1, stream=1, kernel=name)
        machine.on_device(launch, origin + start, duration, 1, kind="KERNEL")
        machine.add("ranges", name=name, thread=1, start=origin + start, duration=duration)
    slices = slices_of(machine, tmp_path)
    for category in ("kernel", "nvtx"):
        own = sorted((s.start, s.finish, s.name) for s in slices if s.category == category)
        assert own == [(start, finish, f"{start}-{finish}") for start, finish in spans]


def test_slices_are_the_same_however_many_are_encoded_at_once(tmp_path, monkeypatch):
    directory = shutil.copytree(TRACES / "format-1/runtime_forms", tmp_path / "trace")
    whole = perfetto_slices([directory], tmp_path / "whole.pftrace")
    monkeypatch.setattr("xfertrace.output.export.perfetto._SLICES_AT_ONCE", 3)
    assert len(whole) > 3
    assert perfetto_slices([directory], tmp_path / "pieces.pftrace") == whole


def test_a_sort_that_meets_the_limit_on_memory_is_done_again_without_it(tmp_path, monkeypatch):
    directory = shutil.copytree(TRACES / "format-1/runtime_forms", tmp_path / "trace")
    whole = perfetto_slices([directory], tmp_path / "whole.pftrace")
    describe = Tracks.__init__

    def describe_and_limit(tracks, database, writer):
        describe(tracks, database, writer)
        [used] = database.row("SELECT sum(memory_usage_bytes) FROM duckdb_memory()").values()
        database.rows(f"SET memory_limit = '{used + (1 << 18)}B'")

    monkeypatch.setattr(Tracks, "__init__", describe_and_limit)
    assert perfetto_slices([directory], tmp_path / "limited.pftrace") == whole


def test_one_pid_on_two_hosts_is_two_processes(tmp_path):
    for host in "ab":
        machine = Machine(host=host.encode())
        machine.add("threads", id=1, system_id=1)
        machine.wait()
        (tmp_path / host).mkdir()
        machine.report(tmp_path / host)
    first, second = perfetto_slices([tmp_path / "a", tmp_path / "b"], tmp_path / "out")
    assert first.track.thread.pid != second.track.thread.pid
    assert first.track.thread.tid != second.track.thread.tid


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    machine = Machine()
    for _ in range(10):
        machine.copy('=cmd("a,b")', 10 * MEGABYTE, pinned=False)
    machine.report(directory := tmp_path_factory.mktemp("trace"))
    return directory / "made-up.xft"


def test_a_directory_gets_every_table(trace, tmp_path):
    xfertrace("export", trace, "--format", "csv", "-o", tmp_path / "new/out")
    tables = {
        path.name: list(csv.DictReader(path.read_text().splitlines()))
        for path in (tmp_path / "new/out").iterdir()
    }
    assert sorted(tables) == ["arrays.csv", "copies.csv", "findings.csv", "kernels.csv"]
    cells = [(row["name"], row["bytes"], row["line"]) for row in tables["copies.csv"]]
    assert cells == [('\'=cmd("a,b")', "10000000", "")] * 10
    assert tables["findings.csv"][0]["array_ids"] == "[1]"


@pytest.mark.parametrize(("table", "rows"), [(None, 10), (Table.ARRAYS, 1)])
def test_a_file_gets_one_table(trace, tmp_path, table, rows):
    (path := tmp_path / "out.parquet").write_text("an earlier export")
    export([trace], Format.PARQUET, str(path), table)
    assert pyarrow.parquet.read_table(path)["name"].to_pylist() == ['=cmd("a,b")'] * rows
    assert list(tmp_path.iterdir()) == [path]


def test_a_trace_is_never_overwritten(trace, tmp_path):
    (tmp_path / "link").symlink_to(trace)
    shutil.copy(trace, tmp_path / "renamed")
    for output in (trace, f"{trace}.names", tmp_path / "link", tmp_path / "renamed"):
        with pytest.raises(XfertraceError, match="is a trace"):
            export([trace], Format.PERFETTO, str(output))


@pytest.mark.parametrize(
    ("form", "output", "table", "message"),
    [
        (Format.CSV, "out.parquet", None, "end it with .csv"),
        (Format.CSV, "file/out.csv", None, "cannot write"),
        (Format.PERFETTO, "out", Table.COPIES, "no tables"),
        (Format.PERFETTO, ".", None, "not a regular file"),
    ],
)
def test_bad_outputs(trace, tmp_path, form, output, table, message):
    (tmp_path / "file").touch()
    with pytest.raises(XfertraceError, match=message):
        export([trace], form, str(tmp_path / output), table)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_an_interrupted_export_changes_nothing(tmp_path):
    def interrupted():
        with replacing([old, tmp_path / "new/out.csv"]) as outs:
            for out in outs:
                out.write(b"half")
            raise KeyboardInterrupt

    (old := tmp_path / "old.csv").write_text("whole")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "whole")
