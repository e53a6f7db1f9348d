"""Includes between the recorder's folders go one way, so each can be read without later ones."""

import re

from support.tracing import ROOT

# A file may include headers from its own folder and from those before it.
ORDER = [
    "proto",
    "interpose/include",
    "interpose/check",
    "interpose/base",
    "interpose/linker",
    "interpose/record",
    "interpose/origin",
    "interpose/evidence",
    "interpose/python",
    "interpose/staging",
    "interpose/pjrt",
    "interpose/libc",
    "interpose/kokkos",
    "interpose/loader",
    "interpose/nvtx",
    "interpose/directives",
    "interpose/call",
    "cupti",
    "interpose/cuda",
    "interpose/opencl",
]
# CMake generates this header from proto/trace.proto.
GENERATED = "trace_fields.h"
GPU_API = re.compile(r"#include <(CL/|cuda|cupti)|Api::(CUDA|OpenCL)")


def sources(*folders):
    paths = (path for folder in folders for path in (ROOT / folder).rglob("*"))
    return sorted(path for path in paths if path.suffix in {".h", ".cpp", ".def"})


def folder_of(path):
    return str(path.parent.relative_to(ROOT))


def included_by(source):
    """The project's own headers that a file includes, found as the compiler finds them."""
    search_path = (source.parent, ROOT / "interpose", ROOT / "cupti", ROOT / "proto")
    for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
        if name != GENERATED:
            yield next((each / name).resolve() for each in search_path if (each / name).exists())


def test_the_order_lists_every_folder():
    assert {folder_of(path) for path in sources("proto", "interpose", "cupti")} == set(ORDER)


def test_no_file_includes_from_a_later_folder():
    backward = [
        f"{source.relative_to(ROOT)} includes {header.relative_to(ROOT)}"
        for source in sources(*ORDER)
        for header in included_by(source)
        if ORDER.index(folder_of(header)) > ORDER.index(folder_of(source))
    ]
    assert backward == []


def test_the_folders_up_to_origin_use_no_gpu_api():
    folders = ORDER[: ORDER.index("interpose/origin") + 1]
    assert [path for path in sources(*folders) if GPU_API.search(path.read_text())] == []
