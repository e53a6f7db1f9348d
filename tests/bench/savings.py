"""Compares each finding's predicted saving with what its fix gains, on a real GPU.

savings.py measure DIRECTORY [CASE...]    run the programs, and keep their times and traces
savings.py table DIRECTORY                print the table of docs/findings.md
"""

import json
import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from support.savings import CASES, command_of, trace_case
from support.tracing import Recording, execute

ROUNDS = 3
VARIANTS = ("slow", "fixed")


def measure(directory, *names):
    for name in names or CASES:
        times = {variant: [] for variant in VARIANTS}
        for number in range(ROUNDS):
            for variant in VARIANTS:
                times[variant].append(int(execute(*command_of(name, variant)).stdout))
            trace_case(directory / name / f"slow{number}", name, "slow")
        trace_case(directory / name / "fixed", name, "fixed")
        (directory / name / "times.json").write_text(json.dumps(times))


def saving(directory, kind):
    findings = Recording(directory).report()["findings"]
    return max((f["saving_ns"] for f in findings if f["kind"] == kind), default=0)


def table(directory):
    print("| Kind | Program | Predicted | Gained | Error | Fixed draws it |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        if not (directory / name).exists():
            continue
        times = json.loads((directory / name / "times.json").read_text())
        gain = statistics.median(times["slow"]) - statistics.median(times["fixed"])
        traces = (directory / name).glob("slow*")
        predicted = statistics.median(saving(trace, case.kind) for trace in traces)
        cells = (
            f"`{case.kind}`",
            case.description,
            f"{predicted / 1e6:.0f} ms",
            f"{gain / 1e6:.0f} ms",
            f"{predicted / gain - 1:+.0%}",
            "yes" if saving(directory / name / "fixed", case.kind) else "no",
        )
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    {"measure": measure, "table": table}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
