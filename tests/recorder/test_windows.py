"""Recording only a part of a run, as the settings and the program choose."""

import json
import sys

import pytest

from support.directives import gcc_program
from support.expectations import assert_whole
from support.processes import await_true
from support.protobuf import parse
from support.pythons import ENV
from support.tracing import BIN, BUILD, STAND_IN, Recording, by_size, execute, record, xfertrace
from support.windows import record_words, serving, sizes
from xfertrace.installation import recorder_library
from xfertrace.naming.stacks import stacks_of

LARGE = 1 << 20


def records(recording, table):
    return [
        row
        for file in recording.files
        for chunk in parse(file).chunks
        for row in getattr(chunk, table)
    ]


def uploaded(recording):
    return [copy.bytes for call in records(recording, "calls") for copy in call.copies]


@pytest.mark.parametrize("route", ["dlsym", "resolver"])
def test_the_profiler_api_opens_and_closes_windows(tmp_path, route):
    words = "set-up upload 1 start upload 2 start upload 3 stop upload 4 stop start upload 5"
    recording = record_words(tmp_path, "profiler-api", words, route)
    assert uploaded(recording) == [2, 3, 5]
    assert len(recording.rows("FROM windows")) == 2


@pytest.mark.parametrize(
    ("capture", "words", "expected"),
    [
        ("", "set-up upload 1 start upload 2 stop push a upload 3 pop", [1, 2, 3]),
        ("manual", "set-up start push a upload 1", []),
        ("range:a", "push a pop set-up upload 1 push b upload 2 push a upload 3 pop upload 4", [3]),
        ("range:a", "push a set-up upload 1 push a push b pop pop upload 2 pop upload 3", [1, 2]),
        ("range:a", "set-up begin a upload 1 push a end upload 2 pop upload 3", [1, 2]),
        ("range:a", "set-up push a begin a pop serve 1 end upload 3", [64]),
        ("range:a", "set-up push ab start upload 1", []),
        ("profiler-api", "start set-up upload 1 fork set-up upload 2 start upload 3", [1, 3]),
    ],
)
def test_which_copies_are_recorded(tmp_path, capture, words, expected):
    assert sorted(uploaded(record_words(tmp_path, capture, words))) == expected


def test_what_was_made_before_a_window_is_known_in_it(tmp_path):
    words = "set-up capture 7 upload 1 push outer start launch 1 upload 2 replay stop upload 3 pop"
    recording = record_words(tmp_path, "profiler-api", words)
    report = recording.report()
    assert_whole(report)
    assert {(row["name"], row["host_memory"]) for row in report["arrays"]} == {("batch", "pinned")}
    with recording.database() as database:
        stacks = stacks_of(database, {})[0]
        plain, replayed = database.rows("FROM group_totals ORDER BY start")
        kinds = [row["kind"] for row in database.rows("FROM calls ORDER BY start")]
        texts = {row["id"]: row["text"] for row in database.rows("FROM raw.strings")}
        launch = database.row("FROM calls WHERE kind = 'KERNEL'")
        [stream] = database.rows("FROM raw.streams")
        [outer] = database.rows("FROM raw.ranges")
    assert kinds == ["KERNEL", "COPY", "WAIT", "GRAPH"]
    assert "set_up" in stacks.user_path(plain["allocation_stack"])[0].function
    assert "capture" in stacks.user_path(replayed["stack"])[0].function
    assert plain["time_basis"] == replayed["time_basis"] == "measured"
    assert (texts[launch["kernel"]], texts[launch["range"]]) == (b"advance", b"outer")
    assert (stream["id"], stream["order"]) == (launch["stream"], "INDEPENDENT")
    assert outer["name"] == launch["range"]


def test_memory_that_is_replaced_between_windows_is_other_memory(tmp_path):
    words = "set-up map 100 start download 1 stop unmap 100 map 200 unmap 200 map 300"
    recording = record_words(tmp_path, "profiler-api", f"{words} start download 2 stop")
    assert recording.rows("""
        SELECT m.bytes, m.released IS NOT NULL AS is_freed, m.is_kept
        FROM copies c JOIN blocks m ON m.id = c.source_memory ORDER BY c.start
    """) == [
        {"bytes": 100, "is_freed": True, "is_kept": False},
        {"bytes": 300, "is_freed": False, "is_kept": False},
    ]
    assert 200 not in [memory.bytes for memory in records(recording, "memory")]


def test_no_copy_is_compared_with_one_from_an_earlier_window(tmp_path):
    twice = f"start upload {LARGE} upload {LARGE} stop "
    recording = record_words(tmp_path, "profiler-api", "set-up " + 2 * twice)
    assert [bool(row.earlier) for row in records(recording, "comparisons")] == 2 * [False, True]


def test_neither_memory_nor_the_trace_grows_between_windows(tmp_path):
    requests = 1000
    recording = Recording(tmp_path)
    with serving(recording.directory, "profiler-api") as server:
        before = server.do("start serve 2 stop serve 10")
        await_true(lambda: len(records(recording, "device_work")) == 4)
        [file] = recording.files
        committed = sum(chunk.committed for chunk in parse(file).chunks)
        assert server.do(f"serve {requests}") - before < 8 * requests
        assert sum(chunk.committed for chunk in parse(file).chunks) == committed
        server.do("start serve 1 stop")
        server.end()
    assert uploaded(recording) == 3 * [64]
    assert len(records(recording, "ranges")) == 2 * 3
    assert len(records(recording, "streams")) < 10


def test_threads_that_open_and_close_windows_at_once_lose_nothing(tmp_path):
    recording = record_words(tmp_path, "range:request 0", "set-up crowd 300")
    assert_whole(recording.report())
    assert recording.rows("""
        SELECT count(*) FILTER (name.text = 'request 0') AS chosen,
            count(*) FILTER (m.id IS NULL OR s.id IS NULL) AS undefined
        FROM copies c JOIN raw.strings name ON name.id = c.range
        LEFT JOIN blocks m ON m.id = c.target_memory LEFT JOIN raw.streams s ON s.id = c.stream
    """) == [{"chosen": 4 * 30, "undefined": 0}]


def test_an_armed_process_ends_with_its_last_thread_and_is_watched_until_then(tmp_path):
    words = "set-up leave sleep 2800 upload 1"
    assert uploaded(record_words(tmp_path, "", words, env={"XFERTRACE_DELAY": 2.3})) == [1]


def test_a_delay_and_a_duration_pass_while_the_program_is_idle(tmp_path):
    env = {"XFERTRACE_DELAY": 0.3, "XFERTRACE_DURATION": 0.2}
    recording = Recording(tmp_path)
    with serving(tmp_path, "", env) as server:
        await_true(lambda: any(window.finish for window in records(recording, "windows")))
        server.do("upload 1")
        server.end()
    [process], [_, window] = (records(recording, table) for table in ("processes", "windows"))
    assert process.window_settings == b"XFERTRACE_DELAY=0.3 XFERTRACE_DURATION=0.2"
    assert window.start - process.start_time >= 300_000_000
    assert window.finish - window.start == 200_000_000
    assert uploaded(recording) == []


def test_a_duration_is_the_sum_of_the_windows(tmp_path):
    words = "set-up start upload 1 stop sleep 600 start upload 2 sleep 600 stop start upload 3"
    recording = record_words(tmp_path, "profiler-api", words, env={"XFERTRACE_DURATION": 0.5})
    [total] = recording.rows("SELECT sum(finish - start) AS time FROM windows")
    assert total["time"] == 500_000_000
    assert 3 not in sizes(recording)


def test_a_delay_holds_back_the_programs_own_switch(tmp_path):
    words = "set-up start upload 1"
    assert not uploaded(record_words(tmp_path, "profiler-api", words, env={"XFERTRACE_DELAY": 1e4}))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("capture", "range:"),
        ("capture", "nvtx"),
        ("delay", "-1"),
        ("delay", "5s"),
        ("duration", "0"),
        ("duration", "nan"),
    ],
)
def test_a_bad_value_is_ignored_with_a_warning(tmp_path, name, value):
    variable = f"XFERTRACE_{name.upper()}"
    recording = record_words(tmp_path, "", "set-up upload 1", env={variable: value})
    assert f"{variable}={value} is ignored: give" in recording.stderr
    assert uploaded(recording) == [1]


@pytest.mark.parametrize("flag", ["--capture=range:", "--delay=inf", "--duration=0"])
def test_run_refuses_a_bad_value(tmp_path, flag):
    assert "give a" in xfertrace("run", "-o", tmp_path, flag, "true", status=2).stderr


def test_run_passes_its_flags_on(tmp_path):
    flags = ("--capture", "range:a", "--delay", "0", "--duration", "1e3")
    words = "set-up upload 1 push a upload 2 pop upload 3"
    xfertrace("run", "-o", tmp_path, *flags, BIN / "windows", input=words, env=STAND_IN)
    assert list(by_size(json.loads(xfertrace("report", tmp_path, "--json").stdout))) == [2]


def test_staging_and_pythons_names_are_found_from_a_windows_first_copy(tmp_path):
    text = """
import ctypes
from framework import Tensor
driver, table = ctypes.PyDLL("libcuda.so.1"), Tensor(800_000)
for step in range(6):
    (driver.cuProfilerStart if step % 2 else driver.cuProfilerStop)()
    table.cuda(step=2)
"""
    env = ENV | {"XFERTRACE_CAPTURE": "profiler-api"}
    (tmp_path / "train.py").write_text(text)
    recording = record(tmp_path, sys.executable, tmp_path / "train.py", env=env)
    [row] = recording.report()["arrays"]
    assert (row["name"], row["copies"]) == ("table", 3)
    assert recording.rows("""
        SELECT count(DISTINCT call) AS staged, bool_and(time < finish) AS is_within
        FROM raw.stagings ASOF JOIN windows ON time >= start
    """) == [{"staged": 3, "is_within": True}]


def test_a_data_region_that_began_before_the_window_names_its_downloads(tmp_path):
    gcc_program("directives_c")
    (tmp_path / "region.c").write_text("""
        int cuProfilerStart(void);
        static float heat[50001], salt[50002];
        int main() {
        #pragma acc data copy(heat) copyout(salt)
          {
            cuProfilerStart();
          }
        }
    """)
    driver = BUILD / "stand_in/libcuda.so.1"
    flags = ("-g", "-O1", "-fopenacc", "-foffload=nvptx-none", "-no-pie")
    execute("gcc", *flags, tmp_path / "region.c", driver, "-o", tmp_path / "region")
    env = STAND_IN | {"XFERTRACE_CAPTURE": "profiler-api"}
    rows = record(tmp_path, tmp_path / "region", env=env).report()["arrays"]
    assert {(row["direction"], row["name"]) for row in rows} == {("DtoH", "heat"), ("DtoH", "salt")}


def test_opencl(tmp_path):
    env = {"XFERTRACE_CAPTURE": "range:chosen", "NVTX_INJECTION64_PATH": recorder_library()}
    recording = record(tmp_path, BIN / "opencl_windows", env=env)
    report = recording.report()
    assert_whole(report)
    rows = by_size(report)
    assert {size: row["host_memory"] for size, row in rows.items()} == {
        200: "pageable",
        201: "pinned",
    }
    assert rows[200]["name"] == "initial"
    assert all(copy["device_start"] for copy in recording.copies().values())
    assert len(records(recording, "memory")) == 2
