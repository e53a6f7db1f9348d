"""A job's ranks as one report."""

import csv
import dataclasses
import json
import re
from collections import Counter

import pytest

import xfertrace as package
from support.constructed import MEGABYTE
from support.ranks import GRID_COPIES, GRID_COPY_NS, UUIDS, start_rank, write_job
from support.tracing import TRACES, Recording, record_on_stand_in, total, warns, xfertrace
from xfertrace.analysis.grouping import By
from xfertrace.analysis.summary import reduce, workers
from xfertrace.output.report.build import build_report
from xfertrace.trace import tabulation
from xfertrace.trace.jobs import select


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    return write_job(tmp_path_factory.mktemp("job"))


@pytest.fixture(scope="module")
def report(job):
    return Recording(job).report()


def test_an_array_is_one_row_with_its_spread(report):
    grid, halo = report["arrays"]
    assert (grid["name"], grid["copies"], grid["time_ns"]) == ("grid", 130, 130 * GRID_COPY_NS)
    assert grid["spread"] == {
        "ranks": 4,
        "min_ns": 10 * GRID_COPY_NS,
        "median_ns": 25 * GRID_COPY_NS,
        "max_ns": 70 * GRID_COPY_NS,
        "slowest_rank": 2,
    }
    assert (halo["name"], halo["bytes"]) == ("halo", 1100 * MEGABYTE)
    assert (halo["spread"]["ranks"], halo["spread"]["slowest_rank"]) == (2, 1)
    assert (report["complete"], report["warnings"], report["run_ns"]) == (True, [], 8 * 10**9)


def test_the_spread_is_printed(job):
    text = xfertrace("report", job).stdout
    assert text.startswith("app (4 ranks) ran 8.00 s in all on 2 x Made-up\n")
    assert re.search(r"^grid +HtoD +4 +10.1 ms +25.2 ms +70.6 ms +rank 2$", text, re.MULTILINE)
    first, _ = csv.DictReader(xfertrace("report", job, "--csv").stdout.splitlines())
    assert (first["ranks"], first["slowest_rank"]) == ("4", "2")


def test_real_processes_agree_on_their_arrays_although_addresses_differ(tmp_path):
    for rank in range(2):
        env = {"XFERTRACE_JOB": "job", "PMI_RANK": rank, "PMI_SIZE": 2}
        record_on_stand_in(tmp_path, "arrays", env=env)
    one = build_report(select(Recording(tmp_path).files[:1])).arrays
    both = build_report(select([tmp_path])).arrays
    assert len(one) == 4
    assert sorted((row.name, row.bytes, row.spread.ranks) for row in both) == sorted(
        (row.name, 2 * row.bytes, 2) for row in one
    )


def test_a_device_is_its_uuid_and_not_its_number(job, report):
    assert [(device["uuid"], device["ranks"]) for device in report["devices"]] == [
        (UUIDS[0], [0, 2]),
        (UUIDS[1], [1, 3]),
    ]
    groups = build_report(select([job]), by=By.DEVICE).groups
    assert {row.name: row.copies for row in groups if row.direction == "HtoD"} == {
        "Made-up (aaaaaaaa)": 80,
        "Made-up (bbbbbbbb)": 50,
    }


def test_rows_by_rank(job):
    rows = json.loads(xfertrace("report", job, "--json", "--by", "rank").stdout)["groups"]
    copies = {row["name"]: row["copies"] for row in rows if row["direction"] == "HtoD"}
    assert copies == {f"rank {rank}": count for rank, count in enumerate(GRID_COPIES)}


def test_a_finding_of_several_ranks_is_one_and_quotes_the_worst(job, report):
    own = [build_report(select([path])).findings for path in Recording(job).files]
    savings = {f.worst_rank: f.saving_ns for found in own for f in found if f.kind == "pageable"}
    [finding] = (found for found in report["findings"] if found["kind"] == "pageable")
    assert len(savings) > 1
    assert (finding["ranks"], finding["saving_ns"]) == (sorted(savings), sum(savings.values()))
    assert (finding["array_ids"], finding["worst_rank"]) == ([1], 2)
    assert "For rank 2, which would save most" in finding["problem"]


def test_remarks_are_merged_by_their_arrays_and_not_by_their_wording(tmp_path):
    for rank, name in enumerate(("tile 1", "tile 2", "tile 1")):
        machine = start_rank(rank, rank_count=3)
        machine.copy(name, (50 + rank) * MEGABYTE, pinned=False)
        machine.link(4, 16)
        machine.write(tmp_path / f"{rank}.xft")
    remarks = Recording(tmp_path).report()["remarks"]
    assert [remark.partition(" would not pay")[0] for remark in remarks] == [
        "On 2 of 3 ranks. For rank 0: Pinning tile 1",
        "On rank 1: Pinning tile 2",
    ]


def test_the_tables_have_the_reports_ids(job):
    copies = package.open(job).copies.to_pylist()
    assert {(row["array_id"], row["name"]) for row in copies} == {(1, "grid"), (2, "halo")}
    assert {(row["rank"], row["device_uuid"]) for row in copies} == {
        (rank, UUIDS[rank % 2]) for rank in range(4)
    }


def test_the_post_mortem_is_of_the_rank_that_failed_first(tmp_path):
    for rank, delay in enumerate((9000, 1000, 5000)):
        machine = start_rank(rank, rank_count=3)
        machine.work(delay)
        error = {"result": 2, "error": machine.string("CUDA_ERROR_OUT_OF_MEMORY")}
        machine.call("ALLOCATE", 10, "cuMemAlloc", returned=error)
        machine.write(tmp_path / f"{rank}.xft", has_exited=False)
    report = Recording(tmp_path).report()
    [failure] = report["failures"]
    assert (failure["count"], failure["ranks"]) == (3, [0, 1, 2])
    assert failure["message"].endswith("3 times, on all 3 ranks.")
    assert [found["rank"] for found in report["post_mortems"]] == [1, 2, 0]


def test_a_misuse_counts_as_a_ranks_first_failure(tmp_path):
    failing, misusing = (start_rank(rank, rank_count=2, checks=True) for rank in range(2))
    block, _ = misusing.allocate("PINNED", MEGABYTE, 1000)
    misusing.add(
        "host_releases", time=misusing.time, function=misusing.string("free"), memory=block
    )
    failing.work(5000)
    failing.call("ALLOCATE", 10, "cuMemAlloc", returned={"result": 2})
    for rank, machine in enumerate((failing, misusing)):
        machine.write(tmp_path / f"{rank}.xft")
    found = Recording(tmp_path).report()["post_mortems"]
    assert [(f["rank"], f["first_error"]) for f in found] == [
        (1, "PINNED_MEMORY_RELEASED"),
        (0, "error 2"),
    ]


def test_a_misuse_of_blocks_of_nearly_one_size_is_one_failure(tmp_path):
    for rank, size in enumerate((8_000_000, 8_000_008, 9_000_000)):
        machine = start_rank(rank, rank_count=3, checks=True)
        block, _ = machine.allocate("PINNED", size, 1000)
        free = machine.string("free")
        machine.add("host_releases", time=machine.time, function=free, memory=block)
        machine.write(tmp_path / f"{rank}.xft")
    failures = Recording(tmp_path).report()["failures"]
    assert sorted(failure["ranks"] for failure in failures) == [[0, 1], [2]]


def test_files_that_are_missing_or_unreadable_are_named(tmp_path):
    write_job(tmp_path)
    (tmp_path / "rank0.xft").unlink()
    (tmp_path / "rank1.xft").write_text("junk")
    selection = select([tmp_path])
    (tmp_path / "rank2.xft").unlink()
    report = dataclasses.asdict(build_report(selection))
    assert (report["complete"], total(report)[0]) == (False, GRID_COPIES[3])
    assert warns(report, "Of 4 ranks, there is no trace of 0-1.")
    assert warns(report, f"Left out {tmp_path}/rank1.xft: ")
    assert warns(report, f"Left out {tmp_path}/rank2.xft: No such file")


def test_processes_give_what_threads_give(job, report, monkeypatch):
    monkeypatch.setenv("XFERTRACE_CACHE", "off")
    monkeypatch.setattr(workers, "_FILES_FOR_PROCESSES", 2)
    assert Recording(job).report() == report


def test_only_a_file_that_changed_is_read_again(tmp_path, monkeypatch):
    first = Recording(write_job(tmp_path)).report()
    read, open_batches = [], reduce.open_batches

    def opening(batches, *rest):
        read.extend(file.rank for batch in batches for file in batch.values())
        return open_batches(batches, *rest)

    monkeypatch.setattr(reduce, "open_batches", opening)
    assert (Recording(tmp_path).report(), read) == (first, [])
    machine = start_rank(2)
    machine.copy("grid", MEGABYTE)
    machine.write(tmp_path / "rank2.xft")
    assert (total(Recording(tmp_path).report())[0], read) == (61, [2])


def test_a_report_does_not_depend_on_the_files_that_are_read_together(job, monkeypatch):
    monkeypatch.setenv("XFERTRACE_CACHE", "off")
    selection = select([job, *(TRACES / "format-1.3" / n for n in ("torch", "waiting"))], "all")
    reports = []
    for batches_of in (
        lambda files: [{number: file} for number, file in enumerate(files)],
        lambda files: [dict(enumerate(files))],
    ):
        monkeypatch.setattr(workers, "batches_of", batches_of)
        reports.append(build_report(selection, by=By.STREAM))
    assert len({finding.kind for finding in reports[0].findings}) >= 2
    assert reports[0] == reports[1]


def test_the_tables_of_a_job_come_from_the_cache_that_its_report_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(tabulation, "CACHED_FROM_BYTES", 0)
    report = Recording(write_job(tmp_path)).report()
    monkeypatch.setattr(tabulation, "_tabulate", None)
    copies = package.open(tmp_path).copies.to_pylist()
    counts = Counter(copy["array_id"] for copy in copies)
    assert counts == {row["id"]: row["copies"] for row in report["arrays"]}
    assert Counter(c["rank"] for c in copies if c["name"] == "halo") == {1: 1, 3: 1}
