"""An upload whose source no variable held takes the name of the array that received it."""

import sys

import pytest

from support.pythons import ENV, MINORS, interpreter
from support.tracing import record


def rows_of(directory, text, has_file=True, python=sys.executable):
    text = f"import cupy\nfrom cupy import load\n{text}"
    (directory / "train.py").write_text(text)
    source = directory / "train.py" if has_file else "-"
    report = record(directory, python, source, env=ENV, input=text).report()
    return {
        row["name"]: (row["bytes"], {part["name"]: part["bytes"] for part in row["parts"] or ()})
        for row in report["arrays"]
        if row["direction"] != "DtoD"
    }


@pytest.mark.parametrize("minor", MINORS)
def test_a_model_that_a_librarys_thread_loads_has_its_variable_and_its_parts(tmp_path, minor):
    text = "encoder = cupy.from_pretrained(weight=40, bias=8)"
    rows = rows_of(tmp_path, text, python=interpreter(minor))
    assert rows == {"encoder": (48, {"weight": 40, "bias": 8})}


def test_a_model_that_is_not_found_does_not_take_anothers_name(tmp_path):
    text = "encoder = cupy.from_pretrained(weight=40)\ncupy.from_pretrained(False, weight=8)"
    assert rows_of(tmp_path, text)["encoder"] == (40, {"weight": 40})


def test_a_checkpoint_that_is_read_onto_the_device_has_parts(tmp_path):
    text = "state = cupy.load_all(fc_weight=40, fc_bias=8)\n-state['fc.bias']"
    assert rows_of(tmp_path, text) == {"state": (48, {"fc.weight": 40, "fc.bias": 8})}


@pytest.mark.parametrize(
    ("body", "name"),
    [
        ("noise = load(8); -noise", "noise"),
        ("d[key] = load(8); -d[key]", "d"),
        ("setattr(net, key, load(8)); -getattr(net, key)", "net"),
    ],
    ids=["variable", "key that changes", "attribute that changes"],
)
def test_a_loop_without_a_file_is_one_row(tmp_path, body, name):
    text = f"d, net = {{}}, type('Net', (), {{}})()\nfor key in 'abcdefghijkl':\n    {body}"
    assert rows_of(tmp_path, text, has_file=False) == {name: (96, {})}


def test_a_notebooks_variable_is_not_a_member_of_its_shell(tmp_path):
    text = """
class Shell:
    def __init__(self):
        self._namespace = {"load": load, "other": cupy.Array(8)}
shell = Shell()
for statement in ("features = load(40)", "-other"):
    exec(compile(statement, "<ipython-input-1>", "exec"), shell._namespace)
"""
    assert rows_of(tmp_path, text) == {"features": (40, {})}


def test_an_array_that_later_has_the_same_memory_did_not_receive_it(tmp_path):
    text = """
other = cupy.Array(8)
-load(8)
a, b = -other, -other
-a
"""
    assert list(rows_of(tmp_path, text, has_file=False)) == ["<module> (<stdin>:5)"]


def test_nor_did_one_that_was_allocated_after_a_download(tmp_path):
    text = "other = cupy.Array(8)\nload(8).get()\noutput = cupy.Array(8)\n-other"
    assert "output" not in rows_of(tmp_path, text, has_file=False)


def test_a_download_from_cupy_has_its_arrays_path(tmp_path):
    text = "out = {'u': cupy.Array(8), 'v': cupy.Array(16)}\n[a.get() for a in out.values()]"
    assert rows_of(tmp_path, text, has_file=False) == {"out['u']": (8, {}), "out['v']": (16, {})}
