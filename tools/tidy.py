"""Runs clang-tidy on the given sources, with the flags that they were built with.

Most of clang-tidy's time goes to the headers, so the files of one folder are read as one text.
A file that it finds fault with there is read again by itself, as the fault may only be a clash
with another file's private names.
"""

import argparse
import bisect
import itertools
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

_CONFIGURATION = Path(__file__).resolve().parents[1] / ".clang-tidy"
_UNITY_MEMBER = re.compile(r'^#include "(.*)"$', re.MULTILINE)
# A file that matches this is never joined with others. Two programs would clash over their names,
# and a macro would change how later files are read. An unused using-declaration or namespace alias
# would go unreported if a later file used the name.
_STANDS_ALONE = re.compile(
    r"^(int main\(|#define |\s*using (?!enum )[\w:]+;|\s*namespace \w+ =)", re.MULTILINE
)

Flags = tuple[str, ...]


def read_flags(build: Path) -> dict[Path, list[Flags]]:
    """A file that several targets build has several sets of flags."""
    flags: dict[Path, list[Flags]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        compiled = Path(entry["file"])
        words = shlex.split(entry["command"])
        is_unity = compiled.parent.name == "Unity"
        for source in _UNITY_MEMBER.findall(compiled.read_text()) if is_unity else [compiled]:
            flags.setdefault(Path(source).resolve(), []).append(tuple(words[1 : words.index("-o")]))
    return flags


def _nearest(source: Path, built: Iterable[Path]) -> Path:
    """Returns the built file whose flags to use: `source` itself, or else the nearest one."""
    return max(built, key=lambda other: (other == source, len(os.path.commonpath([source, other]))))


def batches(
    sources: Iterable[Path], flags: dict[Path, list[Flags]]
) -> list[tuple[list[Path], Flags]]:
    """Groups the files to check together, largest first so that the cores finish together."""
    grouped = defaultdict(list)
    for source in sources:
        place = source if _STANDS_ALONE.search(source.read_text()) else source.parent
        for own in flags[_nearest(source, flags)]:
            grouped[place, own].append(source)
    return sorted(((files, own) for (_, own), files in grouped.items()), key=lambda b: -len(b[0]))


def complaints_about(source: Path, flags: Flags) -> str:
    tidy = Path(sys.executable).with_name("clang-tidy")
    options = ("--quiet", f"--config-file={_CONFIGURATION}")
    done = subprocess.run(
        [tidy, *options, source, "--", *flags, "-Wno-unknown-warning-option"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    return f"{done.stdout}{source}: clang-tidy failed\n" if done.returncode else ""


def suspects_among(sources: Sequence[Path], flags: Flags) -> set[Path]:
    texts = [source.read_text() + "\n" for source in sources]
    with tempfile.TemporaryDirectory() as directory:
        joined = Path(directory, "joined.cpp")
        joined.write_text("".join(texts))
        complaints = complaints_about(joined, ("-iquote", str(sources[0].parent), *flags))
    if not complaints:
        return set()
    last_lines = list(itertools.accumulate(text.count("\n") for text in texts))
    lines = map(int, re.findall(r"joined\.cpp:(\d+):\d+: error", complaints))
    return {sources[bisect.bisect_left(last_lines, line)] for line in lines} or set(sources)


def check(sources: Sequence[Path], flags: Flags) -> str:
    if len(sources) < 2:
        return "".join(complaints_about(source, flags) for source in sources)
    if not (suspects := suspects_among(sources, flags)):
        return ""
    others = [source for source in sources if source not in suspects]
    return "".join(check([suspect], flags) for suspect in sorted(suspects)) + check(others, flags)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the folder with compile_commands.json")
    parser.add_argument("sources", type=Path, nargs="+")
    arguments = parser.parse_args()
    flags = read_flags(arguments.build)
    sources = [source.resolve() for source in arguments.sources]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        complaints = "".join(pool.map(lambda batch: check(*batch), batches(sources, flags)))
    sys.exit(complaints or None)


if __name__ == "__main__":
    main()
