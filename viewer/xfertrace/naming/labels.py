"""Names from labels: those of xfertrace_label, and those of Kokkos' Views."""

import re
from dataclasses import replace
from typing import NamedTuple

from xfertrace.naming.name import Name, Naming
from xfertrace.text import printable

KOKKOS_OWN = Name("(Kokkos internals)", "label")
# The device variables to which Kokkos uploads functors and the addresses of its lock arrays.
_KOKKOS_GLOBAL = re.compile(r"(Kokkos|desul)::|kokkos_impl_")


class Label(NamedTuple):
    """`origin` is a `String.Origin` of proto/trace.proto."""

    text: bytes
    origin: str

    @property
    def name(self) -> Name:
        return KOKKOS_OWN if self.origin == "KOKKOS" else Name(printable(self.text), "label")


def label_of_global(symbol: Name | None) -> Label | None:
    return Label(b"", "KOKKOS") if symbol and _KOKKOS_GLOBAL.match(symbol.text) else None


def _host_label(host: Label | None, device: Label | None, is_upload: bool) -> Label | None:
    """A program thinks of a View and its mirror as one array, which has the View's label."""
    if not device or (host and host.origin in ("PROGRAM", "VIEW")):
        return host
    if device.origin == "KOKKOS":
        # What comes back from Kokkos' own memory is a result of the user's, such as a sum.
        return host or (device if is_upload else None)
    return device if host or device.origin != "PROGRAM" else None


def with_labels(
    naming: Naming, direction: str, source: Label | None, target: Label | None
) -> Naming:
    """Labels take priority over the names that were found in other ways."""
    if direction == "HtoD":
        source = _host_label(source, target, True)
    elif direction == "DtoH":
        target = _host_label(target, source, False)
    return replace(
        naming,
        source=source.name if source else naming.source,
        target=target.name if target else naming.target,
        doubt=None if source and target else naming.doubt,
    )
