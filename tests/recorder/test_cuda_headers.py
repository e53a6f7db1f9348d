"""The hooks, against the newest CUDA headers on PyPI. A new release can fail these tests."""

import fnmatch
import re
from pathlib import Path

from support.hooks import cuda_variants
from support.tracing import BUILD, ROOT, execute

SUGGESTIVE = re.compile(
    "cpy|copy|memset|launch|alloc|create|(?<!se)map|register|import|prefetch|batch|managed",
    re.IGNORECASE,
)
# Variants from before this version have 32-bit pointers and sizes, and need no hook.
FIRST_OF_64_BITS = 3020


def newest_headers():
    return Path((BUILD / "newest_cuda_headers.txt").read_text())


def declared_variants():
    """Each variant's name, the version that brought it, and its per-thread suffix."""
    names = ("cudaTypedefs.h", "cudaProfilerTypedefs.h")
    header = "".join((newest_headers() / name).read_text() for name in names)
    found = re.findall(r"\*\s*PFN_(cu\w+?)_v(\d+)(_pt..)?\)", header)
    return {(name, int(version), suffix) for name, version, suffix in found}


def ignored_patterns():
    lines = (ROOT / "interpose/cuda/ignored_calls.txt").read_text().splitlines()
    return [line for line in lines if line and not line.startswith("#")]


def unhooked_names():
    names = {name for name, _, _ in declared_variants() if SUGGESTIVE.search(name)}
    return names - {name for name, _, _ in cuda_variants()}


def test_each_copy_launch_or_allocation_call_is_hooked_or_listed_as_ignored():
    ignored = {
        name for each in ignored_patterns() for name in fnmatch.filter(unhooked_names(), each)
    }
    assert unhooked_names() - ignored == set()


def test_each_ignored_call_exists_and_has_no_hook():
    names = unhooked_names()
    assert [each for each in ignored_patterns() if not fnmatch.filter(names, each)] == []


def test_every_variant_of_a_hooked_call_is_hooked():
    hooked = cuda_variants()
    names = {name for name, _, _ in hooked}
    missing = {variant for variant in declared_variants() - hooked if variant[0] in names}
    assert {variant for variant in missing if variant[1] >= FIRST_OF_64_BITS} == set()
    assert hooked <= declared_variants()


def test_our_declarations_of_newer_calls_match_nvidias_headers():
    source = """
        #define __CUDA_API_VERSION_INTERNAL
        #include <cudaTypedefs.h>
        static_assert(CUDA_VERSION >= 13050);
        #include "cuda/newer_calls.h"
    """
    includes = ("-I", ROOT / "interpose", "-isystem", newest_headers())
    execute("g++", "-std=c++20", "-fsyntax-only", *includes, "-xc++", "-", input=source)
