"""How the recorder joins a Kokkos as it starts, and when it stays out. Kokkos is a stand-in."""

import shutil

import pytest

from support.kokkos import bytes_by_range, names, users_tool
from support.tracing import BIN, BUILD, PROGRAMS, STAND_IN, cuda_includes, execute, xfertrace
from xfertrace.installation import recorder_library

SET_CALLBACK = "Experimental::set_push_region_callback(own_push)"
TOOLS_LINES = "allocate Cuda density 1 1001\nfence\npush step\nfence\npop\n"
on_each_linkage = pytest.mark.parametrize("linkage", ["static", "shared", "plugin"])


@pytest.fixture(scope="module")
def kokkos(tmp_path_factory):
    built = tmp_path_factory.mktemp("kokkos") / "kokkos.o"
    execute("g++", "-O2", "-c", "-fPIC", PROGRAMS / "kokkos/stand_in.cc", "-o", built)
    execute("g++", "-shared", "-s", built, "-o", built.with_suffix(".so"))
    return built


@pytest.fixture
def build(tmp_path, kokkos):
    """Gives a function that builds start.cc, and returns the command that runs it."""

    def build(linkage="static", *flags, before="", after=""):
        program = tmp_path / "program"
        execute(
            *("g++", "-O2", f"-I{PROGRAMS}", *cuda_includes(), *flags),
            *(f"-DBEFORE={before}", f"-DAFTER={after}", PROGRAMS / "kokkos/start.cc"),
            *(["-shared", "-fPIC"] if linkage == "plugin" else []),
            kokkos.with_suffix(".so") if linkage == "shared" else kokkos,
            *(BUILD / "stand_in/libcuda.so", "-ldl", "-o", program),
        )
        as_plugin = (BIN / "plugin_host", "local", program, "start")
        return as_plugin if linkage == "plugin" else (program,)

    return build


@pytest.fixture
def traces(tmp_path):
    return tmp_path / "traces"


@pytest.fixture
def output_of(traces):
    """Gives a function that checks that `run` leaves a command's output as it is."""

    def output_of(*command, env=None):
        env = STAND_IN | (env or {})
        alone = execute(*command, env=env).stdout
        traced = xfertrace("run", "-o", traces, "--", *command, env=env)
        assert traced.stdout == alone
        return alone

    return output_of


@on_each_linkage
def test_labels_and_regions_come_by_default_and_add_no_fence(build, output_of, traces, linkage):
    assert output_of(*build(linkage)) == ""
    assert names(traces) == {"density"}
    assert bytes_by_range(traces) == {"step": 1001}


@on_each_linkage
@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_program_keeps_its_own_callbacks_and_their_fences(build, output_of, linkage, moment):
    assert output_of(*build(linkage, **{moment: SET_CALLBACK})) == "fence\nown push step\n"


def test_a_program_may_set_its_callbacks_only_if_there_is_no_tool(build, output_of):
    command = build(after=f"if (!profileLibraryLoaded()) {SET_CALLBACK}")
    assert output_of(*command) == "fence\nown push step\n"


@pytest.mark.parametrize(
    "value",
    ["${KOKKOS_TOOLS_LIBS:-$0}", "${KOKKOS_TOOLS_LIBS:+$KOKKOS_TOOLS_LIBS;}$0"],
    ids=["default", "addition"],
)
def test_a_script_keeps_its_tool(tmp_path, build, output_of, traces, value):
    script = f'KOKKOS_TOOLS_LIBS="{value}" "$@"'
    tool = users_tool(tmp_path, "-DREGIONS")
    assert output_of("bash", "-c", script, tool, *build()) == TOOLS_LINES
    assert names(traces) == {"density"}


@pytest.mark.parametrize("variable", ["KOKKOS_PROFILE_LIBRARY", "KOKKOS_TOOLS_LIBS"])
def test_a_program_may_name_a_tool_in_its_own_process(tmp_path, build, output_of, traces, variable):
    tool = users_tool(tmp_path, "-DREGIONS")
    command = build(before=f'if (!getenv("{variable}")) setenv("{variable}", "{tool}", 0)')
    assert output_of(*command) == TOOLS_LINES
    assert names(traces) == {"density"}


def test_an_empty_variable_keeps_the_recorder_out(build, output_of):
    command = build(after='std::printf("%d", profileLibraryLoaded())')
    assert output_of(*command, env={"KOKKOS_TOOLS_LIBS": ""}) == "0"


def test_a_stripped_program_is_left_alone(build, output_of):
    assert output_of(*build("static", "-s", after=SET_CALLBACK)) == "fence\nown push step\n"


def test_a_stripped_program_has_labels_if_the_recorder_is_named_as_its_tool(build, traces):
    env = STAND_IN | {"KOKKOS_TOOLS_LIBS": recorder_library()}
    done = xfertrace("run", "-o", traces, *build("static", "-s"), env=env)
    assert done.stdout == ""
    assert names(traces) == {"density"}
    assert bytes_by_range(traces) == {"step": 1001}


@pytest.mark.parametrize("replacement", ["other code", "cut short", "empty"])
def test_a_file_that_was_replaced_after_loading_is_not_believed(
    tmp_path, build, output_of, traces, replacement
):
    program, loaded, other = (tmp_path / name for name in ("program", "loaded", "other"))
    build("plugin", "-O0")
    size = {"other code": None, "cut short": 5000, "empty": 0}[replacement]
    other.write_bytes(program.read_bytes()[:size])
    command = build("plugin", before=f'CHECK(system("cp --remove-destination {other} {program}"))')
    shutil.move(program, loaded)
    script = f'cp --remove-destination {loaded} {program} && "$@"'
    assert output_of("bash", "-c", script, "bash", *command) == ""
    assert "density" not in names(traces)
