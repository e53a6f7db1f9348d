"""What `top` costs on a job that makes 2,000 copies a second, against the length of its trace.

top.py [COPIES]     The longest trace has that many: 10,000,000 unless given.
"""

import sys
import tempfile
import threading
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from long_traces import measure

from support.processes import running
from support.tracing import COMMAND, PROGRAMS, STAND_IN

REFRESHES = 10
# Longer than the span that `top` shows and the time by which it lags.
SETTLING_SECONDS = 9


def upload(program, copies):
    print(copies, file=program.stdin, flush=True)
    program.stdout.readline()


def measure_while_copying(program, directory):
    has_ended = threading.Event()

    def copy_steadily():
        while not has_ended.wait(0.1):
            upload(program, 200)

    thread = threading.Thread(target=copy_steadily)
    thread.start()
    try:
        time.sleep(SETTLING_SECONDS)
        return [measure([*COMMAND, "top", directory, "-n", n]) for n in (1, 1 + REFRESHES)]
    finally:
        has_ended.set()
        thread.join()


def main():
    most = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    print("      copies       MB  first frame  CPU a refresh  memory")
    with (
        tempfile.TemporaryDirectory() as directory,
        running(directory, sys.executable, PROGRAMS / "on_request.py", env=STAND_IN) as program,
    ):
        made = 0
        for copies in (most // 100, most // 10, most):
            upload(program, copies - made)
            made = copies
            megabytes = sum(file.stat().st_size for file in Path(directory).iterdir()) / 1e6
            (wall, first_cpu, _), (_, cpu, peak) = measure_while_copying(program, directory)
            refresh = 1000 * (cpu - first_cpu) / REFRESHES
            print(
                f"{copies:12,} {megabytes:8.1f} {wall:10.2f} s {refresh:11.0f} ms {peak:3.0f} MiB"
            )


if __name__ == "__main__":
    main()
