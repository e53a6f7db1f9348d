"""Which rows there are, and what they are called."""

import json
import re
import shutil

import pytest

from support.tracing import BIN, PROGRAMS, STAND_IN, by_size, execute, record, warns
from xfertrace.naming.binary import Module
from xfertrace.naming.name import Naming
from xfertrace.naming.places import user_path
from xfertrace.naming.stacks import Frame, plain_name
from xfertrace.naming.thrust import entry_into_thrust


def lines_with(text):
    lines = (PROGRAMS / "arrays.cpp").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if text in line]


@pytest.fixture
def program(tmp_path):
    return shutil.copy(BIN / "arrays", tmp_path / "arrays")


def trace(program):
    return record(program.parent / "traces", program, env=STAND_IN)


def rebuild(program):
    shutil.copy(BIN / "lifetimes", program)


def test_a_helper_gives_a_row_for_each_array_and_slices_give_one(program):
    rows = by_size(trace(program).report())
    assert {size: (r["name"], r["device_name"], r["copies"]) for size, r in rows.items()} == {
        1001: ("rho", "device_rho", 5),
        1002: ("energy", "shared", 4),
        1003: ("mask", "shared", 4),
        100: ("rho", "scratch", 8),
    }
    assert (rows[100]["distinction"], rows[1002]["distinction"]) == ("with scratch", None)
    assert rows[100]["sites"][0]["file"] == str(PROGRAMS / "arrays.cpp")


def test_without_names_a_helpers_arrays_are_told_apart_by_caller(program, monkeypatch):
    monkeypatch.setattr("xfertrace.naming.namer.Namer.name", lambda *_: Naming())
    rows = by_size(trace(program).report())
    assert {size: row["copies"] for size, row in rows.items()} == {
        1001: 5,
        1002: 4,
        1003: 4,
        100: 8,
    }
    [line] = lines_with("upload(shared, mask)")
    assert (rows[1003]["name"], rows[1003]["device_name"]) == (
        f"main (arrays.cpp:{line})",
        "shared",
    )
    assert rows[1001]["device_name"] == "device_rho"


@pytest.mark.parametrize("place", [".", ".debug"])
def test_a_separate_debug_file_is_used(program, place):
    debug = program.parent / place / "arrays.dbg"
    debug.parent.mkdir(exist_ok=True)
    execute("objcopy", "--only-keep-debug", program, debug)
    execute("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", program)
    assert by_size(trace(program).report())[1002]["name"] == "energy"


def test_without_debug_information_there_are_functions_and_a_hint(program):
    execute("strip", "--strip-debug", program)
    report = trace(program).report()
    assert re.fullmatch(r"upload \(arrays\+0x\w+\)", by_size(report)[1002]["name"])
    assert len(report["arrays"]) == 4
    assert warns(report, "Build arrays with -g")


def test_a_stripped_program_has_addresses_and_still_its_rows(program):
    execute("strip", program)
    rows = by_size(trace(program).report())
    assert len(rows) == 4
    assert all(re.fullmatch(r"arrays\+0x\w+", row["name"]) for row in rows.values())


@pytest.mark.parametrize("has_build_id", [True, False])
def test_a_rebuilt_program_lends_no_names(program, has_build_id):
    if not has_build_id:
        execute("objcopy", "--remove-section=.note.gnu.build-id", program)
    recording = trace(program)
    rebuild(program)
    report = recording.report()
    assert {site["line"] for row in report["arrays"] for site in row["sites"]} == {None}
    assert warns(report, "has changed since the run")
    assert not warns(report, "with -g")


def test_names_that_were_resolved_once_outlive_the_program(program):
    recording = trace(program)
    first = recording.report()
    program.unlink()
    assert recording.report() == first
    assert by_size(first)[1002]["name"] == "energy"


def test_a_replaced_trace_takes_no_names_from_the_old_side_file(program):
    recording = trace(program)
    [file] = recording.files
    recording.report()
    side_file = file.with_suffix(".xft.names")
    side_file.write_text(side_file.read_text().replace("energy", "of_the_old_run"))
    assert by_size(recording.report())[1002]["name"] == "of_the_old_run"
    [newer] = set(trace(program).files) - {file}
    newer.replace(file)
    report = recording.report()
    assert by_size(report)[1002]["name"] == "energy"
    assert "of_the_old_run" not in str(report) + side_file.read_text()
    program.unlink()
    assert recording.report() == report


@pytest.mark.parametrize("content", ["", "[1]", json.dumps({"version": 99})])
def test_a_side_file_that_cannot_be_used_is_named_and_kept(program, content):
    recording = trace(program)
    side_file = recording.files[0].with_suffix(".xft.names")
    side_file.write_text(content)
    report = recording.report()
    assert by_size(report)[1002]["name"] == "energy"
    assert warns(report, side_file.name)
    assert side_file.read_text() == content


def test_a_directory_that_takes_no_side_file_still_reports(program, monkeypatch):
    def refuse(*_):
        raise PermissionError

    # Permissions would not stop root.
    monkeypatch.setattr("pathlib.Path.touch", refuse)
    recording = trace(program)
    assert by_size(recording.report())[1002]["name"] == "energy"
    assert list(recording.directory.iterdir()) == recording.files


def test_a_later_report_writes_the_side_file_that_the_first_could_not(program, monkeypatch):
    def refuse(*_):
        raise PermissionError

    recording = trace(program)
    with monkeypatch.context() as patch:
        patch.setattr("pathlib.Path.replace", refuse)
        first = recording.report()
    assert list(recording.directory.iterdir()) == recording.files
    recording.report()
    program.unlink()
    assert recording.report() == first


def frame(path, function=None, file=None):
    return Frame(Module(path.encode(), "", False), 1, function, file, file and 1)


USER = frame("/home/app", "solve", "/home/app.cu")


@pytest.mark.parametrize(
    "inner",
    [
        [
            frame("/home/app", "libcudart_static_1f"),
            frame("/home/app"),
            frame("/home/app", "cudaMemcpy"),
        ],
        [frame("/opt/libcudart.so.13"), frame("/opt/libcublas.so.13", "cublasSetMatrix")],
        [frame("/home/app", "copy", "/usr/local/cuda/include/cccl/thrust/copy.h")],
        [frame("/home/app", "enqueueWriteBuffer", "/home/third/CL/opencl.hpp")],
        [frame("/usr/lib/x86_64-linux-gnu/libclblast.so.1", "clblast::Gemm")],
    ],
)
def test_runtimes_and_wrappers_are_not_the_users_site(inner):
    assert user_path([*inner, USER, frame("/lib/libc.so.6", "__libc_start_main")]) == [USER]


def test_a_users_function_may_be_named_like_cudas():
    own = frame("/home/app", "cudaUpload", "/home/app.cu")
    assert user_path([frame("/home/app", "cudaMemcpy"), own, USER]) == [own, USER]


def test_under_an_interpreter_the_site_is_the_librarys():
    library = frame("/env/site-packages/torch/lib/libtorch_cuda.so", "at::native::copy")
    interpreter = frame("/env/bin/python3.12", "_PyEval_EvalFrameDefault", "/src/ceval.c")
    assert user_path([frame("/env/libcudart.so.13"), library, interpreter]) == [library]


@pytest.mark.parametrize(
    ("function", "plain"),
    [
        ("step", "step"),
        ("void at::copy<std::pair<int, long> >(at::Tensor&, bool) [clone .cold]", "at::copy"),
        ("(anonymous namespace)::Solver::upload() const", "Solver::upload"),
        ("Grid<float>::operator<<(int)", "Grid::operator<<"),
        ("operator()", "operator()"),
        ("upload<float>", "upload"),
    ],
)
def test_plain_names(function, plain):
    assert plain_name(function) == plain


@pytest.mark.parametrize(
    ("function", "entered"),
    [
        ("thrust::v3::copy", "copy"),
        ("thrust::v3::reference::operator=", "operator="),
        ("thrust::reference::operator thrust::reference::type", "operator thrust::reference::type"),
    ],
)
def test_the_function_of_thrust_that_was_entered(function, entered):
    frames = [
        frame("/home/app", function, "/usr/local/cuda/include/thrust/reference.h"),
        frame("/home/app", "main", "/home/app.cu"),
    ]
    assert entry_into_thrust(frames) == (1, entered)
