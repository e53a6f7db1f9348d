"""Rules that several commands apply, and that must give the same answer in each."""

import itertools

import pytest

from support.constructed import CALL, Machine


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_groups_with_a_common_key_are_one_array_in_any_order(tmp_path, order):
    """The last copy has the stack of the first, and the buffer of the second."""
    machine = Machine()
    machine.add("modules", id=1, path=bytes(tmp_path / "gone"), is_program=True)
    for stack in (1, 2):
        machine.add("stacks", id=stack, addresses=[0x1000, 0x2000 * stack], modules=[1, 1])
    copies = [(1, 1 << 30, 1), (2, 2 << 30, 1), (1, 2 << 30, 2)]
    for stack, target, stream in map(copies.__getitem__, order):
        copy = {"direction": "HtoD", "bytes": 8, "target": target}
        machine.call("COPY", CALL, copy=copy, stack=stack, stream=stream)
    assert [row["copies"] for row in machine.report(tmp_path)["arrays"]] == [3]
