"""Running programs under the recorder, and reading what they left."""

import dataclasses
import os
import subprocess
import sys
from pathlib import Path

from xfertrace.installation import recorder_library
from xfertrace.output.report.build import build_report
from xfertrace.trace.database import open_database
from xfertrace.trace.jobs import select

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
BIN = BUILD / "bin"
PROGRAMS = ROOT / "tests/programs"
TRACES = ROOT / "tests/traces"
# The two ways to start xfertrace. Only the first has the supervisor for every command.
COMMAND = (Path(sys.executable).with_name("xfertrace"),)
MODULE = (sys.executable, "-m", "xfertrace")
SEEDS = range(int(os.environ.get("TEST_SEEDS", 1)))
STAND_IN = {
    "LD_LIBRARY_PATH": BUILD / "stand_in",
    "XFERTRACE_CUPTI": BUILD / "stand_in/libcupti.so.13",
}


def cuda_includes():
    """Compiler flags for the CUDA headers that the build used."""
    return [f"-I{path}" for path in (BUILD / "cuda_headers.txt").read_text().split(";")]


def environment_with(env):
    """Returns an environment for a child process, without the caller's own xfertrace settings."""
    clean = {k: v for k, v in os.environ.items() if not k.startswith("XFERTRACE_")}
    clean["XFERTRACE_CACHE"] = os.environ.get("XFERTRACE_CACHE", "off")
    return clean | {name: str(value) for name, value in (env or {}).items()}


def execute(*command, env=None, status=0, **options):
    """Run to the end, and check any given exit status."""
    done = subprocess.run(
        [str(part) for part in command],
        env=environment_with(env),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=600,
        **options,
    )
    assert status in (None, done.returncode), done.stdout[-2000:] + done.stderr[-4000:]
    return done


def xfertrace(*arguments, **options):
    return execute(*MODULE, *arguments, **options)


@dataclasses.dataclass
class Recording:
    directory: Path
    stdout: str = ""
    stderr: str = ""

    @property
    def files(self):
        return sorted(self.directory.glob("*.xft"))

    def report(self, source_map=None):
        return dataclasses.asdict(build_report(select([self.directory]), source_map))

    def database(self):
        return open_database(select([self.directory]).files)

    def rows(self, query):
        with self.database() as database:
            return database.rows(query)

    def copies(self):
        """Returns the rows keyed by their size in bytes."""
        return {row["bytes"]: row for row in self.rows("FROM copies")}

    def sizes(self):
        """The direction and bytes of each copy, in order."""
        rows = self.rows("SELECT direction, bytes FROM copies ORDER BY start, id")
        return [(row["direction"], row["bytes"]) for row in rows]


def record(directory, *command, env=None, **options):
    preload = {"LD_PRELOAD": recorder_library(), "XFERTRACE_OUTPUT": directory}
    done = execute(*command, env=preload | (env or {}), **options)
    return Recording(directory, done.stdout, done.stderr)


def record_on_stand_in(directory, program, *arguments, env=None, **options):
    return record(directory, BIN / program, *arguments, env=STAND_IN | (env or {}), **options)


def by_size(report):
    """The report's rows, by the bytes of one of their copies."""
    return {row["bytes"] // row["copies"]: row for row in report["arrays"]}


def total(report, direction="HtoD"):
    return report["totals"][direction]["copies"], report["totals"][direction]["bytes"]


def warns(report, text):
    return any(text in warning for warning in report["warnings"])
