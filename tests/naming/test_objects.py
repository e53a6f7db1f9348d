"""Names from Python's live objects, and that looking at them disturbs nothing."""

import sys

import pytest

from support.names import NAMED_PROGRAMS, claimed_names
from support.pythons import ENV, MINORS, interpreter
from support.tracing import by_size, execute, record, warns, xfertrace

SCRIPT = NAMED_PROGRAMS / "objects.py"


def names_and_parts(report):
    """By the bytes of one copy. A row that mixes two sizes without parts matches no claim."""
    return {
        piece["bytes"] / piece["copies"]: (row["name"], piece["name"] if row["parts"] else None)
        for row in report["arrays"]
        for piece in row["parts"] or [row]
        if row["named_by"] == "python"
    }


def run(directory, text, python=sys.executable, **env):
    (directory / "train.py").write_text(f"from framework import *\n{text}")
    return record(directory, python, directory / "train.py", env=ENV | env)


@pytest.mark.parametrize("minor", MINORS)
def test_each_array_has_the_path_that_its_user_would_write(tmp_path, minor):
    report = record(tmp_path, interpreter(minor), SCRIPT, env=ENV).report()
    assert names_and_parts(report) == claimed_names(SCRIPT)
    rows = by_size(report)
    assert (rows[1004]["copies"], rows[1004]["shape"]) == (40, [251])
    assert (rows[1064]["copies"], len(rows[1064]["sites"])) == (4, 2)
    assert rows[1032]["distinction"] == "in framework.train"
    assert (rows[1076]["named_by"], rows[1076]["distinction"]) == ("site", "in framework.fill")


def test_a_missing_name_is_explained_if_its_row_matters(tmp_path):
    report = run(tmp_path, "fill(1076)").report()
    assert warns(report, "temporaries that no Python variable held")


@pytest.mark.parametrize(
    "arguments",
    [
        ["-"],
        ["-c", "import sys; exec(compile(sys.stdin.read(), '/tmp/ipykernel_1/123.py', 'exec'))"],
    ],
    ids=["standard input", "notebook"],
)
def test_code_that_has_no_file_gets_the_same_names(tmp_path, arguments):
    recording = record(tmp_path, sys.executable, *arguments, env=ENV, input=SCRIPT.read_text())
    expected = claimed_names(SCRIPT)
    # Only the source says which variable will receive the model.
    expected |= {1036: ("Module", "head.weight"), 1040: ("Module", "bias")}
    assert names_and_parts(recording.report()) == expected


@pytest.mark.parametrize("minor", MINORS)
def test_the_program_notices_nothing(tmp_path, minor):
    command = (interpreter(minor), NAMED_PROGRAMS / "spies.py")
    recording = record(tmp_path, *command, env=ENV)
    assert recording.stdout == execute(*command, env=ENV).stdout
    assert recording.stdout.startswith("None [] False\n")
    assert "interrupted" in recording.stdout
    seen = {row["name"] for row in recording.rows("FROM raw.python_references")}
    assert {b"holder", b"odd", b"others"} <= seen


def test_inspection_can_be_switched_off(tmp_path):
    command = ("run", "--no-inspect", "-o", tmp_path, "--", sys.executable, SCRIPT)
    errors = " ".join(xfertrace(*command, env=ENV).stderr.split())
    assert "were not inspected, as under XFERTRACE_INSPECT=0" in errors
    assert "batch['image']" not in errors


def test_a_shape_that_varies_is_unknown_and_does_not_grow_the_trace(tmp_path):
    recording = run(tmp_path, "for n in range(1, 200):\n    send(batch := {'ids': Tensor(4 * n)})")
    [row] = recording.report()["arrays"]
    assert (row["name"], row["copies"], row["shape"]) == ("batch['ids']", 199, None)
    assert len(recording.rows("FROM raw.inspections")) == 2


def test_names_hold_after_the_searches_are_used_up(tmp_path):
    text = (
        "batches = [{'x': Tensor(40), 'y': Tensor(80)} for _ in range(3000)]\n"
        "for batch in batches:\n    send(batch)"
    )
    report = run(tmp_path, text).report()
    rows = {row["name"]: (row["copies"], row["bytes"]) for row in report["arrays"]}
    assert rows == {"batch['x']": (3000, 120_000), "batch['y']": (3000, 240_000)}
    assert warns(report, "limit on searches of Python's objects")


def test_a_new_array_at_a_temporarys_address_does_not_give_it_a_name(tmp_path):
    # A subscript does not make Python run pending calls, so the inspection comes at `len`.
    text = """
import ctypes, functools
memory = bytearray(1000)
address = ctypes.addressof(ctypes.c_char.from_buffer(memory))
class Table:
    __getitem__ = functools.partial(c10.upload, None, address, 250, 4, 1)
table, held, memory = Table(), {"later": memory}, None
table[True]
innocent = held["later"]
print()
table[held]
print()
"""
    rows = run(tmp_path, text).report()["arrays"]
    names = {row["sites"][0]["source"]: row["name"] for row in rows}
    assert names == {"table[True]": "<module> (train.py:9)", "table[held]": "held['later']"}


def test_an_array_that_has_moved_since_the_last_search_gets_its_new_path(tmp_path):
    text = """
old, new = {"a": Tensor(8)}, {"inner": {"b": None}}
send(other := {"c": Tensor(4)})
new["inner"]["b"] = old.pop("a")
send(new)
"""
    assert "new['inner']['b']" in {row["name"] for row in run(tmp_path, text).report()["arrays"]}


def test_two_methods_of_one_name_have_their_own_variables(tmp_path):
    text = """
class Encoder:
    def forward(self):
        send(x := {"a": Tensor(40)})
class Decoder:
    def forward(self):
        send(x := {"a": Tensor(80)})
Encoder().forward()
Decoder().forward()
"""
    rows = run(tmp_path, text).report()["arrays"]
    assert sorted((row["name"], row["bytes"]) for row in rows) == [("x['a']", 40), ("x['a']", 80)]


def test_models_that_are_known_by_their_classes_stay_apart(tmp_path):
    text = """
class A(Module): ...
class B(Module): ...
exec("for kind in (A, B): kind(w=Tensor(8), b=Tensor(4)).cuda()")
"""
    assert {row["name"] for row in run(tmp_path, text).report()["arrays"]} == {"A", "B"}


def test_a_model_is_not_all_that_its_private_attributes_lead_to(tmp_path):
    text = """
import types
net = Module()
net._trainer = types.SimpleNamespace(fetcher=types.SimpleNamespace())
def fetch():
    net._trainer.fetcher.last = {"pixels": Tensor(8)}
    return net._trainer.fetcher.last
train(fetch)
"""
    assert [row["name"] for row in run(tmp_path, text).report()["arrays"]] == ["batch['pixels']"]


def test_a_model_is_one_row_whether_its_holder_has_it_as_an_attribute_or_a_key(tmp_path):
    text = """
class Trainer:
    def __init__(self, model):
        self.model = model
for holder, size in ((Trainer, 8), (dict, 16)):
    model = Module(first=Tensor(size))
    trainer = holder(model=model)
    model.cuda()
"""
    assert [row["name"] for row in run(tmp_path, text).report()["arrays"]] == ["model"]


def test_a_view_with_gaps_does_not_name_what_lies_in_them(tmp_path):
    text = """
import ctypes
corners = memoryview(bytearray(4000))[::3999]
address = ctypes.addressof(ctypes.c_char.from_buffer(corners.obj)) + 100
c10.upload(None, address, 10, 4, 1, True)
"""
    assert [row["named_by"] for row in run(tmp_path, text).report()["arrays"]] == ["site"]


def test_an_array_at_the_address_of_one_that_was_bounced_does_not_name_it(tmp_path):
    setup = (NAMED_PROGRAMS / "numpy_arrays.py").read_text()
    text = """
other = cl.Buffer(context, 0, size)
for _ in range(3):
    innocent = None
    np.copyto(pinned[:100_000], np.ones(100_000, np.uint8))
    innocent = np.empty(100_000, np.uint8)
    cl.enqueue_copy(queue, other, pinned[:100_000])
"""
    (tmp_path / "train.py").write_text(setup + text)
    recording = record(tmp_path, "/usr/bin/python3", tmp_path / "train.py")
    assert b"innocent" in {row["name"] for row in recording.rows("FROM raw.python_references")}
    assert by_size(recording.report())[100_000]["name"] != "innocent"


@pytest.mark.parametrize("minor", MINORS)
def test_other_threads_copies_have_names_or_say_why_not(tmp_path, minor):
    report = record(tmp_path, interpreter(minor), NAMED_PROGRAMS / "threads.py", env=ENV).report()
    assert warns(report, "only for the main thread's copies") == (minor < 12)
    if minor >= 12:
        rows = {row["name"]: row["bytes"] for row in report["arrays"]}
        assert rows.pop("warm_up['x']") == 4
        assert rows == {f"request['x{size}']": 500 * size for size in (8, 12, 16)}


def test_a_warm_up_call_does_not_make_a_second_row(tmp_path):
    text = """
table = Tensor(800_000)
def step():
    table.cuda(step=2)
    scale = Tensor(12).cuda()
warm = table.cuda(step=2)
step()
for _ in range(3):
    step()
"""
    rows = run(tmp_path, text).report()["arrays"]
    assert {(row["name"], row["copies"]) for row in rows} == {("table", 5), ("scale", 4)}


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("a = {'x': Tensor(8)}\n[t.cuda() for t in (a['x'],)]", {"a['x']": []}),
        (
            "net = Module(a=Module(w=Tensor(8)), b=Module(w=Tensor(4)))\n"
            "for v in (m._parameters['w'] for m in net._modules.values()):\n    v.cuda()",
            {"net": ["a.w", "b.w"]},
        ),
        (
            "graph = Encoding()\n"
            "graph._store = Encoding()\n"
            "graph._store._mapping = {'x': Tensor(8), 'edges': Tensor(4)}\n"
            "send(graph._store._mapping.copy())",
            {"graph": ["edges", "x"]},
        ),
        (
            "def up(array):\n    array.cuda()\n"
            "up(Tensor(4))\n"
            "data = Tensor(8), Tensor(12)\n"
            "list(map(up, data))",
            {"data": ["[0]", "[1]"], "array": []},
        ),
    ],
    ids=["comprehension", "layers of one kind", "private tables", "helper with two callers"],
)
def test_a_variable_that_only_passes_arrays_on_is_no_name(tmp_path, text, rows):
    arrays = run(tmp_path, text).report()["arrays"]
    assert {row["name"]: sorted(part["name"] for part in row["parts"]) for row in arrays} == rows


def test_a_variable_is_one_row_in_all_of_a_notebooks_cells(tmp_path):
    text = """
shell = {"table": Tensor(8)}
for cell in ("<ipython-input-1>", "<timed exec>", "/tmp/ipykernel_7/1.py"):
    exec(compile("table.cuda()", cell, "exec"), shell)
"""
    rows = run(tmp_path, text).report()["arrays"]
    assert [(row["name"], row["copies"]) for row in rows] == [("table", 3)]


def test_flaxs_nested_weights_are_one_row(tmp_path):
    text = "layer = lambda n: {'kernel': Tensor(n), 'bias': Tensor(4)}\n"
    text += "send(params := {'Dense_0': layer(8), 'Dense_1': layer(12)})"
    [row] = run(tmp_path, text).report()["arrays"]
    assert (row["name"], len(row["parts"])) == ("params", 4)
    assert "Dense_1['kernel']" in {part["name"] for part in row["parts"]}


def test_a_librarys_own_thread_is_known_by_its_python_function(tmp_path):
    text = "import threading\nthreading.Thread(target=fill, args=[8]).start()"
    [row] = run(tmp_path, text).report()["arrays"]
    assert row["distinction"] == "in framework.fill"


@pytest.mark.parametrize(
    ("function", "lines"),
    [
        ("up", ["in package.first.second.up"]),
        ("upload_all", ["in package...upload_all"]),
        ("upload_all_of_the_weights", ["in package", "...upload_all_of_the_weights"]),
        ("upload_all_of_the_weights_at_once", ["in package", "...upload_all_of_the_weigh..."]),
    ],
)
def test_a_librarys_long_function_is_shown_without_its_submodules(tmp_path, function, lines):
    library = f"def {function}(): c10.upload(None, ctypes.create_string_buffer(8), 2, 4, 1, True)"
    text = f"""
exec(compile({library!r}, "/site-packages/package/first/second.py", "exec"))
{function}()
"""
    run(tmp_path, text)
    shown = [line.strip() for line in xfertrace("report", tmp_path).stdout.splitlines()]
    assert shown[shown.index(lines[0]) :][: len(lines)] == lines


def test_a_comma_in_a_distinction_is_shown(tmp_path):
    text = """
for name in ("solve<int, 2>", "solve<int, 3>"):
    exec("def solve(): x = Tensor(8); x.cuda()")
    solve.__code__ = solve.__code__.replace(co_name=name)
    if hasattr(solve.__code__, "co_qualname"):
        solve.__code__ = solve.__code__.replace(co_qualname=name)
    solve()
"""
    run(tmp_path, text)
    assert "in solve<int, 2>" in xfertrace("report", tmp_path).stdout


def test_the_generated_constructor_of_a_dataclass_is_not_the_users_line(tmp_path):
    text = """import dataclasses
@dataclasses.dataclass
class Batch:
    pixels: Tensor
    __post_init__ = send
Batch(Tensor(8))
"""
    [row] = run(tmp_path, text).report()["arrays"]
    assert row["sites"][0]["source"] == "Batch(Tensor(8))"


def test_a_forked_child_is_inspected_too(tmp_path):
    text = """
import os
send(a := {"x": Tensor(8)})
os.wait() if os.fork() else send(b := {"y": Tensor(4)})
"""
    names = {row["name"] for row in run(tmp_path, text).report()["arrays"]}
    assert names == {"a['x']", "b['y']"}


def test_numpy_arrays_through_pyopencl(tmp_path):
    script = NAMED_PROGRAMS / "numpy_arrays.py"
    report = record(tmp_path, "/usr/bin/python3", script).report()
    found = {
        row["name"]: (row["shape"], row["dtype"], row["staging"], row["staging_buffer"])
        for row in report["arrays"]
    }
    assert found == {
        "batch['image']": ([4, 3, 32, 32], "float32", None, None),
        "batch['label']": ([4], "int64", None, None),
        "volume": ([8, 65536], "uint8", "bounced", "pinned"),
        "result": (None, None, "bounced", "pinned"),
    }


def test_a_parts_name_is_shortened_to_a_narrow_column(tmp_path):
    run(tmp_path, "net = Module(**{'w' * 50 + 'end': Tensor(400)})\nnet.cuda()")
    lines = xfertrace("report", tmp_path, env={"COLUMNS": 88}).stdout.splitlines()
    [shown] = (line.split()[0] for line in lines if "www" in line)
    assert (shown[:4], shown[-4:]) == ("...w", "wend")


def test_the_terminal_shows_the_largest_parts_and_the_shapes(tmp_path):
    text = "net = Module(**{f'w{n}': Tensor(10**n) for n in range(2, 7)})\nnet.cuda()\n"
    run(tmp_path, text + "mask = Tensor(400)\nmask.cuda()", XFERTRACE_TIMING="device")
    shown = [line.split()[0] for line in xfertrace("report", tmp_path).stdout.splitlines() if line]
    assert {"net", "w6", "mask", "[100]"} <= set(shown)
    assert sum(name.startswith("w") and name[1:].isdigit() for name in shown) == 3
