"""Reconstructs the frames that are missing from a stack because of tail calls."""

import re
from collections.abc import Iterator

from xfertrace.naming.binary import Binary

_LONGEST_CHAIN = 4
_GPU_FUNCTION = re.compile(r"c[ul][A-Z]")


def _chains(binary: Binary, address: int, inner: str | None, room: int) -> Iterator[list[int]]:
    for site, callee in binary.tail_calls_behind(address):
        if callee == inner or (inner is None and _GPU_FUNCTION.match(callee)):
            yield [site]
        elif room > 1:
            yield from ([*chain, site] for chain in _chains(binary, site, inner, room - 1))


def missing_frames(binary: Binary, address: int, inner: str | None) -> list[int]:
    """Returns the addresses of the tail calls, innermost first, that lead from the call which
    returns to `address` to the function `inner`. If `inner` is None, they lead to a GPU API. The
    list is empty unless exactly one chain of tail calls fits."""
    chains = list(_chains(binary, address, inner, _LONGEST_CHAIN))
    return chains[0] if len(chains) == 1 else []
