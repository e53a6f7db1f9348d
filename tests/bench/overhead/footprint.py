"""What the recorder takes besides time in calls: only `storm` needs a GPU."""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import tools

HOT_PATH = tools.BIN / "hot_path"


def start(recorder):
    times = {"": [], str(recorder): []}
    for _ in range(500):
        for preload, own in times.items():
            begun = time.perf_counter()
            os.waitpid(os.posix_spawn("/bin/true", ["true"], {"LD_PRELOAD": preload}), 0)
            own.append(1000 * (time.perf_counter() - begun))
    bare, traced = map(statistics.median, times.values())
    print(f"/bin/true takes {bare:.2f} ms, and {traced - bare:.2f} ms more with the recorder")


def peak_and_size(tool, *command):
    """The process's largest resident set in MiB, and the bytes of its trace."""
    with tempfile.TemporaryDirectory() as scratch:
        _, status, usage = os.wait4(tool.start(command, scratch, stderr=subprocess.DEVNULL).pid, 0)
        if status != 0:
            raise SystemExit(f"{command} failed")
        return usage.ru_maxrss / 1024, sum(f.stat().st_size for f in Path(scratch).glob("*.xft"))


def storm(recorder):
    floor, _ = peak_and_size(tools.cupti_floor(), HOT_PATH, "copy", 1_000_000, 10)
    print(f"CUPTI alone: {floor:.0f} MiB")
    for kind, copies in (("copy", 1_000_000), ("fresh", 1_000_000), ("fresh", 10_000_000)):
        peak, size = peak_and_size(tools.xfertrace(recorder, "device"), HOT_PATH, kind, copies, 10)
        print(f"{copies:,} x {kind}: {peak - floor:+.1f} MiB, {size / copies:.1f} bytes a copy")


def opencl(recorder):
    for copies in (100_000, 1_000_000):
        bare, _ = peak_and_size(tools.Tool(), tools.BIN / "storm", copies)
        peak, size = peak_and_size(tools.xfertrace(recorder, "device"), tools.BIN / "storm", copies)
        print(f"{copies:,} writes: {peak - bare:+.1f} MiB, {size / copies:.1f} bytes a copy")


def names(recorder):
    """On the stand-in driver, and without CUPTI, so that the difference is the recorder's alone."""
    driver = {"LD_LIBRARY_PATH": tools.BUILD / "stand_in"}
    traced = tools.xfertrace(recorder, "host")
    traced.env |= driver | {"NVTX_INJECTION64_PATH": recorder}
    for scenario in ("million_ranges", "million_names_of_each_kind"):
        command = (tools.BIN / "services", scenario)
        bare, peak = (
            int(re.search(r"VmHWM:\s*(\d+)", tool.run(command)[0])[1]) / 1024
            for tool in (tools.Tool(env=driver), traced)
        )
        print(f"{scenario}: {peak - bare:+.1f} MiB")


def armed(recorder):
    """A server on the stand-in driver, between two windows. Each request has a thread, a stream, an
    event, an allocation and two NVTX ranges of its own."""
    driver = {"LD_LIBRARY_PATH": tools.BUILD / "stand_in"}
    traced = tools.armed(recorder)
    traced.env |= driver | {
        "NVTX_INJECTION64_PATH": recorder,
        "XFERTRACE_CAPTURE": "profiler-api",
        "XFERTRACE_CUPTI": tools.BUILD / "stand_in/libcupti.so.13",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as scratch,
        traced.start([tools.BIN / "windows"], scratch, **pipes) as server,
    ):
        print("set-up start serve 10 stop", file=server.stdin)
        served = 0
        for total in (1000, 10_000, 100_000, 1_000_000):
            print(f"serve {total - served} heap", file=server.stdin, flush=True)
            heap, served = int(server.stdout.readline()), total
            [trace] = Path(scratch).glob("*.xft")
            print(f"{total:,} requests: {heap:,} bytes of heap, {trace.stat().st_size:,} of trace")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    measures = {measure.__name__: measure for measure in (start, storm, opencl, names, armed)}
    parser.add_argument("what", choices=measures)
    parser.add_argument("--recorder", type=Path, default=tools.BUILD / "lib/libxfertrace.so")
    options = parser.parse_args()
    measures[options.what](options.recorder.resolve(strict=True))
