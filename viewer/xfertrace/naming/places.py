"""Tells the user's frames from those of libraries and of the GPU runtime."""

import enum
import functools
import re
from collections.abc import Sequence

from xfertrace.naming.binary import Module, module_name
from xfertrace.naming.frame import Frame
from xfertrace.text import printable
from xfertrace.trace.ownership import Claim


class _Owner(enum.Enum):
    GPU_RUNTIME = enum.auto()
    LIBRARY = enum.auto()
    USER = enum.auto()


_RUNTIME_MODULE = re.compile(
    r"lib(cuda|cudart|cupti|cublas|cublasLt|cudnn\w*|cufft|curand|cusolver|cusparse|nccl|nvidia"
    r"|OpenCL|xfertrace(_check)?|acc(host|device|devaux|cuda\w*|gen|static))[.-]"
)
# A statically linked runtime has no debug information, and is known by its symbols.
_RUNTIME_SYMBOL = re.compile(r"(__)?(lib)?cudart|(__)?cu(da|blas|fft|rand|solver|sparse)?[A-Z]")
_LIBRARY_PATH = re.compile(
    rb"^(/usr)?/lib(64)?/|/(site|dist)-packages/|/lib-dynload/"
    rb"|/lib(c|pthread|stdc\+\+|g?omp|omptarget|ffi|python[\d.]+|pypy[\d.]*)[.-][^/]*$"
    rb"|/(python|pypy)[\d.]*t?$"
    # Conda installs PyTorch's libraries outside site-packages.
    rb"|/lib(torch|c10)(_\w+)?\.so$"
    rb"|/lib(sycl(-preview)?|ur_(loader|adapter_\w+)|pi_opencl|\w*kokkos(core|containers))\.so[\d.]*$"
)
_LIBRARY_SOURCE = re.compile(
    r"^/usr/(local/)?include/|/include/(c\+\+|CL|cccl|crt|cub|thrust)/"
    # A project's own headers can be in include/cuda, and can have names such as cuda_utils.h.
    r"|/include/cuda/(std/|__|[^./]+$)|/(cuda-[\d.]+|local/cuda|targets/[\w-]+|cu\d+)/include/"
    r"|/include/(cuda(_runtime(_api)?|_fp\d+|_bf16)?|cublas(_v2|_api)?|driver_types)\.h(pp)?$"
    r"|/(opencl|cl2?)\.hpp$|/tmpxft_[^/]*$"
    r"|/include/sycl/|/Kokkos_[A-Z]\w*\.[ch]pp$|/desul/(atomics|src)/"
)
# How IPython, Python's own prompt and Jupyter name the code of a cell.
_CELL = r"<(ipython-input|python-input|timed |magic-timeit)|.*/ipykernel_\d+/"
_PYTHON_LIBRARY = re.compile(
    r"/(site|dist)-packages/|/lib(64)?/python3[\d.]*t?/"
    rf"|^(?!<stdin|<string|{_CELL})<"
    # torch.compile writes its code to a cache, in files that are named after their hashes.
    r"|/[a-z2-7]{2}/c[a-z2-7]{51}\.py$"
)
_INSTALLED_PACKAGE = re.compile(r".*/(site|dist)-packages/(?P<name>[^/]+)")
# An installed program is started by `python -m`, or by this line of the script that pip wrote.
_RUNPY = re.compile(r"<frozen runpy>$|/runpy\.py$")
_CONSOLE_SCRIPT = re.compile(r"sys\.exit\([\w.]+\(\)\)")
_LIBRARY_SYMBOL = re.compile(r"(std|thrust|cub|cl|sycl|Kokkos|desul)::|_start$|__device_stub_")


def _owner(frame: Frame) -> _Owner:
    module = frame.module and frame.module.path
    usual = _owner_of(module, frame.file, frame.function, frame.position is not None)
    if frame.is_mine is None or usual is _Owner.GPU_RUNTIME:
        return usual
    return _Owner.USER if frame.is_mine else _Owner.LIBRARY


# Thousands of stacks pass through the same few functions.
@functools.lru_cache(maxsize=1 << 16)
def _owner_of(
    module: bytes | None, file: str | None, function: str | None, is_python: bool
) -> _Owner:
    if is_python:
        # A dataclass's constructor is generated from a string, as the code of `python -c` is.
        is_generated = (file, function) == ("<string>", "__init__")
        return _Owner.LIBRARY if is_generated or _PYTHON_LIBRARY.search(file or "") else _Owner.USER
    if module is None:
        return _Owner.LIBRARY
    symbol = function if function and not file else ""
    if _RUNTIME_MODULE.match(module_name(module)) or _RUNTIME_SYMBOL.match(symbol):
        return _Owner.GPU_RUNTIME
    if _LIBRARY_PATH.search(module) or is_library_code(file, function):
        return _Owner.LIBRARY
    return _Owner.USER


def _without_runtime(frames: Sequence[Frame]) -> Sequence[Frame]:
    """Drops the GPU runtime's frames from the inner end of a stack. The runtime never calls back
    into the program to copy, so nameless frames among them are taken as its own too."""
    first = 0
    for index, frame in enumerate(frames):
        if _owner(frame) is _Owner.GPU_RUNTIME:
            first = index + 1
        elif frame.function:
            break
    return frames[first:] or frames


def user_path(frames: Sequence[Frame]) -> list[Frame]:
    """Returns the user's call site, followed by its callers in the user's code. If no frame is the
    user's, returns one frame of the library that made the call."""
    frames = _without_runtime(frames)
    own = [frame for frame in frames if _owner(frame) is _Owner.USER]
    if own:
        return own
    others = [frame for frame in frames if _owner(frame) is _Owner.LIBRARY]
    # Prefer one of the library's exported functions, because its private ones have no names.
    inside = [frame for frame in others if frame.module == others[0].module]
    return [frame for frame in inside if frame.function][:1] or inside[:1]


def entry_package(frames: Sequence[Frame]) -> str | None:
    """The path of the installed package that the program was started as, judged by a stack's Python
    frames. A stack with other code of the user's has none, as the package is then a tool that runs
    that code, such as pytest or a notebook's kernel."""
    if not frames or any(map(is_users, frames[:-1])):
        return None
    files = [frame.file or "" for frame in reversed(frames)]
    is_command = "/bin/" in files[0] and _CONSOLE_SCRIPT.fullmatch(frames[-1].text or "")
    if not is_command and not _RUNPY.search(files[0]):
        return None
    return next((found[0] for found in map(_INSTALLED_PACKAGE.match, files) if found), None)


def package_of(frame: Frame) -> str | None:
    """The name of the installed package that has the frame's library or Python file."""
    path = printable(frame.module.path) if frame.module else frame.file or ""
    found = _INSTALLED_PACKAGE.match(path)
    return found["name"].removesuffix(".py") if found else None


def installed_module_of(frame: Frame) -> str | None:
    """The name by which a Python frame's module is imported, if it is in an installed package."""
    if not (found := _INSTALLED_PACKAGE.match(file := frame.file or "")):
        return None
    module = file[found.start("name") :].removesuffix(".py").removesuffix("/__init__")
    return printable(module.replace("/", "."))


def module_of_globals(frame: Frame) -> str:
    """The file of a Python frame's module. All cells of a notebook have the same globals."""
    return "<notebook>" if re.match(_CELL, frame.file or "") else printable(frame.file or "")


def is_mine_by(claims: Sequence[tuple[Claim, str]]) -> bool | None:
    """The innermost claim decides. A project's directory often has a virtual environment or a
    toolkit's headers in it, and --mine does not reach into those."""
    if not claims:
        return None
    claim, rest = claims[0]
    is_in_library = _PYTHON_LIBRARY.search(rest) or _LIBRARY_SOURCE.search(rest)
    return None if claim.is_mine and is_in_library else claim.is_mine


def is_library_code(file: str | None, function: str | None) -> bool:
    """Whether compiled code comes from a library's headers, whichever binary it is in."""
    return bool(_LIBRARY_SOURCE.search(file) if file else _LIBRARY_SYMBOL.match(function or ""))


def is_users_source(file: str) -> bool:
    return not _LIBRARY_SOURCE.search(file)


def is_users(frame: Frame) -> bool:
    return _owner(frame) is _Owner.USER


def is_users_module(module: Module) -> bool:
    return is_users(Frame(module, 0))


def is_called_by_library(frames: Sequence[Frame]) -> bool:
    """Whether a GPU library such as cuDNN or NCCL made the call for itself."""
    names = (frame.module.name for frame in frames if frame.module)
    return any(
        _RUNTIME_MODULE.match(name) and not re.match(r"lib(cuda|cudart|OpenCL|xfertrace)[.-]", name)
        for name in names
    )
