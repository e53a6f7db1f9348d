"""Streams and queues, under the names that the report, the timeline and the exports give them."""

from dataclasses import dataclass

from xfertrace.trace.database import Process

_STREAMS = """
    SELECT s.process, s.id, s."order", s.thread, d.api, d.ordinal, d.name
    FROM raw.streams s LEFT JOIN raw.devices d ON d.process = s.process AND d.id = s.device
"""


@dataclass(frozen=True)
class Stream:
    """A damaged trace may have no more than its id."""

    id: int
    order: str | None = None
    # The thread whose per-thread default stream it is.
    thread: int | None = None
    api: str | None = None
    device_ordinal: int | None = None
    device_name: bytes | None = None

    @property
    def name(self) -> str:
        if self.order == "LEGACY":
            return "default stream"
        if self.thread:
            return f"thread {self.thread}'s stream"
        return f"{'queue' if self.api == 'OpenCL' else 'stream'} {self.id}"


def streams_of(process: Process) -> dict[int, Stream]:
    return {row["id"]: Stream(*row.values()) for row in process.rows(_STREAMS)}
