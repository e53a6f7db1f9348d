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
        for variant in VARIANTS * ROUNDS:
            times[variant].append(int(execute(*command_of(name, variant)).stdout))
        for variant in VARIANTS:
            trace_case(directory / name / variant, name, variant)
        (directory / name / "times.json").write_text(json.dumps(times))


def savings(directory, kind):
    return [f["saving_ns"] for f in Recording(directory).report()["findings"] if f["kind"] == kind]


def table(directory):
    print("| Kind | Program | Predicted | Gained | Error | Fixed draws it |\n" + "|---" * 6 + "|")
    for name, case in CASES.items():
        if not (directory / name).exists():
            continue
        times = json.loads((directory / name / "times.json").read_text())
        gain = statistics.median(times["slow"]) - statistics.median(times["fixed"])
        slow, fixed = (savings(directory / name / variant, case.kind) for variant in VARIANTS)
        predicted = max(slow, default=0)
        cells = (
            f"{predicted / 1e6:.0f} ms",
            f"{gain / 1e6:.0f} ms",
            f"{predicted / gain - 1:+.0%}",
        )
        print(
            f"| `{case.kind}` | {case.description} | {' | '.join(cells)} | {'yes' if fixed else 'no'} |"
        )


if __name__ == "__main__":
    {"measure": measure, "table": table}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
