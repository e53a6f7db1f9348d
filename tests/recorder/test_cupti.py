"""Which CUPTI library the recorder picks, and how it makes way for the program's own profiler."""

import shutil
import sys

import pytest

from support.libraries import build_library
from support.profilers import assert_handed_over, in_any_order, profile
from support.protobuf import parse
from support.tracing import BIN, BUILD, STAND_IN, execute, record, warns


def cupti_in(folder, name="libcupti.so.13"):
    folder.mkdir(parents=True)
    return shutil.copy(BUILD / "stand_in/libcupti.so.13", folder / name)


@pytest.fixture
def driver(tmp_path):
    """A folder with the stand-in driver, and no CUPTI."""
    (tmp_path / "driver").mkdir()
    shutil.copy(BUILD / "stand_in/libcuda.so.1", tmp_path / "driver")
    return tmp_path / "driver"


def searching(*folders):
    return {"LD_LIBRARY_PATH": ":".join(map(str, folders))}


def used_cupti(recording):
    [file] = recording.files
    return next(span for chunk in parse(file).chunks for span in chunk.timing_spans).detail.decode()


@in_any_order
def test_a_profiler_that_uses_the_same_cupti_sees_all_its_copies(tmp_path, order):
    recording = profile(tmp_path, order, "libcupti.so.13", env=STAND_IN)
    assert recording.stdout.split()[1] == "5"
    assert_handed_over(recording)


@in_any_order
def test_a_profiler_with_another_cupti_gets_that_library_and_the_driver(tmp_path, driver, order):
    ours, theirs = cupti_in(tmp_path / "toolkit"), cupti_in(tmp_path / "wheel")
    env = searching(driver, theirs.parent) | {"XFERTRACE_CUPTI": ours}
    recording = profile(tmp_path, order, "libcupti.so.13", env=env)
    assert recording.stdout.split() == [str(theirs), "5"]
    assert_handed_over(recording)


@pytest.mark.parametrize("setting", ["{}", "libcupti.so.13", ""])
def test_a_library_that_is_loaded_later_finds_the_newer_function_in_its_own_cupti(
    tmp_path, driver, setting
):
    ours = cupti_in(tmp_path / "toolkit")
    newer = build_library(
        tmp_path / "libcupti.so.13", "void cuptiNew(void) {}", "-Wl,-soname,libcupti.so.13"
    )
    source = "void cuptiNew(void); void use(void) { cuptiNew(); }"
    rpath = f"-Wl,--disable-new-dtags,-rpath,{tmp_path}"
    framework = build_library(tmp_path / "framework.so", source, newer, rpath)
    env = searching(driver, ours.parent) | {"XFERTRACE_CUPTI": setting.format(ours)}
    assert profile(tmp_path, "enable", framework, ours, env=env).stdout.split() == [str(ours), "5"]


@pytest.mark.parametrize("folder", ["{}", "$ORIGIN"])
def test_a_cupti_that_the_program_opens_by_path_is_then_found_by_its_name(tmp_path, driver, folder):
    """PyTorch loads its wheels' libraries by path, as a search by name would not find them."""
    shared = cupti_in(tmp_path / "wheel")
    env = searching(driver) | {"XFERTRACE_CUPTI": shared}
    path = f"{folder.format(tmp_path)}/wheel/libcupti.so.13"
    command = (shutil.copy(BIN / "own_profiler", tmp_path), "enable", path, "libcupti.so.13")
    assert record(tmp_path, *command, env=env).stdout == execute(*command, env=env).stdout


def test_if_our_cupti_does_not_detach_one_line_says_what_to_do(tmp_path, driver):
    ours, theirs = cupti_in(tmp_path / "clinging"), cupti_in(tmp_path / "wheel")
    env = searching(driver) | {"XFERTRACE_CUPTI": ours}
    recording = profile(tmp_path, "subscribe", theirs, env=env, status=1)
    advice = f"run again with XFERTRACE_CUPTI={theirs}"
    assert recording.stderr.count(advice) == 1
    env["XFERTRACE_CUPTI"] = theirs
    assert profile(tmp_path / "again", "subscribe", theirs, env=env).stdout.split()[1] == "5"


def test_the_next_cupti_is_tried_when_one_refuses_the_gpu(tmp_path, driver):
    refusing, willing = cupti_in(tmp_path / "outdated"), cupti_in(tmp_path / "wheel")
    env = searching(driver, refusing.parent, willing.parent)
    recording = record(tmp_path, BIN / "lifetimes", "once", env=env)
    assert used_cupti(recording) == str(willing)
    assert recording.copies()[1000]["time_basis"] == "measured"


def test_a_cuda_12_driver_gets_no_cupti_13(tmp_path, driver):
    too_new, fitting = cupti_in(tmp_path / "13"), cupti_in(tmp_path / "12", "libcupti.so.12")
    env = searching(driver, too_new.parent, fitting.parent) | {"STAND_IN_DRIVER_VERSION": 12080}
    assert used_cupti(record(tmp_path, BIN / "lifetimes", "once", env=env)) == str(fitting)


def test_the_advice_for_a_cuda_12_driver_names_its_extra(tmp_path, driver):
    env = searching(driver) | {"STAND_IN_DRIVER_VERSION": 12080}
    recording = record(tmp_path, BIN / "lifetimes", "once", env=env)
    if "libcupti.so.12" in used_cupti(recording):
        pytest.skip("this machine has a CUPTI 12")
    assert warns(recording.report(), "install the extra xfertrace[cuda12]")


START_CUDA = ("-c", "import ctypes; ctypes.CDLL('libcuda.so.1').cuInit(0)")


def test_a_python_programs_own_wheel_comes_before_the_library_path(tmp_path, driver):
    toolkit, wheel = cupti_in(tmp_path / "toolkit"), cupti_in(tmp_path / "packages/nvidia/cu13/lib")
    env = searching(driver, toolkit.parent) | {"PYTHONPATH": tmp_path / "packages"}
    assert used_cupti(record(tmp_path, sys.executable, *START_CUDA, env=env)) == str(wheel)


# Debian's Python has the interpreter in the executable, and others have it in a shared library.
@pytest.mark.parametrize("python", [sys.executable, "/usr/bin/python3"])
def test_a_virtual_environments_wheel_comes_before_the_library_path(tmp_path, driver, python):
    execute(python, "-m", "venv", "--without-pip", tmp_path / "venv")
    [packages] = tmp_path.glob("venv/lib/python3*/site-packages")
    toolkit, wheel = cupti_in(tmp_path / "toolkit"), cupti_in(packages / "nvidia/cu13/lib")
    env = searching(driver, toolkit.parent) | {"PATH": tmp_path / "venv/bin"}
    assert wheel.samefile(used_cupti(record(tmp_path, "python3", *START_CUDA, env=env)))
