"""Pairs the measurements of launch_bound.py. Separate runs of such a job differ by more than any
tracer costs, so several processes for each tool stay up, and take turns in a shuffled order."""

import dataclasses
import random
import subprocess
import tempfile
from pathlib import Path

JOBS = ("generate", "train")
WARM_UP = 5 * JOBS


@dataclasses.dataclass
class Contender:
    tool: str
    directory: Path
    process: subprocess.Popen
    # The start and the end of each turn, by job.
    turns: dict = dataclasses.field(default_factory=dict)

    def next_turn(self):
        # A profiler may print lines of its own.
        line = next(line for line in self.process.stdout if line.startswith("turn "))
        return [int(word) for word in line.split()[1:]]

    def times(self, job):
        return [end - start for start, end in self.turns[job]]


def start(python, tools, count, scratch):
    """Returns `count` processes for each tool, once all have warmed up."""
    command = python, Path(__file__).with_name("launch_bound.py")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    contenders = []
    for name in count * list(tools):
        directory = tempfile.mkdtemp(dir=scratch)
        process = tools[name].start(command, directory, **pipes)
        contenders.append(Contender(name, Path(directory), process))
    for contender in contenders:
        for _ in WARM_UP:
            contender.next_turn()
    return contenders


def take(contenders, job, rounds):
    for _ in range(rounds):
        for contender in random.sample(contenders, len(contenders)):
            print(job, file=contender.process.stdin, flush=True)
            contender.turns.setdefault(job, []).append(contender.next_turn())


def finish(contenders):
    for contender in contenders:
        contender.process.stdin.close()
    for contender in contenders:
        contender.process.stdout.read()
        contender.process.wait()
