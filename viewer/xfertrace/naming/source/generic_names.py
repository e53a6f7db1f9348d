"""Names such as `data` and `host_ptr`, which any array could have."""

import functools
import re

_DEVICE_WORDS = ("d", "dev", "device", "gpu", "cuda", "cl", "ocl", "opencl")
# Words that say where or how an array is kept, and not what is in it.
_GENERIC_WORDS = frozenset(
    """
    m my h host cpu pinned mirror p ptr pointer data buf buff
    buffer mem memory handle storage store array arr values vals vec vector elements elems raw
    impl base addr address obj object get start src source dst dest target
    """.split()  # noqa: SIM905
).union(_DEVICE_WORDS)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+", name)}


@functools.lru_cache(maxsize=1 << 12)
def is_generic(name: str) -> bool:
    return _words(name) <= _GENERIC_WORDS


def is_of_device(name: str) -> bool:
    return not _words(name).isdisjoint(_DEVICE_WORDS)
