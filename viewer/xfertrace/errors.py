import errno
import os


class XfertraceError(Exception):
    """Bad usage or an unreadable trace. The message is one line, for the user."""


class ResourceError(XfertraceError):
    """This machine lacks memory, disk space, descriptors or threads. That is no fault of the file
    that was being read, so the command fails rather than leave the file out of its sums."""


class DeliberateExit(SystemExit):
    """An exit whose status must reach the caller: the result of diff's gate, or the traced
    program's own. Any other failing exit becomes status 2, because libraries use 1 for errors of
    all kinds."""


NO_MEMORY = "there is not enough memory"

# DuckDB, the dynamic linker and our own native library give their reasons only as text.
_SHORTAGES = {
    NO_MEMORY: (
        NO_MEMORY,
        os.strerror(errno.ENOMEM),
        "bad_alloc",
        "Out of Memory",
        "failed to map segment",
        "cannot map zero-fill pages",
    ),
    "too many files are open; see ulimit -n": (os.strerror(errno.EMFILE),),
    "cannot start a thread or a process; see ulimit -u and ulimit -v": (
        os.strerror(errno.EAGAIN),
        "can't start new thread",
    ),
}


def shortage_in(reason: str) -> ResourceError | None:
    """The error to raise if a library's message says that something has run out."""
    for message, signs in _SHORTAGES.items():
        if any(sign in reason for sign in signs):
            return ResourceError(message)
    return None
