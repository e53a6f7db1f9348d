from xfertrace.commands.switches import TIMEOUT, Timeout, Trace, switch_and_tell
from xfertrace.trace.switching import Command


def stop(trace: Trace, timeout: Timeout = TIMEOUT) -> None:
    """Switch recording off in a running job."""
    switch_and_tell(trace, Command.STOP, timeout)
