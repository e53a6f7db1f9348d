"""Drives tests/programs/windows.cpp."""

import contextlib

from support.processes import running
from support.tracing import BIN, STAND_IN, record_on_stand_in
from xfertrace.installation import recorder_library


def _settings(capture, env):
    own = {"XFERTRACE_CAPTURE": capture, "NVTX_INJECTION64_PATH": recorder_library()}
    return own | (env or {})


def record_words(directory, capture, words, route="dlsym", env=None):
    return record_on_stand_in(directory, "windows", route, env=_settings(capture, env), input=words)


class Server:
    def __init__(self, process):
        self.process = process

    def do(self, words):
        """Returns the bytes in use on its heap, once it has done that."""
        print(words, "heap", file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def end(self):
        self.process.stdin.close()
        assert self.process.wait() == 0


@contextlib.contextmanager
def serving(directory, capture, env=None):
    with running(directory, BIN / "windows", env=STAND_IN | _settings(capture, env)) as process:
        server = Server(process)
        server.do("set-up")
        yield server


def sizes(recording):
    return [size for _, size in recording.sizes()]
