"""Live objects and staging in PyTorch itself."""

import sys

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
