"""Starting processes as launchers and shells do, and seeing which jobs they make."""

import os
import pty
import shlex

from support.tracing import BIN, STAND_IN, execute
from xfertrace.installation import recorder_library
from xfertrace.trace.jobs import select

ONCE = (BIN / "lifetimes", "once")
# For a shell that is not traced itself.
PRELOAD = f"LD_PRELOAD={shlex.quote(str(recorder_library()))}"
APP = shlex.join(map(str, ONCE))


def jobs_in(directory):
    """Returns the ranks of each job, the oldest job first."""
    jobs = {}
    for file in select([directory], "all").files:
        jobs.setdefault(file.job, []).append(file.rank)
    return list(jobs.values())


def ranks_script(variables, ranks):
    """`variables` ends with the name of the rank's. The last command keeps the shell from exec."""
    return "".join(f"{variables}={rank} {PRELOAD} {APP}; " for rank in ranks) + "true"


def start_node(directory, variables, ranks, *arguments, env=None):
    """A shell stands for the node's agent or proxy. It is not traced, nor is it a rank."""
    own = STAND_IN | {"XFERTRACE_OUTPUT": directory} | (env or {})
    execute("sh", "-c", ranks_script(variables, ranks), "proxy", *arguments, env=own)


def type_at_prompt(directory, *lines, env=None):
    """Types commands into an interactive bash that has a terminal of its own."""
    keyboard, terminal = pty.openpty()
    os.write(keyboard, "\n".join([*lines, "exit\n"]).encode())
    own = STAND_IN | {"XFERTRACE_OUTPUT": directory, "HISTFILE": ""} | (env or {})
    shell = ("setsid", "--ctty", "--wait", "bash", "--norc", "--noediting", "-i")
    try:
        return execute(*shell, env=own, stdin=terminal)
    finally:
        os.close(keyboard)
        os.close(terminal)
