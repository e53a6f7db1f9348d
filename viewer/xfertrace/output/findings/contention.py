from xfertrace.analysis.findings.contention import LEAST_PIECE, Queueing
from xfertrace.model.findings import Finding
from xfertrace.output.findings.wording import Wording, arrays_named, listed
from xfertrace.output.units import duration, size
from xfertrace.text import copies_counted

_PIECES = 32


def describe(finding: Finding[Queueing]) -> Wording:
    queue = finding.figures
    piece = max(queue.large_bytes // _PIECES, LEAST_PIECE)
    return Wording(
        f"{copies_counted(queue.copies)} of {arrays_named(queue.small)} queued for"
        f" {duration(queue.queued_ns)} behind {arrays_named(queue.large)}, which is"
        f" {size(queue.large_bytes)} a copy. The link carries one copy at a time each way, whatever"
        " their streams and priorities.",
        f"Copy {listed(queue.large.names)} in pieces of about {size(piece)},"
        " with an empty kernel after each on its stream, so that other copies get a turn.",
        {"queued_ns": queue.queued_ns, "behind": list(queue.large.names)},
    )
