"""report --by."""

import json
import shutil

import pytest

from support.names import NAMED_PROGRAMS
from support.tracing import BUILD, STAND_IN, Recording, execute, xfertrace


@pytest.fixture(scope="module")
def ranges(tmp_path_factory):
    if not shutil.which("nvcc"):
        pytest.skip("needs a CUDA toolkit's NVTX headers")
    directory = tmp_path_factory.mktemp("ranges")
    source, program = NAMED_PROGRAMS / "ranges.cc", directory / "ranges"
    execute("nvcc", "-g", source, f"-L{BUILD}/stand_in", "-lcuda", "-o", program)
    xfertrace("run", "-o", directory, program, env=STAND_IN)
    return directory


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("range", {"step": 1, "halo": 110, "(no range)": 1000, "époque": 2000}),
        ("stream", {"default stream on device 0": 1, "stream 1 on device 0": 3110}),
        ("site", {"upload (ranges.cc:11)": 3111}),
    ],
)
def test_groups(ranges, by, expected):
    report = json.loads(xfertrace("report", ranges, "--json", "--by", by).stdout)
    assert {row["name"]: row["bytes"] for row in report["groups"]} == expected
    assert [row["name"] for row in report["arrays"]] == ["host"]
    text = xfertrace("report", ranges, "--by", by).stdout
    assert f"HtoD {by}s" in text
    assert all(name in text for name in expected)


def test_closed_ranges_are_recorded_with_their_times(ranges):
    rows = Recording(ranges).rows("""
        SELECT s.text, (
            SELECT sum(bytes) FROM copies k WHERE k.start - r.start BETWEEN 0 AND r.duration
        ) AS bytes
        FROM raw.ranges r JOIN raw.strings s ON s.id = r.name ORDER BY r.start
    """)
    found = [(row["text"].decode(), row["bytes"]) for row in rows]
    assert found == [("step", 11), ("halo", 110), ("époque", 2000)]
