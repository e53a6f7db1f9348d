"""Programs with N of something that naming must get through, and the names that they must get.

Array `i` has `SIZE + i` bytes, so a row's size says which it is.
"""

import sys
from dataclasses import dataclass

from support.names import NAMED_PROGRAMS
from support.tracing import BUILD, ROOT, STAND_IN, cuda_includes, execute, record

SIZE = 64

_C = """
#include <cuda.h>
#include <stdlib.h>
#include <stdio.h>
#include <xfertrace.h>
#define APART __attribute__((noinline))
#define SEND(from, bytes) cuMemcpyHtoD(pool, from, bytes)
static CUdeviceptr pool;
static volatile int sink;
APART static void upload(const void* from, size_t bytes) {
  sink += cuMemcpyHtoD(pool, from, bytes);
}
"""

_FORTRAN = """
program generated
  use iso_c_binding
  interface
    subroutine cuInit(flags) bind(c, name="cuInit")
      integer, value :: flags
    end subroutine
    subroutine cuMemAlloc(address, bytes) bind(c, name="cuMemAlloc_v2")
      integer(8) :: address
      integer(8), value :: bytes
    end subroutine
    subroutine cuMemcpyHtoD(to, from, bytes) bind(c, name="cuMemcpyHtoD_v2")
      integer(8), value :: to, bytes
      real :: from(*)
    end subroutine
  end interface
  integer(8) :: pool
"""


@dataclass(frozen=True)
class Program:
    file: str
    lines: list[str]
    # By the bytes of one copy.
    names: dict[int, str]
    flags: tuple[str, ...] = ()

    def record(self, directory, env=None):
        """Built once, and recorded into a new directory within `directory` each time."""
        source, program = directory / self.file, directory / "program"
        if not source.exists():
            source.write_text("\n".join(self.lines) + "\n")
            if source.suffix != ".py":
                self._build(source, program)
        command = (sys.executable, source) if source.suffix == ".py" else (program,)
        trace = directory / f"run{len(list(directory.glob('run*')))}"
        packages = {"PYTHONPATH": NAMED_PROGRAMS / "site-packages"}
        return record(trace, *command, env=STAND_IN | packages | (env or {}))

    def _build(self, source, program):
        compiler = "gfortran" if source.suffix == ".f90" else "gcc"
        flags = ("-g", *self.flags, *cuda_includes(), f"-I{ROOT}/interpose/include")
        execute(compiler, *flags, source, BUILD / "stand_in/libcuda.so", "-o", program)


def _each(n, pattern):
    return [pattern.format(i=i, size=SIZE + i) for i in range(n)]


def _names(n, pattern="a{i}"):
    return dict(enumerate(_each(n, pattern), SIZE))


def _c(outside, inside, names, flags=()):
    main = ["int main(void) {", "cuInit(0);", "cuMemAlloc(&pool, 1 << 20);", *inside, "}"]
    return Program("generated.c", [_C, *outside, *main], names, flags)


def _globals(n):
    return _each(n, "static char a{i}[{size}];")


def sites(n):
    """call sites in one function"""
    return _c(_globals(n), _each(n, "cuMemcpyHtoD(pool, a{i}, {size});"), _names(n))


def pointers(n):
    """local pointers in one function, each copied"""
    copies = _each(n, "char* a{i} = malloc({size});\ncuMemcpyHtoD(pool, a{i}, {size});")
    return _c([], copies, _names(n))


def members(n):
    """members of one struct, each copied"""
    struct = ["static struct {", *_each(n, "char a{i}[{size}];"), "} grid;"]
    return _c(struct, _each(n, "upload(grid.a{i}, {size});"), _names(n, "grid.a{i}"))


def helper(n):
    """calls of a helper in one function"""
    return _c(_globals(n), _each(n, "upload(a{i}, {size});"), _names(n))


def macros(n):
    """calls of a macro in one function"""
    return _c(_globals(n), _each(n, "SEND(a{i}, {size});"), _names(n))


def arms(n):
    """cases of one switch, beside as many that never run"""
    cases = _each(2 * n, "case {i}:\nupload(a{i}, {size});\nbreak;")
    loop = [f"for (int step = 0; step < {n}; ++step) switch (step) {{", *cases, "}"]
    return _c(_globals(2 * n), loop, _names(n))


def merged_arms(n):
    """cases of one switch, whose calls the compiler makes into one"""
    cases = _each(n, "case {i}:\ncuMemcpyHtoD(pool, a{i}, bytes);\nbreak;")
    send = ["APART static void send(int step, size_t bytes) {", "switch (step) {", *cases]
    send += ["default:\n__builtin_unreachable();", "}", "++sink;", "}"]
    loop = f"for (int step = 0; step < {n}; ++step) send(step, {SIZE} + step);"
    return _c([*_globals(n), *send], [loop], _names(n), ("-Os",))


def functions(n):
    """functions, each with an array of the same name"""
    body = "void f{i}(void) {{\nchar tile[{size}];\ncuMemcpyHtoD(pool, tile, {size});\n}}"
    return _c(_each(n, body), _each(n, "f{i}();"), _names(n, "tile"))


def _tree(n, leaf, names):
    walk = f"""
APART static void walk(int first, int count) {{
  if (count == 1) {{
    {leaf}
  }} else {{
    walk(first, count / 2);
    walk(first + count / 2, count - count / 2);
  }}
  ++sink;
}}"""
    return _c([f"static char field[{SIZE}];", walk], [f"walk(0, {n});"], names)


def namesakes(n):
    """leaves of a recursion, each with an array of the same name"""
    leaf = f"""char* tile = malloc({SIZE} + first);
    CUdeviceptr d_tile;
    cuMemAlloc(&d_tile, {SIZE} + first);
    cuMemcpyHtoD(d_tile, tile, {SIZE} + first);"""
    return _tree(n, leaf, _names(n, "tile"))


def stacks(n):
    """stacks that copy one array"""
    return _tree(n, f"upload(field, {SIZE});", {SIZE: "field"})


def searches(n):
    """stacks that copy one array in a macro, so that only a search can name it"""
    return _tree(n, f"SEND(field, {SIZE});", {SIZE: "field"})


def labels(n):
    """labels"""
    loop = f"""
for (int i = 0; i < {n}; ++i) {{
  char text[16], *frame = malloc({SIZE} + i);
  sprintf(text, "a%d", i);
  xfertrace_label(frame, {SIZE} + i, text);
  upload(frame, {SIZE} + i);
}}"""
    return _c([], [loop], _names(n))


def fortran(n):
    """call sites in one Fortran procedure"""
    start = ["call cuInit(0)", "call cuMemAlloc(pool, 1000000_8)"]
    copies = _each(n, "call cuMemcpyHtoD(pool, a{i}, {size}_8)")
    lines = [_FORTRAN, *_each(n, "real, save :: a{i}({size})"), *start, *copies, "end program"]
    return Program("generated.f90", lines, _names(n))


_OPENACC = (
    *("-fopenacc", "-foffload=nvptx-none", "-foffload-options=nvptx-none=-misa=sm_80"),
    *("-fcf-protection=none", "-no-pie"),
)
# libgomp uses a device only for a program that has code for it.
_KERNEL = ["if (sink) {", "#pragma acc parallel", "{}", "}"]


def directives(n):
    """OpenACC directives in one function"""
    copies = _each(n, "#pragma acc enter data copyin(a{i})")
    return _c(_globals(n), [*_KERNEL, *copies], _names(n), _OPENACC)


def runs(n):
    """runs of one OpenACC directive, each with other memory"""
    loop = [f"for (int i = 0; i < {n}; ++i) {{", f"char* tile = malloc({SIZE});"]
    loop += [f"#pragma acc enter data copyin(tile[0:{SIZE}])", "}"]
    return _c([], [*_KERNEL, *loop], {SIZE: "tile"}, _OPENACC)


def python(n):
    """call sites in one Python function, whose arrays are its parameters"""
    lines = [
        "import torch",
        *_each(n, "a{i} = torch.Tensor({size})"),
        f"def step({', '.join(_each(n, 'p{i}'))}):",
        *_each(n, "    p{i}.cuda()"),
        f"step({', '.join(_each(n, 'a{i}'))})",
    ]
    return Program("generated.py", lines, _names(n))


SHAPES = {
    shape.__name__: shape
    for shape in (
        *(sites, pointers, members, helper, macros, arms, functions, fortran, directives, python),
        *(namesakes, stacks, searches, labels, runs),
    )
}
