"""Safe reading of files whose paths come from a trace. Such a path may lead to a pipe, a device or
an endless file, any of which could hang the viewer."""

import errno
import os
import stat
from pathlib import Path

# Their files look regular, but reading one can block or have effects.
_KERNEL_DIRECTORIES = ("/proc/", "/sys/")


def status_of(path: Path) -> os.stat_result:
    """Returns a file's status without opening it. Raises OSError unless it is an ordinary file."""
    try:
        status = path.stat()
    except ValueError:
        raise OSError(errno.EINVAL, "not a path") from None
    if not stat.S_ISREG(status.st_mode) or os.path.realpath(path).startswith(_KERNEL_DIRECTORIES):
        raise OSError(errno.EINVAL, "not an ordinary file")
    return status


def read(path: Path, largest: int) -> tuple[bytes, int]:
    """An ordinary file's content, and when it was modified. Raises OSError."""
    status = status_of(path)
    if status.st_size > largest:
        raise OSError(errno.EFBIG, "too large")
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        return file.read(status.st_size), status.st_mtime_ns
