"""Writes interpose/origin/python_layout.h from CPython's own headers.

Give it one interpreter of each version to support. Each must be a default 64-bit build that has
its headers, as conda-forge's have, and Debian's with python3-dev. The result is committed, so
building xfertrace needs none of them.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

HEADER = Path(__file__).resolve().parents[1] / "interpose/origin/python_layout.h"


class Field(NamedTuple):
    name: str
    comment: str
    # C expressions, each under the first minor version that it holds for. Where there is none, or
    # it is None, that version has no such field.
    expressions: dict[int, str | None]


FIELDS = (
    Field("minor_version", "The 10 of 3.10.", {10: "PY_MINOR_VERSION"}),
    Field("object_type", "In any object: its type.", {10: "offsetof(PyObject, ob_type)"}),
    Field("type_name", "In a type: its name.", {10: "offsetof(PyTypeObject, tp_name)"}),
    Field(
        "thread_frame",
        "In PyThreadState: the innermost frame, or the _PyCFrame that has it.",
        {
            10: "offsetof(PyThreadState, frame)",
            11: "offsetof(PyThreadState, cframe)",
            13: "offsetof(PyThreadState, current_frame)",
        },
    ),
    Field(
        "cframe_frame",
        "In _PyCFrame: the innermost frame.",
        {11: "offsetof(_PyCFrame, current_frame)", 13: None},
    ),
    Field(
        "frame_previous",
        "In a frame: its caller.",
        {10: "offsetof(PyFrameObject, f_back)", 11: "offsetof(_PyInterpreterFrame, previous)"},
    ),
    Field(
        "frame_code",
        "In a frame: its code object.",
        {
            10: "offsetof(PyFrameObject, f_code)",
            11: "offsetof(_PyInterpreterFrame, f_code)",
            13: "offsetof(_PyInterpreterFrame, f_executable)",
        },
    ),
    Field(
        "frame_variables",
        "In a frame: where its local variables start.",
        {
            10: "offsetof(PyFrameObject, f_localsplus)",
            11: "offsetof(_PyInterpreterFrame, localsplus)",
        },
    ),
    Field(
        "frame_tags",
        "The bits of a frame's pointers to its code and variables that are no part of the address.",
        {10: "0", 14: "Py_TAG_BITS"},
    ),
    Field(
        "frame_globals",
        "In a frame: the dictionary of its global variables.",
        {10: "offsetof(PyFrameObject, f_globals)", 11: "offsetof(_PyInterpreterFrame, f_globals)"},
    ),
    Field(
        "frame_instruction",
        "In a frame: the instruction's index in 3.10, and later a pointer to it.",
        {
            10: "offsetof(PyFrameObject, f_lasti)",
            11: "offsetof(_PyInterpreterFrame, prev_instr)",
            13: "offsetof(_PyInterpreterFrame, instr_ptr)",
        },
    ),
    Field("frame_owner", "In a frame: what owns it.", {11: "offsetof(_PyInterpreterFrame, owner)"}),
    Field(
        "first_shim_owner",
        "A frame with this owner or a later one only marks an entry from C.",
        {12: "FRAME_OWNED_BY_CSTACK", 14: "FRAME_OWNED_BY_INTERPRETER"},
    ),
    Field(
        "code_instructions",
        "In a code object: where its instructions start.",
        {11: "offsetof(PyCodeObject, co_code_adaptive)"},
    ),
    Field(
        "code_first_line",
        "In a code object: the line that its line table counts from.",
        {10: "offsetof(PyCodeObject, co_firstlineno)"},
    ),
    Field("code_file", "In a code object: its file.", {10: "offsetof(PyCodeObject, co_filename)"}),
    Field("code_name", "In a code object: its name.", {10: "offsetof(PyCodeObject, co_name)"}),
    Field(
        "code_variables",
        "In a code object: the names of its local variables, in a tuple.",
        {
            10: "offsetof(PyCodeObject, co_varnames)",
            11: "offsetof(PyCodeObject, co_localsplusnames)",
        },
    ),
    Field(
        "code_cell_variables",
        "In a code object of 3.10: the names of the next variables, which inner functions use.",
        {10: "offsetof(PyCodeObject, co_cellvars)", 11: None},
    ),
    Field(
        "code_free_variables",
        "In a code object of 3.10: the names of the last variables, which are an outer function's.",
        {10: "offsetof(PyCodeObject, co_freevars)", 11: None},
    ),
    Field(
        "code_other_names",
        "In a code object: the names of the globals and attributes that it uses, in a tuple.",
        {10: "offsetof(PyCodeObject, co_names)"},
    ),
    Field(
        "code_line_table",
        "In a code object: its line table, which is a bytes object.",
        {10: "offsetof(PyCodeObject, co_linetable)"},
    ),
    Field("bytes_length", "In a bytes object: its length.", {10: "offsetof(PyVarObject, ob_size)"}),
    Field("bytes_text", "In a bytes object: its bytes.", {10: "offsetof(PyBytesObject, ob_sval)"}),
    Field("string_length", "In a string: its length.", {10: "offsetof(PyASCIIObject, length)"}),
    Field("string_state", "In a string: its flags.", {10: "offsetof(PyASCIIObject, state)"}),
    Field("kind_bits", "Of those flags: the bytes in a character.", {10: "STATE_BITS(kind)"}),
    Field("compact_bit", "Of those flags: the characters follow.", {10: "STATE_BITS(compact)"}),
    Field("ascii_bit", "Of those flags: all of them are ASCII.", {10: "STATE_BITS(ascii)"}),
    Field("ascii_text", "In a compact ASCII string: its text.", {10: "sizeof(PyASCIIObject)"}),
    Field(
        "other_text",
        "In any other compact string: its text.",
        {10: "sizeof(PyCompactUnicodeObject)"},
    ),
)

_PROBE = r"""
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#if defined(Py_GIL_DISABLED) || defined(Py_TRACE_REFS)
#error "this is no default build"
#endif

// Counting down from 0 sets every bit of a bit field.
#define STATE_BITS(field) ({ \
  PyASCIIObject string = {0}; \
  uint32_t bits; \
  --string.state.field; \
  memcpy(&bits, &string.state, sizeof bits); \
  bits; })

int main(void) {
%s
}
"""

_TEMPLATE = """\
// Generated by tools/python_layouts.py from CPython's headers. To change it, run that again.
#pragma once

#include <array>
#include <cstdint>

namespace xfertrace {

// Offsets and constants of one version's default 64-bit build.
struct PythonLayout {
  // For a field that the version does not have.
  static constexpr uint16_t kNone = UINT16_MAX;

%s};

// The oldest comes first.
inline constexpr std::array kPythonLayouts = {
%s};

}  // namespace xfertrace
"""


def _output(*command: str | Path) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def minor_version_of(python: str) -> int:
    return int(_output(python, "-c", "import sys; print(sys.version_info[1])"))


def include_directory_of(python: str) -> Path:
    ask = "import sysconfig; print(sysconfig.get_path('include'), end='')"
    return Path(_output(python, "-c", ask))


def _printing(field: Field, minor: int) -> str:
    since = max((first for first in field.expressions if first <= minor), default=0)
    if (expression := field.expressions.get(since)) is None:
        return f'puts("        .{field.name} = PythonLayout::kNone,");'
    return f'printf("        .{field.name} = %zu,\\n", (size_t)({expression}));'


def row_of(python: str) -> str:
    """The table's entry for an interpreter, as a C program works it out from that one's headers."""
    minor = minor_version_of(python)
    with tempfile.TemporaryDirectory() as directory:
        source, probe = Path(directory, "probe.c"), Path(directory, "probe")
        source.write_text(_PROBE % "\n".join(_printing(field, minor) for field in FIELDS))
        _output("cc", "-O1", "-DNDEBUG", "-I", include_directory_of(python), source, "-o", probe)
        return f"    PythonLayout{{\n{_output(probe)}    }},\n"


def header_of(pythons: Sequence[str]) -> str:
    members = "".join(f"  // {field.comment}\n  uint16_t {field.name};\n" for field in FIELDS)
    return _TEMPLATE % (members, "".join(map(row_of, sorted(pythons, key=minor_version_of))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pythons", nargs="+", metavar="PYTHON")
    pythons = parser.parse_args().pythons
    minors = sorted(map(minor_version_of, pythons))
    if minors != list(range(10, minors[-1] + 1)):
        parser.error("give exactly one interpreter of each version from 3.10 to the newest")
    HEADER.write_text(header_of(pythons))


if __name__ == "__main__":
    main()
