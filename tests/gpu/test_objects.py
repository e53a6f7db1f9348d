"""Live objects and staging in PyTorch and JAX themselves."""

import sys

from support import gpu_results
from support.gpu_programs import script
from support.tracing import execute, record


def test_pytorchs_arrays_are_named_and_it_notices_nothing(tmp_path):
    command = (*script("objects", "torch"), "cuda")
    recording = record(tmp_path, *command)
    assert recording.stdout == execute(*command).stdout
    rows = {row["name"]: row for row in recording.report()["arrays"]}
    assert (rows["batch['image']"]["shape"], rows["batch['label']"]["dtype"]) == (
        [8, 3, 32, 32],
        "int64",
    )
    parts = {part["name"] for part in rows["model"]["parts"]}
    assert parts == {"0.weight", "0.bias", "1.weight", "1.bias"}
    if sys.version_info >= (3, 12):
        table, wide = rows["table"], rows["wide"]
        assert (table["staging"], table["host_memory"], table["contiguous"]) == (
            "packed",
            "pinned",
            False,
        )
        assert (wide["staging"], wide["dtype"]) == ("converted", "float64")
        others = {"converted": "half pixels", "packed": "result frames", "bounced": "noise"}
        for staging, names in others.items():
            found = {(rows[name]["staging"], rows[name]["host_memory"]) for name in names.split()}
            assert found == {(staging, "pageable")}


def test_jaxs_copies_have_the_users_arrays_and_lines(tmp_path):
    command, env = script("jax_forms", "jax"), {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    recording = record(tmp_path, *command, env=env)
    assert recording.stdout == execute(*command, env=env).stdout
    gpu_results.assert_jax_forms(recording)
