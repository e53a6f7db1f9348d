"""What `xfertrace top` shows at one refresh."""

from dataclasses import dataclass, field

from xfertrace.model.report import ArrayRow


@dataclass(frozen=True)
class Status:
    # Of the job's first process. It is None while there is no trace.
    command: str | None = None
    ranks: int = 0
    narrowed_to: str | None = None
    # How many of its processes are in each state. A waiting one is armed, and outside a window.
    recording: int = 0
    waiting: int = 0
    exited: int = 0
    killed: int = 0
    # The arrays that were copied lately, with the totals of that time, costliest first.
    arrays: list[ArrayRow] = field(default_factory=list)
    # How much of that time was recorded: in the process where that is longest, and summed over the
    # processes that made copies.
    recorded_ns: int = 0
    all_recorded_ns: int = 0
    # There are copies that are too new to be counted, as their device times may yet come.
    has_newer_copies: bool = False
    lost_calls: int = 0
    unreadable: list[str] = field(default_factory=list)
    other_jobs: list[str] = field(default_factory=list)

    @property
    def processes(self) -> int:
        return self.recording + self.waiting + self.exited + self.killed

    @property
    def has_ended(self) -> bool:
        return self.processes > 0 and not (self.recording or self.waiting)
