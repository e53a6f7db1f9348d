import contextlib
import socket
import struct
import sys
from pathlib import Path

from xfertrace.errors import XfertraceError
from xfertrace.naming.live import LiveNames

_CREDENTIALS = struct.Struct("3i")
_CHECK_EVERY_SECONDS = 0.5


def _is_running(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] != b"Z" or (
            len(list(Path(f"/proc/{pid}/task").iterdir())) > 1
        )
    except OSError:
        return False


def serve_names(pid: int, started: int) -> None:
    """The recorder starts this for notify lines, with a listening socket as standard input."""
    try:
        listener = socket.socket(fileno=sys.stdin.fileno())
    except OSError:
        raise XfertraceError("serve-names is started by the recorder, not by hand") from None
    listener.settimeout(_CHECK_EVERY_SECONDS)
    names = LiveNames(started)
    while _is_running(pid):
        # The recorder closes the connection if the answer comes too late, which is no error.
        with contextlib.suppress(TimeoutError, ConnectionError), listener.accept()[0] as connection:
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[0] == pid:
                with connection.makefile("rb") as request:
                    connection.sendall(names.answer(request.read()))
