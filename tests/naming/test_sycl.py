"""SYCL programs, built with DPC++ and run on Intel's OpenCL runtime for CPUs."""

import pytest

from support.intel import ON_INTEL, PREFIX, needs_intel
from support.names import NAMED_PROGRAMS, claimed_names
from support.tracing import by_size, execute, record

SOURCE = NAMED_PROGRAMS / "sycl.cc"
pytestmark = needs_intel


@pytest.fixture(scope="module", params=["-O0", "-O2"])
def rows(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("sycl")
    compiler = ("micromamba", "run", "-p", PREFIX, "icpx", "-fsycl", "-g", request.param)
    execute(*compiler, SOURCE, "-o", directory / "program")
    return by_size(record(directory, directory / "program", env=ON_INTEL).report())


def test_copies_of_the_queue_and_the_handler_are_named_from_the_source(rows):
    claims = claimed_names(SOURCE)
    assert {size: (rows[size]["name"], rows[size]["device_name"]) for size in claims} == claims
    assert {rows[size]["named_by"] for size in claims} == {"source"}


@pytest.mark.parametrize(
    ("size", "name"), [(3001, "third"), (3002, "result"), (3005, "scaled"), (3006, "fourth")]
)
def test_a_copy_that_the_text_cannot_name_has_the_right_name_or_none(rows, size, name):
    assert rows[size]["name"] == name or rows[size]["named_by"] == "site"


def test_each_copy_of_the_programs_thread_has_a_line_of_the_program(rows):
    on_any_thread = (3001, 3006)
    sites = [
        site for size, row in rows.items() if size not in on_any_thread for site in row["sites"]
    ]
    assert {site["file"] for site in sites} == {str(SOURCE)}
