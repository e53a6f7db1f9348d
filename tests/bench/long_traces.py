"""How long `report` takes on long traces, and with how much memory, against the untraced storm.

long_traces.py [COPIES]     10,000,000 unless given. It needs PoCL, and 4 GB in TMPDIR.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))


from support.tracing import BIN
from xfertrace.installation import recorder_library
from xfertrace.trace.jobs import select
from xfertrace.trace.tabulation import tabulated

ROUNDS = 5
SMALL = 10_000
CAP_MIB = 512


def measure(command, env=None, cap_mib=None):
    """Seconds on the clock, seconds of CPU, and the most resident MiB."""

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (cap_mib << 20, cap_mib << 20))

    with tempfile.TemporaryFile() as errors:
        began = time.perf_counter()
        child = subprocess.Popen(
            list(map(str, command)),
            env=os.environ | (env or {}),
            stdout=subprocess.DEVNULL,
            stderr=errors,
            preexec_fn=limit if cap_mib else None,
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        if status:
            errors.seek(0)
            sys.exit(f"{command} failed: {errors.read().decode(errors='replace')}")
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def show(what, results):
    walls, cpus, peaks = zip(*results, strict=True)
    wall = statistics.median(walls)
    print(
        f"{what:<56} {wall:6.2f} s ({min(walls):.2f} to {max(walls):.2f})"
        f" {statistics.median(cpus):6.2f} s of CPU {max(peaks):5.0f} MiB",
        flush=True,
    )
    return wall


def record(directory, copies):
    trace = directory / str(copies)
    env = {"XFERTRACE_OUTPUT": str(trace), "LD_PRELOAD": str(recorder_library())}
    measure([BIN / "storm", copies], env)
    # Flush the trace first, so that the disk is not still busy with it during the measurement.
    os.sync()
    megabytes = sum(file.stat().st_size for file in trace.glob("*.xft")) / 1e6
    return trace, f"{copies:,} copies ({megabytes:,.1f} MB)"


def viewer(cache, *arguments, cap_mib=None):
    command = [sys.executable, "-m", "xfertrace", *arguments]
    return measure(command, {"XFERTRACE_CACHE": str(cache)}, cap_mib)


def first_report(trace, cap_mib=None):
    with tempfile.TemporaryDirectory() as cache:
        return viewer(cache, "report", trace, cap_mib=cap_mib)


def later_commands(trace, about):
    commands = {
        "report --by site": ["report", trace, "--by", "site"],
        "a query of arrays": ["query", trace, "FROM arrays"],
        "a query of kernels": ["query", trace, "SELECT sum(device_ns) FROM kernels"],
        "another query of kernels": ["query", trace, "SELECT count(*) FROM kernels"],
    }
    with tempfile.TemporaryDirectory() as cache:
        viewer(cache, "report", trace)
        for what, arguments in commands.items():
            show(f"then {what}, {about}", [viewer(cache, *arguments)])


def library_writer(trace, copies):
    """What pyarrow would take for the part of the work that our own Parquet writer does."""
    import pyarrow.parquet

    os.environ["XFERTRACE_CACHE"] = "off"
    with tabulated(dict(enumerate(select([trace]).files))) as directory:
        names = ("copies", "all_calls")
        tables = [pyarrow.parquet.read_table(directory / f"{name}.parquet") for name in names]
        for is_packed in (False, True):
            began, size = time.process_time(), 0
            for table in tables:
                numbers = [field.name for field in table.schema if field.type == pyarrow.int64()]
                pyarrow.parquet.write_table(
                    table,
                    directory / "again",
                    compression="none",
                    use_dictionary=False,
                    column_encoding=dict.fromkeys(
                        numbers if is_packed else [], "DELTA_BINARY_PACKED"
                    ),
                )
                size += (directory / "again").stat().st_size
            print(
                f"pyarrow writes the tables {'with deltas' if is_packed else 'plainly'} in"
                f" {(time.process_time() - began) / copies * 1e6:.2f} µs of CPU and"
                f" {size / copies:.0f} B a copy"
            )


def main(copies=10_000_000):
    with tempfile.TemporaryDirectory() as name:
        traces = {n: record(Path(name), n) for n in (SMALL, copies // 10, copies)}
        for trace, about in (traces[SMALL], traces[copies // 10]):
            show(f"report, {about}", [first_report(trace) for _ in range(ROUNDS)])
        # The measurements alternate, because a shared machine's speed drifts.
        trace, about = traces[copies]
        turns = [(measure([BIN / "storm", copies]), first_report(trace)) for _ in range(ROUNDS)]
        untraced = show(f"untraced storm, {copies:,} copies", [storm for storm, _ in turns])
        wall = show(f"report, {about}", [report for _, report in turns])
        shares = [report[0] / storm[0] for storm, report in turns]
        print(
            f"That is {wall / untraced:.1%} of the untraced storm's time"
            f" ({min(shares):.1%} to {max(shares):.1%} by round)."
        )
        later_commands(*traces[copies])
        trace, about = record(Path(name), 2 * copies)
        capped = [first_report(trace, CAP_MIB) for _ in range(ROUNDS)]
        show(f"report, {about}, within {CAP_MIB} MiB", capped)
        # This runs last, because a child's peak memory starts from that of its parent.
        library_writer(traces[copies // 10][0], copies // 10)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
