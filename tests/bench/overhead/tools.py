"""The ways to run a workload: bare, under xfertrace, and under each peer."""

import dataclasses
import os
import subprocess
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parents[3] / "build"
BIN = BUILD / "bin"
# Stands for a directory that lives as long as one run.
SCRATCH = "<scratch>"
TIMINGS = ("device", "sampled", "host")


@dataclasses.dataclass
class Tool:
    prefix: tuple = ()
    env: dict = dataclasses.field(default_factory=dict)

    def start(self, command, scratch, env=None, **options):
        def filled(text):
            return str(text).replace(SCRATCH, scratch)

        settings = {name: filled(value) for name, value in (self.env | (env or {})).items()}
        words = [filled(word) for word in (*self.prefix, *command)]
        return subprocess.Popen(words, env=os.environ | settings, **options)

    def run(self, command, env=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with tempfile.TemporaryDirectory() as scratch:
            process = self.start(command, scratch, env, **pipes)
            stdout, stderr = process.communicate()
        if process.returncode != 0:
            raise SystemExit(f"{process.args} failed:\n{stdout}{stderr}")
        return stdout, stderr


def xfertrace(recorder, timing):
    env = {"LD_PRELOAD": recorder, "XFERTRACE_OUTPUT": SCRATCH, "XFERTRACE_TIMING": timing}
    return Tool(env=env)


def armed(recorder):
    """The recorder waits for a window that never opens."""
    return Tool(env=xfertrace(recorder, "device").env | {"XFERTRACE_CAPTURE": "manual"})


def cupti_floor():
    return Tool(env={"CUDA_INJECTION64_PATH": BIN / "libcupti_floor.so"})


def events_floor():
    return Tool(env={"BENCH_EVENTS": 1})


def nsys(path, *flags):
    return Tool((path, "profile", "-t", "cuda", "-o", f"{SCRATCH}/report", *flags))


def clintercept(cliloader):
    return Tool((cliloader, "-d", "-ccl", "-cdt", "--dump-dir", SCRATCH))


def torch_profiler():
    return Tool(env={"BENCH_TORCH_PROFILER": 1})
