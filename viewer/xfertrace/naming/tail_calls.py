"""The frames that tail calls took off a stack."""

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
    """The jumps, innermost first, by which the call that returns to `address` got to the function
    `inner`, or to the hook if that is None. Nothing unless there is just one way."""
    chains = list(_chains(binary, address, inner, _LONGEST_CHAIN))
    return chains[0] if len(chains) == 1 else []
