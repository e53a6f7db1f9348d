"""A trace holds enough to name variables offline, from DWARF alone."""

import pytest

from support.tracing import BUILD, PROGRAMS, STAND_IN, cuda_includes, execute, record
from xfertrace.naming.definitions import Pointer
from xfertrace.naming.holders import Holders
from xfertrace.naming.stacks import stacks_of

HOST = {
    1001: "samples",
    1002: "global_field",
    1003: "this->pressure_",
    1004: "this->velocity_",
    1005: "grid.rho",
    1006: "weights",
    1007: "global_table",
}
# Other ways to the same pointers.
ALIASES = {1003: {"solver->pressure_"}, 1004: {"solver->velocity_"}, 1005: {"kGrid.rho"}}


@pytest.mark.parametrize("flags", ["g++ -O2", "g++ -O0", "g++ -O2 -no-pie", "clang++ -O2"])
def test_locals_globals_and_members(tmp_path, flags):
    program = tmp_path / "variables"
    headers = cuda_includes()
    source, driver = PROGRAMS / "variables.cpp", BUILD / "stand_in/libcuda.so"
    execute(*flags.split(), "-g", "-std=c++17", *headers, source, driver, "-o", program)
    with record(tmp_path, program, env=STAND_IN).database() as database:
        holders = Holders(*stacks_of(database, {}))
        copies = database.rows("FROM copies WHERE direction = 'HtoD'")

    assert {copy["bytes"] for copy in copies} == set(HOST)
    for copy in copies:
        size = copy["bytes"]
        host, device = (
            {holder.expression for _, holder in holders.of(Pointer(copy["call"], side)).holders}
            for side in ("SOURCE", "TARGET")
        )
        assert host - ALIASES.get(size, set()) == {HOST[size]}
        assert device - {"this->device_", "solver->device_"} == {"device_field"}
