"""The report. Its fields are the keys of `report --json`, which docs/report.md defines."""

from dataclasses import dataclass, field
from pathlib import PurePosixPath

DIRECTIONS = ("HtoD", "DtoH", "DtoD", "PtoP", "HtoH")


@dataclass(frozen=True)
class Site:
    file: str | None
    line: int | None
    function: str | None
    module: str | None
    source: str | None = None

    @property
    def place(self) -> str:
        """Such as `solver.cu:42`. A compiler's own code can have a file and no line."""
        return PurePosixPath(self.file or "").name + (f":{self.line}" if self.line else "")

    def __str__(self) -> str:
        module = self.module and PurePosixPath(self.module).name
        where = self.place if self.file else module or "?"
        return f"{self.function} ({where})" if self.function else where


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
class Scope:
    """Where a variable is declared. It has no line number, so it stays the same after an edit."""

    function: str | None
    file: str | None


@dataclass(frozen=True)
class Spread:
    """A row's time on each of the ranks that have it."""

    ranks: int
    min_ns: int
    median_ns: int
    max_ns: int
    slowest_rank: int


@dataclass(frozen=True)
class ArrayPart:
    name: str
    copies: int
    bytes: int
    time_ns: int


@dataclass(frozen=True)
class PerStep:
    """An array's mean over the steps after warm-up."""

    copies: float
    bytes: float
    time_ns: int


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
    segments: int | None
    contiguous: bool | None
    host_memory: str | None
    time_ns: int
    time_basis: str
    host_ns: int
    wait_ns: int | None
    device_ns: int | None
    sites: list[Site]
    descriptor_copies: int = 0
    mapped_files: list[MappedFile] = field(default_factory=list)
    scope: Scope | None = None
    # The user's frames, innermost first: of its first copy, and of its allocation on the device.
    callers: list[Site] = field(default_factory=list)
    allocated_at: list[Site] = field(default_factory=list)
    spread: Spread | None = None
    staging: str | None = None
    staging_ns: int = 0
    staging_buffer: str | None = None
    shape: list[int] | None = None
    dtype: str | None = None
    parts: list[ArrayPart] = field(default_factory=list)
    per_step: PerStep | None = None

    @property
    def is_in_steps(self) -> bool:
        """Whether the main loop copies it after warm-up."""
        return bool(self.per_step and self.per_step.copies)

    @property
    def layout(self) -> str:
        return "?" if self.contiguous is None else "contiguous" if self.contiguous else "strided"


@dataclass(frozen=True)
class Wait:
    """The synchronisation calls of one call site."""

    site: Site | None
    calls: int
    time_ns: int


@dataclass(frozen=True)
class Windows:
    """The spans in which a process recorded its calls."""

    count: int
    # The start of the first and the end of the last, from the job's start.
    start_ns: int | None
    end_ns: int | None
    # The variables that limited the recording.
    settings: str | None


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
    complete: bool = True
    hashes: bool = False
    # How many ranks its launcher started.
    rank_count: int | None = None
    fingerprints: bool = False
    windows: Windows | None = None


@dataclass(frozen=True)
class DeviceRow:
    uuid: str | None
    name: str
    host: str | None
    ranks: list[int]


@dataclass(frozen=True)
class Overhead:
    """How much of the run's time the tracer itself took."""

    time_ns: int
    time_basis: str
    share: float | None
    calls: int
    advice: str | None


@dataclass(frozen=True)
class OtherTime:
    """Host time that is not copying, summed over threads."""

    waiting_ns: int
    startup_ns: int
    pinning_ns: int
    allocation_ns: int
    recorder_ns: int


@dataclass(frozen=True)
class TypicalStep:
    """In nanoseconds from the job's start."""

    start_ns: int
    end_ns: int


@dataclass(frozen=True)
class Steps:
    """The main loop of the process whose steps have the median length."""

    count: int
    # Of the steps after warm-up.
    median_ns: int
    mean_ns: int
    p90_ns: int
    time_basis: str
    found_by: str
    # What begins each step: a call, or else an NVTX range, with `N` for any number that varies.
    site: Site | None
    nvtx_range: str | None
    # The median length of that range itself.
    range_ns: int | None
    warmup_count: int
    warmup_ns: int
    # These five are of a step of the median length.
    transfer_ns: int
    direction_ns: dict[str, int]
    gpu_busy_ns: int | None
    worst_array_id: int | None
    worst_array_ns: int
    is_gpu_busy_estimated: bool
    typical: TypicalStep | None
    # Both processes are positions in the report's list, from 0.
    process: int
    process_count: int
    slowest_process: int
    slowest_median_ns: int


@dataclass(frozen=True)
class Failure:
    call: str
    error: str
    count: int
    sites: list[Site]
    message: str
    suspects: list[str] = field(default_factory=list)
    ranks: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Finding:
    kind: str
    array_ids: list[int]
    saving_ns: int
    saving_basis: str
    # `problem` and `fix`, joined.
    message: str
    problem: str
    fix: str
    sites: list[Site]
    evidence: dict[str, object]
    ranks: list[int] = field(default_factory=list)
    # The rank whose figures `problem` and `evidence` give.
    worst_rank: int | None = None
    is_rough: bool = False
    # The source line of the first site with the fix made, where that is mechanical.
    changed_line: str | None = None


@dataclass(frozen=True)
class LiveObjects:
    """The objects of one kind that were made at one place, and had not been released."""

    kind: str
    count: int
    bytes: int | None
    is_growing: bool
    sites: list[Site]


@dataclass(frozen=True)
class DeviceUse:
    name: str
    live_bytes: int
    memory_bytes: int | None
    largest_allocation: int | None


@dataclass(frozen=True)
class PostMortem:
    pid: int | None
    ending: str | None
    first_error: str | None
    cause: str | None
    suspects: list[str]
    unfinished_calls: list[str]
    live: list[LiveObjects]
    devices: list[DeviceUse]
    rank: int | None = None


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
    findings: list[Finding]
    failures: list[Failure]
    warnings: list[str]
    remarks: list[str] = field(default_factory=list)
    post_mortems: list[PostMortem] = field(default_factory=list)
    devices: list[DeviceRow] = field(default_factory=list)
    overhead: Overhead | None = None
    narrowed_to: str | None = None
    other_jobs: list[str] = field(default_factory=list)
    lost_device_records: int = 0
    skipped_searches: bool = False
    waits: list[Wait] = field(default_factory=list)
    active_ns: int = 0
    gpu_busy_ns: int | None = None
    combined_saving_ns: int = 0
    steps: Steps | None = None
    # The sentences that open the report.
    summary: str = ""

    @property
    def ranks(self) -> set[int]:
        return {process.rank for process in self.processes if process.rank is not None}

    @property
    def rows(self) -> list[ArrayRow]:
        return self.arrays if self.groups is None else self.groups
