"""The native pass: its files, its sorts on disk, and what it does when the disk fails it."""

import errno
import random
import resource

import duckdb
import pyarrow.parquet
import pytest

from support.constructed import MICROSECOND, Machine
from support.protobuf import chunk_message, framed_chunk, framed_file, official_rows, parse
from support.tracing import TRACES, Recording, xfertrace
from xfertrace.trace import tabulation
from xfertrace.trace.jobs import select


def tables_of(path):
    """As pyarrow reads them, which shares no code with our writer or with DuckDB's reader."""
    with tabulation.tabulated(dict(enumerate(select([path]).files))) as directory:
        tables = {f.stem: pyarrow.parquet.read_table(f) for f in directory.glob("*.parquet")}
        for name, table in tables.items():
            ours = duckdb.read_parquet(f"{directory}/{name}.parquet")
            assert pyarrow.table(ours).cast(table.schema) == table, name
    return tables


@pytest.mark.parametrize("name", ["driver_forms", "opencl_maps", "torch"])
def test_raw_tables_hold_what_the_official_protobuf_reads(name):
    [path] = Recording(TRACES / "format-1" / name).files
    tables = tables_of(path)
    official = official_rows(parse(path).chunks)
    for long in ("calls", "copies", "returns", "device_work"):
        del official[long]
    assert {"stacks", "strings", "modules", "memory"} <= official.keys()
    for table, rows in official.items():
        assert tables[f"raw.{table}"].select(list(rows[0])).to_pylist() == rows, table


def test_a_table_of_several_row_groups_has_its_values_and_their_bounds(tmp_path):
    def step(size, source_step, is_timed):
        copy = {"direction": "HtoD", "bytes": size, "source_delta": source_step}
        return chunk_message(
            calls=[{"time_delta": 1000, "blocking": True, "copies": [copy]}],
            returns=[{"call_delta": 1, "duration": 500, "correlation_delta": 1}],
            device_work=[
                {
                    "correlation_delta": 1,
                    "start_delta": 1000,
                    "duration": 9,
                    "untimed": not is_timed,
                }
            ],
        ).SerializeToString()

    # Steps of the source take every width of bits, and wrap around.
    plan = [(7, 0, True)] * 5000 + [(7, 0, False)] * 5000
    plan += [(n, (1 << n // 130) * (n % 2), n % 3 == 0) for n in range(63 * 130)]
    plan += [(9, 1, True)] * 110_001
    made = {key: step(*key) for key in set(plan)}
    (tmp_path / "long.xft").write_bytes(framed_file(framed_chunk(b"".join(map(made.get, plan)))))
    copies = tables_of(tmp_path)["copies"].sort_by("id")
    sources = [0]
    for _, source_step, _ in plan:
        sources.append((sources[-1] + source_step + 2**63) % 2**64 - 2**63)
    assert copies["bytes"].to_pylist() == [size for size, _, _ in plan]
    assert copies["source"].to_pylist() == sources[1:]
    assert copies["device_ns"].to_pylist() == [9 if is_timed else None for _, _, is_timed in plan]

    with tabulation.tabulated(dict(enumerate(select([tmp_path]).files))) as directory:
        file = pyarrow.parquet.ParquetFile(directory / "copies.parquet")
        assert file.num_row_groups == 2
        for number in range(2):
            rows, about = file.read_row_group(number), file.metadata.row_group(number)
            for name in ("bytes", "source", "device_ns", "blocking", "hash"):
                told = about.column(rows.column_names.index(name)).statistics
                known = rows[name].drop_null().to_pylist()
                assert told.null_count == rows[name].null_count
                assert not known or (told.min, told.max) == (min(known), max(known))


@pytest.fixture(scope="module")
def disordered(tmp_path_factory):
    """Its calls' times, its device records and its ranges of memory each come in a random order."""
    chance, machine = random.Random(1), Machine()
    starts = [machine.time + slot * 50 * MICROSECOND for slot in range(1500)]
    chance.shuffle(starts)
    for start in starts:
        machine.time = start
        copy = {"direction": "HtoD", "bytes": 8, "target": 8 * chance.randrange(200)}
        machine.call("COPY", 9000, copy=copy, stream=1, blocking=True)
    for number in chance.sample(range(1, len(starts) + 1), len(starts)):
        machine.on_device(number, starts[number - 1] + 1000, number, 1)
    directory = tmp_path_factory.mktemp("disordered")
    machine.write(directory / "made-up.xft")
    return directory


def test_sorts_that_spill_give_the_same_tables(disordered, monkeypatch):
    in_memory = tables_of(disordered)
    monkeypatch.setattr(tabulation, "BUFFER_BYTES", 2048)
    monkeypatch.setattr(tabulation, "CACHED_FROM_BYTES", 0)
    spilled = tables_of(disordered)
    assert (spilled["all_calls"], spilled["repeats"]) == (
        in_memory["all_calls"],
        in_memory["repeats"],
    )
    assert spilled["copies"] == in_memory["copies"]
    copies = in_memory["copies"].to_pydict()
    assert copies["start"] == sorted(copies["start"])
    assert copies["device_ns"] == copies["call"]
    assert sum(in_memory["repeats"]["copies"].to_pylist()) == 1500 - len(set(copies["target"]))


def test_a_long_trace_is_tabulated_once(disordered, monkeypatch):
    monkeypatch.setattr(tabulation, "CACHED_FROM_BYTES", 0)
    first = Recording(disordered).rows("FROM copies")
    monkeypatch.delattr(tabulation, "_tabulate")
    assert Recording(disordered).rows("FROM copies") == first


def test_a_missing_scratch_directory_is_an_error_of_the_disk(disordered, tmp_path, monkeypatch):
    monkeypatch.setattr(tabulation, "BUFFER_BYTES", 2048)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(OSError) as raised:  # noqa: PT011
        tabulation._tabulate({0: select([disordered]).files[0]}, tmp_path, has_threads=True)
    assert raised.value.errno == errno.ENOENT


def test_a_disk_without_room_is_named(disordered):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    done = xfertrace("report", disordered, preexec_fn=limit, status=2)
    assert done.stderr == (
        "xfertrace: cannot keep temporary tables (File too large); set TMPDIR to a larger disk\n"
    )
