"""The report. Its fields are the keys of `report --json`, which docs/report.md defines."""

from dataclasses import dataclass, field

DIRECTIONS = ("HtoD", "DtoH", "DtoD", "PtoP", "HtoH")


@dataclass(frozen=True)
class Site:
    file: str | None
    line: int | None
    function: str | None
    module: str | None
    source: str | None = None


@dataclass(frozen=True)
class MappedFile:
    path: str
    offset: int


@dataclass(frozen=True)
class Total:
    copies: int
    bytes: int
    time_ns: int
    time_basis: str


@dataclass(frozen=True)
class ArrayRow:
    id: int
    name: str
    device_name: str | None
    named_by: str
    distinction: str | None
    direction: str
    copies: int
    inferred_copies: int
    bytes: int
    segments: int
    contiguous: bool
    host_memory: str | None
    time_ns: int
    time_basis: str
    host_ns: int
    wait_ns: int | None
    device_ns: int | None
    sites: list[Site]
    descriptor_copies: int = 0
    mapped_files: list[MappedFile] = field(default_factory=list)


@dataclass(frozen=True)
class ProcessRow:
    pid: int | None
    host: str | None
    rank: int | None
    command: str | None
    job: str
    file: str
    run_ns: int | None
    devices: list[str]


@dataclass(frozen=True)
class OtherTime:
    """Host time that is not copying, summed over threads."""

    waiting_ns: int
    startup_ns: int
    pinning_ns: int
    allocation_ns: int
    recorder_ns: int


@dataclass(frozen=True)
class Failure:
    call: str
    error: str
    count: int
    sites: list[Site]
    message: str
    suspects: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    schema: int = field(default=1, init=False)
    complete: bool
    lost_events: int
    unmatched_device_copies: int
    run_ns: int | None
    totals: dict[str, Total]
    other_time: OtherTime
    kernel_launches: int
    processes: list[ProcessRow]
    arrays: list[ArrayRow]
    # The rows of `--by`, unless that is "array".
    by: str
    groups: list[ArrayRow] | None
    findings: list[object]
    failures: list[Failure]
    warnings: list[str]

    @property
    def rows(self) -> list[ArrayRow]:
        return self.arrays if self.groups is None else self.groups
