"""Shows that a change to the viewer changes no answer.

Run it with --store on the old build, and without on the new one. CORPUS has a folder for each
trace or job. `./dev test --basetemp DIR` leaves many such folders, and tests/traces has more.
Each folder's report is compared as JSON and as text. For a folder whose name starts with "all-",
so is each --by, each filter, diff, the exports and the timeline's data.
"""

import argparse
import base64
import contextlib
import difflib
import fnmatch
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from xfertrace import cli

REPORTS = {"json": "report trace --json", "text": "report trace --top 0"}
OTHERS = {
    **{
        by: f"report trace --json --by {by}" for by in ["site", "range", "stream", "rank", "device"]
    },
    "of-rank": "report trace --json --rank 1",
    "of-device": "report trace --json --device 0",
    "of-window": "report trace --json --from 0.002 --to 0.6",
    "diff": "diff trace trace --json",
    "tables": "export trace --format csv -o out/",
    "perfetto": "export trace --format perfetto -o out/perfetto",
    "timeline": "view trace -o out/page.html",
}


def content_of(file):
    """As lines of text, so that a difference can be read."""
    if file.suffix == ".csv":
        return file.read_text()
    data = file.read_bytes()
    if file.suffix != ".html":
        command = ["protoc", "--decode_raw"]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout.decode()
    # The rest of the page is code, and a random nonce.
    data = gzip.decompress(base64.b64decode(re.search(rb'id="events"[^>]*>([^<]*)', data)[1]))
    end = 8 + int.from_bytes(data[:4], "little")
    header = json.loads(data[8:end])
    starts = [end + column.pop("offset") for column in header["columns"].values()]
    for column, start, stop in zip(
        header["columns"].values(), starts, [*starts[1:], None], strict=True
    ):
        column["sha256"] = hashlib.sha256(data[start:stop]).hexdigest()
    return json.dumps(header, indent=1) + "\n"


def output_of(command):
    """Runs in this process, as starting Python would be most of the time."""
    shutil.rmtree("out", ignore_errors=True)
    Path("out").mkdir()
    sys.argv = ["xfertrace", *command.split()]
    text = io.StringIO()
    with contextlib.redirect_stdout(text), contextlib.redirect_stderr(text):
        try:
            cli.main()
        except SystemExit as ending:
            print("status", ending.code)
    return text.getvalue() + "".join(map(content_of, sorted(Path("out").iterdir())))


def outputs_of(folder):
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        os.environ["XFERTRACE_CACHE"] = f"{scratch}/cache"
        shutil.copytree(folder, "trace")
        commands = REPORTS | OTHERS if folder.name.startswith("all-") else REPORTS
        for name, command in commands.items():
            yield f"{folder.name}.{name}", output_of(command)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("expected", type=Path)
    parser.add_argument("patterns", nargs="*", default=["*"], help="for the folders' names")
    parser.add_argument("--store", action="store_true")
    options = parser.parse_args()
    expected = options.expected.absolute()
    expected.mkdir(exist_ok=True)
    compared = different = 0
    for folder in sorted(options.corpus.absolute().iterdir()):
        if not any(fnmatch.fnmatch(folder.name, pattern) for pattern in options.patterns):
            continue
        for name, output in outputs_of(folder):
            if options.store:
                (expected / name).write_text(output)
            old, new = (expected / name).read_text().splitlines(), output.splitlines()
            compared += 1
            if old != new:
                different += 1
                lines = list(difflib.unified_diff(old, new, name, "now", n=1, lineterm=""))
                print(*(line[:200] for line in lines[:16]), sep="\n")
    print(f"{different} of {compared} outputs differ")
    return 1 if different or not compared else 0


if __name__ == "__main__":
    sys.exit(main())
