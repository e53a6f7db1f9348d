"""Checks the first finding of each slow program, and its saving against what the fix gains.

savings.py measure DIRECTORY [CASE...]    run the programs on a GPU, and keep times and traces
savings.py table DIRECTORY [CASE...]      print the tables of docs/findings.md; it needs no GPU
savings.py store DIRECTORY [CASE...]      keep each case's traces and times in tests/traces/savings

A CASE can also be a source: savings, diagnosis, later or unseen. GPU_TEST_PYTHON names the Python
that has PyTorch, CuPy and JAX.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support import savings
from support.savings import CASES, VARIANTS
from support.savings_tables import table_of_cases, table_of_sources
from support.stored import keep
from support.tracing import Recording, environment_with
from xfertrace.installation import recorder_library

# A process keeps its speed from one loop to the next, so each round has processes of its own.
ROUNDS = 3
TIMEOUT_S = 60
# The processes of this many cases start together. Each then has the machine to itself in turn.
BATCH = 4


class ProgramError(Exception):
    pass


class Program:
    """One process of a case. It is traced if it has a directory for the trace."""

    def __init__(self, name, variants, trace=None):
        self.command = [str(part) for part in savings.command_of(name, variants)]
        self.runs = len(variants.split(","))
        self.is_traced = trace is not None
        self.can_wait = CASES[name].program not in (savings.OPENACC, savings.OPENCL)
        # A trace would count a wait after the first GPU call as part of the run.
        self.env = {"SAVINGS_WAIT": "cold" if trace else "warm"} | savings.environment_of(name)
        if trace:
            self.env |= {"LD_PRELOAD": recorder_library(), "XFERTRACE_OUTPUT": trace}
        self.process = None

    def start(self):
        self.errors = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115
        self.process = subprocess.Popen(
            self.command,
            env=environment_with(self.env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            text=True,
            cwd="/",
            start_new_session=True,
        )

    def wait_until_ready(self):
        with self._time_limit():
            self._next_line("ready")

    def measure(self):
        """Lets the program run, and returns the nanoseconds of each variant's loops."""
        if not self.can_wait:
            self.start()
        times = {}
        with self._time_limit():
            if self.can_wait:
                os.write(self.process.stdin.fileno(), b"\n")
            for _ in range(self.runs):
                variant, nanoseconds = self._next_line(*VARIANTS)
                times.setdefault(variant, []).append(int(nanoseconds))
            # The others stay idle until the batch is over, and then exit together.
            if (self.is_traced or not self.can_wait) and self.process.wait() != 0:
                raise self._failure()
        return times

    def kill(self):
        """Also ends any workers that it has forked."""
        if self.process and self.process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self):
        if self.process:
            with self.process, self.errors:
                self.kill()
            self.process = None

    def _next_line(self, *first_words):
        for line in self.process.stdout:
            if (words := line.split()) and words[0] in first_words:
                return words
        raise self._failure()

    def _failure(self):
        status = self.process.wait()
        self.errors.seek(0)
        ending = f"was killed (the limit is {TIMEOUT_S} s)" if status == -9 else f"gave {status}"
        return ProgramError(f"{' '.join(self.command)} {ending}\n{self.errors.read()[-1500:]}")

    @contextlib.contextmanager
    def _time_limit(self):
        timer = threading.Timer(TIMEOUT_S, self.kill)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()


def programs_of(directory):
    """An untraced process is first, as it fills the compilers' caches for the traced ones."""
    name = directory.name
    programs = []
    for number in range(ROUNDS):
        programs += Program(name, "slow,fixed"), Program(name, "slow", directory / f"slow{number}")
    return [*programs, Program(name, "fixed", directory / "fixed")]


def start_case(directory, programs):
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    for program in programs:
        if program.can_wait:
            program.start()


def wait_for_case(_directory, programs):
    for program in programs:
        if program.can_wait:
            program.wait_until_ready()


def measure_case(directory, programs):
    start = time.monotonic()
    times = {"slow": [], "fixed": [], "traced": {"slow": [], "fixed": []}}
    for program in programs:
        for variant, own in program.measure().items():
            (times["traced"] if program.is_traced else times)[variant] += own
    (directory / "times.json").write_text(json.dumps(times) + "\n")
    loops = (f"{v} {' '.join(f'{t / 1e6:.0f}' for t in times[v])} ms" for v in VARIANTS)
    size = sum(file.stat().st_size for file in directory.glob("*/*.xft"))
    print(
        f"{directory.name}: {', '.join(loops)}; traces {size / 1e6:.2f} MB;"
        f" took {time.monotonic() - start:.1f} s",
        flush=True,
    )


def measure_batch(directory, names):
    """Returns the names of the cases that failed."""
    cases = {name: programs_of(directory / name) for name in names}
    everything = [program for programs in cases.values() for program in programs]
    try:
        for stage in (start_case, wait_for_case, measure_case):
            for name, programs in list(cases.items()):
                try:
                    stage(directory / name, programs)
                except (ProgramError, OSError) as error:
                    print(f"{name}: FAILED: {error}", flush=True)
                    for program in cases.pop(name):
                        program.close()
    finally:
        for program in everything:
            program.kill()
        for program in everything:
            program.close()
    return [name for name in names if name not in cases]


def measure(directory, names):
    # Scripts are slow to start, so they share as few batches as possible.
    names = sorted(names, key=lambda name: not CASES[name].is_script)
    failed = []
    for first in range(0, len(names), BATCH):
        failed += measure_batch(directory, names[first : first + BATCH])
    return failed


def table(directory, names, source_map):
    verdicts, failed = [], []
    with ProcessPoolExecutor() as pool:
        judged = {
            name: pool.submit(savings.judge_stored, directory / name, source_map)
            for name in names
            if (directory / name).exists()
        }
        for name, future in judged.items():
            if error := future.exception():
                print(f"{name}: FAILED: {error!r}", file=sys.stderr)
                failed.append(name)
            else:
                verdicts.append(future.result())
    print(table_of_sources(verdicts), table_of_cases(verdicts), sep="\n\n")
    return failed


def store_case(directory, source_map):
    """The archive has the trace that `table` judges, and not the other rounds'."""
    slow, _ = savings.typical_run(directory, source_map)
    fixed = Recording(directory / "fixed")
    fixed.report(source_map)
    with tempfile.TemporaryDirectory() as scratch:
        case = Path(scratch)
        keep(Recording(slow), case / "slow")
        keep(fixed, case / "fixed")
        shutil.copy(directory / "times.json", case)
        with tarfile.open(savings.STORED / f"{directory.name}.tar.xz", "w:xz") as archive:
            for path in sorted(case.glob("**/*.*")):
                entry = tarfile.TarInfo(str(path.relative_to(case)))
                entry.size = path.stat().st_size
                with path.open("rb") as content:
                    archive.addfile(entry, content)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=("measure", "table", "store"))
    parser.add_argument("directory", type=Path)
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--source-map", action="append", default=[], metavar="OLD=NEW")
    arguments = parser.parse_args()
    wanted = set(arguments.cases or CASES)
    if unknown := wanted - {*CASES, *(case.source for case in CASES.values())}:
        parser.error(f"no such case: {', '.join(sorted(unknown))}")
    names = [name for name, case in CASES.items() if wanted & {name, case.source}]
    directory = arguments.directory.resolve()
    source_map, failed = dict(pair.split("=", 1) for pair in arguments.source_map), []
    if arguments.command == "measure":
        failed = measure(directory, names)
    elif arguments.command == "table":
        failed = table(directory, names, source_map)
    else:
        for name in names:
            store_case(directory / name, source_map)
    if failed:
        sys.exit(f"Failed, and left out: {', '.join(failed)}")


if __name__ == "__main__":
    main()
