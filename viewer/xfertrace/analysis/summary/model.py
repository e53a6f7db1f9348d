"""All that a report needs of one file. It is pickled, to be cached or sent by a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from xfertrace.analysis.activity import Activity
from xfertrace.analysis.overhead import Costs
from xfertrace.analysis.steps.loops import Loop
from xfertrace.analysis.warnings import Gaps, StaleBinary
from xfertrace.model.failures import Failure, PostMortem
from xfertrace.model.findings import Finding, Note
from xfertrace.model.report import OtherTime, Wait, Windows
from xfertrace.naming.arrays import Array
from xfertrace.naming.binary import Module
from xfertrace.trace.decoding import Condition
from xfertrace.trace.devices import Device
from xfertrace.trace.jobs import TraceFile
from xfertrace.trace.ownership import Claim


@dataclass(frozen=True)
class Request:
    """The options that a summary depends on."""

    source_map: Mapping[str, str] = field(default_factory=dict)
    # Whether ranges and streams are told apart. A run can have a new one for each copy, so a
    # command asks only for what it shows.
    has_ranges: bool = False
    has_streams: bool = True


@dataclass(frozen=True)
class Summary:
    """Times are on the process's own clock."""

    condition: Condition
    end: int | None
    devices: list[Device]
    # The one with the most time comes first. The findings' `array_ids` count these from 1.
    arrays: list[Array]
    # For each merged group of copies, by its number in the process, the index of its array.
    array_of: dict[int, int]
    other_time: OtherTime
    waits: list[Wait]
    kernel_launches: int
    activity: Activity
    windows: Windows | None
    loop: Loop | None
    findings: list[Finding[Any]]
    notes: list[Note[Any]]
    combined_saving_ns: int
    failures: list[Failure]
    first_failure: int | None
    post_mortems: list[PostMortem]
    gaps: Gaps
    costs: Costs
    naming_problems: list[str | StaleBinary]
    stale_modules: list[Module]
    claims_met: set[Claim]
    # The side file could not be written.
    has_unsaved_names: bool


@dataclass(frozen=True)
class Part:
    """One process of a job."""

    file: TraceFile
    summary: Summary
