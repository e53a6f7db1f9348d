"""The command line."""

import csv
import json
import os
import re
import shutil
import signal
import subprocess
import sys

import pytest

from support.constructed import Machine
from support.tracing import BIN, STAND_IN, Recording, record_on_stand_in, total, warns, xfertrace
from xfertrace.installation import recorder_library


def report_json(*arguments):
    return json.loads(xfertrace("report", "--json", *arguments).stdout)


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    return record_on_stand_in(tmp_path_factory.mktemp("forms"), "driver_forms").directory


def test_json_keeps_the_contract(forms):
    report = report_json(forms)
    assert report["schema"] == 1
    assert report.keys() >= {
        *("complete", "lost_events", "unmatched_device_copies", "totals", "processes"),
        *("arrays", "findings", "failures", "warnings"),
    }
    assert report["processes"][0].keys() >= {"pid", "host", "rank", "command"}
    assert report["failures"][0].keys() >= {"call", "error", "suspects", "message"}
    rows = report["arrays"]
    assert rows[0].keys() >= {
        *("id", "name", "device_name", "named_by", "direction", "copies", "bytes", "segments"),
        *("contiguous", "host_memory", "time_ns", "time_basis", "host_ns", "wait_ns", "device_ns"),
    }
    assert rows[0]["sites"][0].keys() >= {"file", "line", "function"}
    assert [row["time_ns"] for row in rows] == sorted((r["time_ns"] for r in rows), reverse=True)
    for direction, sums in report["totals"].items():
        for key in ("copies", "bytes", "time_ns"):
            assert sums[key] == sum(row[key] for row in rows if row["direction"] == direction)


def test_csv_has_the_same_rows(forms):
    rows = csv.DictReader(xfertrace("report", "--csv", forms).stdout.splitlines())
    arrays = report_json(forms)["arrays"]
    assert {array["device_name"] for array in arrays} > {None}
    for row, array in zip(rows, arrays, strict=True):
        assert (row["name"], int(row["bytes"])) == (array["name"], array["bytes"])
        assert row["device_name"] == (array["device_name"] or "")
        assert row["contiguous"] == json.dumps(array["contiguous"])
        assert int(row["line"]) == array["sites"][0]["line"]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_the_terminal_report_fits_and_leads_with_the_answer(forms, encoding):
    text = xfertrace("report", forms, env={"PYTHONIOENCODING": encoding}).stdout
    lines = text.splitlines()
    assert max(map(len, lines)) <= 100
    totals, header = (line for line in lines if line.startswith("HtoD"))
    first = lines[lines.index(header) + 1]
    report = report_json(forms)
    # The program makes one call that fails, and only that may come before the answer.
    assert lines[2] == "Post-mortem"
    answer = lines.index("", 2) + 1
    assert lines[answer].startswith("No main loop was found. The work takes")
    assert lines.index(totals) == lines.index("", answer) + 2
    assert f" {total(report)[0]} " in totals
    assert first.startswith(next(r["name"] for r in report["arrays"] if r["direction"] == "HtoD"))
    assert re.search(r"^start-up +\d", text, re.MULTILINE)
    hidden = len(report["arrays"]) - len(report["totals"])
    assert f"{hidden} more rows" in xfertrace("report", forms, "--top", 1).stdout
    everything = xfertrace("report", forms, "--top", 0).stdout
    rows = re.findall(r"\d%.* (contiguous|strided)$", everything, re.MULTILINE)
    assert len(rows) == len(report["arrays"])


def test_running_twice_into_one_directory_doubles_nothing(tmp_path):
    record_on_stand_in(tmp_path, "lifetimes", "at_exit")
    [older] = (p["job"] for p in report_json(tmp_path)["processes"])
    record_on_stand_in(tmp_path, "lifetimes", "once")
    report = report_json(tmp_path)
    assert total(report) == (1, 1000)
    assert warns(report, older)
    assert total(report_json(tmp_path, "--job", older)) == (3, 3000)
    assert total(report_json(tmp_path, "--job", "all")) == (4, 4000)
    assert older in xfertrace("report", tmp_path, "--job", "other", status=2).stderr


def test_a_process_counts_once_however_it_is_named(tmp_path):
    [file] = record_on_stand_in(tmp_path, "lifetimes", "once").files
    shutil.copy(file, tmp_path / "copy.xft")
    assert total(report_json(tmp_path, file, file)) == (1, 1000)


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (None, "No such file or directory"),
        (b"", "the file is empty"),
        (b"x", "not an xfertrace trace"),
        (b"time,bytes\n" * 100, "not an xfertrace trace"),
        (b"\tXFTRACE\n\x15", "the file ends inside its header"),
    ],
)
def test_a_bad_file_gets_one_line_and_status_2(tmp_path, content, problem):
    path = tmp_path / "bad.xft"
    if content is not None:
        path.write_bytes(content)
    done = xfertrace("report", path, status=2)
    assert (done.stdout, done.stderr) == ("", f"xfertrace: {path}: {problem}\n")


def test_an_empty_directory_and_a_pipe_get_one_line(tmp_path):
    assert xfertrace("report", tmp_path, status=2).stderr.count("\n") == 1
    os.mkfifo(tmp_path / "pipe")
    assert "not a regular file" in xfertrace("report", tmp_path / "pipe", status=2).stderr


def test_a_bad_file_among_good_ones_is_named(tmp_path):
    record_on_stand_in(tmp_path, "lifetimes", "once")
    (tmp_path / "junk.xft").write_text("junk")
    report = report_json(tmp_path)
    assert total(report) == (1, 1000)
    assert warns(report, "junk.xft")


def test_strange_names_stay_text(tmp_path):
    directory = tmp_path / os.fsdecode(b"caf\xe9 [red]")
    directory.mkdir()
    program = shutil.copy(BIN / "lifetimes", directory / "\x1b[31m[bold]")
    command = ("run", "-o", directory, "./" + program.name, "once")
    text = xfertrace(*command, env=STAND_IN, cwd=directory).stderr
    assert "\x1b" not in text
    assert r"\x1b[31m[bold]" in text
    assert report_json(directory)["arrays"][0]["sites"][0]["function"] == "upload"


def test_run_reports_its_own_job_on_stderr_and_exits_as_the_program_did(tmp_path):
    for _ in range(2):
        command = ("run", "-o", tmp_path, "--", BIN / "lifetimes", "failing")
        done = xfertrace(*command, env=STAND_IN, status=7)
        assert done.stdout == ""
        assert re.search(r"^HtoD .* 1 +1\.00 kB", done.stderr, re.MULTILINE)
        assert "trace written" not in done.stderr


def test_run_dies_by_the_programs_signal(tmp_path):
    command = ("run", "-o", tmp_path, BIN / "lifetimes", "killed")
    assert "1,000" in xfertrace(*command, env=STAND_IN, status=-signal.SIGKILL).stderr


def test_run_passes_on_a_termination(tmp_path):
    script = "trap 'exit 9' TERM; echo ready; while :; do sleep 0.05; done"
    command = [sys.executable, "-m", "xfertrace", "run", "-o", tmp_path, "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait(60) == 9


def test_run_has_a_flag_for_each_setting(tmp_path):
    flags = ("--hash", "--notify", 2, "--timing", "sampled", "--cupti", "/some/libcupti.so")
    done = xfertrace("run", *flags, "--max-size", "2g", "sh", "-c", "env", cwd=tmp_path)
    assert set(done.stdout.splitlines()) >= {
        f"XFERTRACE_OUTPUT={tmp_path}",
        "XFERTRACE_HASH=1",
        "XFERTRACE_NOTIFY=2",
        "XFERTRACE_TIMING=sampled",
        "XFERTRACE_MAX_SIZE=2G",
        "XFERTRACE_CUPTI=/some/libcupti.so",
    }
    assert "512M" in xfertrace("run", "--max-size", "1.5G", "true", cwd=tmp_path, status=2).stderr


def test_run_is_the_drivers_tool_unless_there_is_one(tmp_path):
    command = ("run", "printenv", "CUDA_INJECTION64_PATH")
    assert xfertrace(*command, cwd=tmp_path).stdout == f"{recorder_library()}\n"
    assert xfertrace(*command, cwd=tmp_path, env={command[2]: "other.so"}).stdout == "other.so\n"


def test_a_reader_that_leaves_early_gets_no_complaint(forms):
    reading, writing = os.pipe()
    os.close(reading)
    for flags in ((), ("--json",)):
        command = [sys.executable, "-m", "xfertrace", "report", forms, *flags]
        done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (-signal.SIGPIPE, b"")
    os.close(writing)


def test_run_of_a_missing_program_exits_as_a_shell_would(tmp_path):
    assert "cannot run ./nothing" in xfertrace("run", "./nothing", cwd=tmp_path, status=127).stderr


def test_no_transfers_are_explained(tmp_path):
    assert "made no CUDA or OpenCL call" in xfertrace("run", "true", cwd=tmp_path).stderr
    record_on_stand_in(tmp_path, "cuda_scenarios", "no_copies")
    text = xfertrace("report", tmp_path).stdout
    assert "No transfers were recorded, and 1 kernel launch" in text
    assert "zero-copy" in text
    assert report_json(tmp_path)["totals"] == {}


def test_lost_calls_are_the_reason(tmp_path):
    Machine().write(tmp_path / "made-up.xft", lost_calls=5)
    text = xfertrace("report", tmp_path).stdout
    assert "may be among the calls that could not be written" in text
    assert "zero-copy" not in text


def test_a_driver_without_a_device_is_the_reason(tmp_path):
    record_on_stand_in(tmp_path, "lifetimes", "once", env={"STAND_IN_NO_DEVICE": 1}, status=1)
    assert "cuInit failed with CUDA_ERROR_NO_DEVICE" in xfertrace("report", tmp_path).stdout


def test_lib_prints_what_to_preload(tmp_path):
    library = xfertrace("lib").stdout.strip()
    record_on_stand_in(tmp_path, "lifetimes", "once", env={"LD_PRELOAD": library})
    assert total(Recording(tmp_path).report()) == (1, 1000)


@pytest.mark.parametrize(
    ("env", "line"),
    [
        ({}, r"ok +CUDA +traced a test copy on Stand-in 0\nok +CUDA times"),
        ({"STAND_IN_NO_DEVICE": 1}, r"no +CUDA +the driver finds no usable GPU"),
        ({"XFERTRACE_CUPTI": "/none"}, r"no +CUDA times +host times only: XFERTRACE_CUPTI"),
        ({"OCL_ICD_VENDORS": "/none"}, r"no +OpenCL +no platform is installed"),
    ],
)
def test_doctor(env, line):
    text = xfertrace("doctor", env=STAND_IN | env).stdout
    assert re.search(line, text)
    assert bool(re.search(r"ok +OpenCL times", text)) == ("OCL_ICD_VENDORS" not in env)


def test_the_example_shows_its_two_faults(tmp_path):
    xfertrace("run", "-o", tmp_path, BIN / "heat_opencl")
    rows = [row for row in report_json(tmp_path)["arrays"] if row["direction"] == "HtoD"]
    assert (rows[0]["name"], rows[0]["device_name"]) == (
        "plate.conductivity",
        "solver.conductivity",
    )
    assert (rows[0]["copies"], rows[0]["bytes"]) == (200, 200 * 4 * 1024 * 1024)
    assert [row["segments"] for row in rows if not row["contiguous"]] == [200 * 1024]


def test_commands_import_only_what_they_use(forms, tmp_path):
    def imported(*arguments):
        env = {"PYTHONPROFILEIMPORTTIME": 1, "XFERTRACE_CACHE": "off", "PMI_RANK": 1}
        log = xfertrace(*arguments, env=env, cwd=tmp_path).stderr
        return set(re.findall(r"\| +(\w+)\.", log))

    report = imported("report", forms)
    assert "duckdb" in report
    assert not report & {"pyarrow", "pandas", "numpy", "distributed", "loky"}
    assert not imported("run", "true") & {"pyarrow", "duckdb"}
