"""Failures and post-mortems as the analysis makes them, with no sentences.

A `place` is the user's function and line, such as "step (heat.cu:40)", and is None if unknown.
"""

import enum
from dataclasses import dataclass

from xfertrace.model.report import DeviceUse, LiveObjects, Site


class Need(enum.Enum):
    """Why a GPU API still needed some host memory."""

    REGISTERED = enum.auto()
    PINNED = enum.auto()
    IN_FLIGHT = enum.auto()
    MAYBE_IN_FLIGHT = enum.auto()


@dataclass(frozen=True)
class Misuse:
    """Host memory that was released too early. `place` is where it was pinned or copied."""

    need: Need
    bytes: int
    place: str | None


@dataclass(frozen=True)
class Failure:
    call: str
    error: str
    place: str | None
    misuse: Misuse | None
    count: int
    sites: list[Site]
    suspects: list[str]


@dataclass(frozen=True)
class FullDevice:
    device: DeviceUse
    # Where memory is allocated all through the run and never released.
    leak: Site | None


@dataclass(frozen=True)
class KernelFault:
    """One of the post-mortem's suspects probably faulted."""

    is_device_nearly_full: bool


@dataclass(frozen=True)
class PostMortem:
    pid: int | None
    rank: int | None
    has_exited: bool
    first_error: str | None
    cause: FullDevice | KernelFault | None
    suspects: list[str]
    # The name and the place of each call that never returned.
    unfinished_calls: list[tuple[str, str | None]]
    live: list[LiveObjects]
    devices: list[DeviceUse]
