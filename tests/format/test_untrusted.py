"""A trace may come from anyone and name any file. Reading it runs nothing, and never blocks."""

import json
import os
import shutil
import socket
from pathlib import Path

import pytest

from support.protobuf import parse, reframed
from support.tracing import BIN, STAND_IN, Recording, by_size, execute, record, warns, xfertrace
from xfertrace import native
from xfertrace.naming import plain_files
from xfertrace.naming.binary import Binary, Module
from xfertrace.naming.frame import plain_name
from xfertrace.naming.python.positions import position_of
from xfertrace.naming.side_file import SideFile
from xfertrace.trace.jobs import TraceFile

FRAME = {"function": "f", "file": "f.c", "line": 1}
NAME = {"text": "a", "named_by": "source", "function": "f", "file": "f.c"}


@pytest.fixture(scope="module")
def arrays(tmp_path_factory):
    return record(tmp_path_factory.mktemp("arrays"), BIN / "arrays", env=STAND_IN).files[0]


def test_what_a_trace_names_is_neither_run_nor_waited_for_nor_asked_for(tmp_path, arrays):
    pipe, script, mark = tmp_path / "pipe", tmp_path / "script.py", tmp_path / "ran"
    os.mkfifo(pipe)
    script.write_text(f"#!/usr/bin/python3\nopen({str(mark)!r}, 'w')\n")
    script.chmod(0o755)
    os.utime(script, (0, 0))
    stripped = shutil.copy(BIN / "arrays", tmp_path / "stripped")
    execute("objcopy", "--strip-debug", f"--add-gnu-debuglink={script}", stripped)
    (tmp_path / ".debug").mkdir()
    os.mkfifo(tmp_path / ".debug/script.py")

    trace = parse(arrays)
    [chunk] = [chunk for chunk in trace.chunks if chunk.modules]
    trace.chunks[0].processes[0].arguments = bytes(script) + b"\0"
    next(module for module in chunk.modules if module.is_program).path = bytes(stripped)
    named = (pipe, script, tmp_path, "/dev/zero", "/dev/stdin", "/proc/self/pagemap", "a\0b", "")
    for number, path in enumerate(map(os.fsencode, named), 100):
        chunk.modules.add(id=number, path=path, build_id=b"id")
        code = {"line_table": b"\x02\x00", "first_line": 2, "minor_version": 10}
        chunk.python_code.add(id=number, file=path, function=b"f", **code)
        for stack in chunk.stacks:
            stack.modules.append(number)
            stack.addresses.append(4096)
            stack.python_code.append(number)
            stack.python_instructions.append(0)
    (tmp_path / "named.xft").write_bytes(reframed(trace))
    os.mkfifo(tmp_path / "named.xft.names")

    with socket.create_server(("127.0.0.1", 0)) as server:
        env = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}"}
        report = json.loads(xfertrace("report", "--json", tmp_path, env=env, cwd=tmp_path).stdout)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not mark.exists()
    assert report["complete"]
    assert 1002 in by_size(report)
    assert warns(report, "named.xft.names cannot be read")


@pytest.mark.parametrize("path", ["/proc/self/status", "/dev/zero", "/", "a\0b"])
def test_only_ordinary_files_are_read(path):
    with pytest.raises(OSError, match="not a"):
        plain_files.read(Path(path), 1 << 20)


@pytest.mark.parametrize("link", ["split", "shared"])
def test_debug_information_that_links_to_a_pipe_is_not_used(tmp_path, link):
    program, pipe = tmp_path / "program", tmp_path / "main.dwo"
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    execute("gcc", "-g", *["-gsplit-dwarf"] * (link == "split"), "-c", "main.c", cwd=tmp_path)
    execute("gcc", "main.o", "-Wl,--build-id=0xabcdef01", "-o", program, cwd=tmp_path)
    if link == "shared":
        (tmp_path / "link").write_bytes(bytes(pipe) + b"\0id")
        execute("objcopy", "--add-section", ".gnu_debugaltlink=link", program, cwd=tmp_path)
    [main] = [line for line in execute("nm", program).stdout.splitlines() if line.endswith(" main")]

    def file_of_main():
        [frame] = Binary(Module(bytes(program), "abcdef01", True)).frames(int(main.split()[0], 16))
        assert frame.function == "main"
        return frame.file

    assert file_of_main() == str(tmp_path / "main.c")
    pipe.unlink(missing_ok=True)
    os.mkfifo(pipe)
    assert file_of_main() is None


@pytest.mark.parametrize(
    "content",
    [
        "[" * 100_000,
        {"version": "\x1b[31m"},
        {"frames": {"k": [FRAME | {"line": float("inf")}]}},
        {"frames": {"k": [FRAME | {"line": -1}]}},
        {"frames": {"k": [FRAME | {"file": "\ud800"}]}},
        {"frames": {"k": [FRAME | {"function": []}]}},
        {"frames": {"k": [FRAME] * 2000}},
        {"tail_calls": {"k": [2**64]}},
        {"names": {"k": {"source": NAME | {"named_by": "file"}, "target": None, "doubt": None}}},
        {"names": {"k": {"source": NAME, "target": None, "doubt": 5}}},
        {"lines": {"k": None}},
    ],
    ids=lambda content: str(content)[:12],
)
def test_no_part_of_an_absurd_side_file_is_used(tmp_path, content):
    module = Module(b"", "ab", True)
    sound = {"version": 1, "frames": {"ab+0x1": [FRAME]}}
    path = tmp_path / "t.xft.names"
    path.write_text(json.dumps(sound))
    assert SideFile(TraceFile(tmp_path / "t.xft", "job", 0)).frames(module, 1)
    if isinstance(content, dict):
        content = json.dumps(
            sound | content | {"frames": sound["frames"] | content.get("frames", {})}
        )
    path.write_text(content)
    side_file = SideFile(TraceFile(tmp_path / "t.xft", "job", 0))
    assert (side_file.problem, side_file.frames(module, 1)) == ("cannot be read", None)


def test_a_side_file_may_send_a_frame_to_a_pipe(tmp_path, arrays):
    trace = Path(shutil.copy(arrays, tmp_path))
    Recording(tmp_path).report()
    side_file = trace.with_suffix(".xft.names")
    stored = json.loads(side_file.read_text())
    os.mkfifo(tmp_path / "pipe.cpp")
    for frames in stored["frames"].values():
        for frame in frames:
            frame["file"] = str(tmp_path / "pipe.cpp")
    side_file.write_text(json.dumps(stored | {"names": {}}))
    assert by_size(Recording(tmp_path).report())[1002]["sites"][0]["file"].endswith("pipe.cpp")


def test_a_name_that_would_demangle_without_end_stays_mangled():
    def doubled(times):
        digits = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[:times]
        return ("_Z1f1pIiiE" + "".join(f"S_IS{d}_S{d}_E" for d in digits)).encode()

    assert native.demangled(doubled(1)) == b"f(p<int, int>, p<p<int, int>, p<int, int> >)"
    assert native.demangled(doubled(36)) == doubled(36)


def test_endless_brackets_and_numbers_are_cut_off():
    assert plain_name("f" + "<" * 20_000 + ">" * 20_000).startswith("f<")
    assert position_of(0, b"\xe8" + b"\x7f" * 200_000, 1, 12).line > -(2**40)
