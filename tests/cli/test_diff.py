"""`xfertrace diff`, on constructed traces. cli/test_diff_of_edits.py has rebuilt programs."""

import dataclasses
import io
import json

import pytest

import xfertrace
from support.constructed import MEGABYTE, MILLISECOND, Machine
from support.ranks import start_rank
from support.tracing import xfertrace as command
from xfertrace.analysis.rows import totals_of
from xfertrace.model.report import Site
from xfertrace.output.diff.build import build_diff
from xfertrace.output.diff.gate import limit_from
from xfertrace.output.diff.sides import choose_sides
from xfertrace.output.diff.terminal import print_diff
from xfertrace.output.report.build import build_report
from xfertrace.trace.jobs import select


def write(directory, copies, has_exited=True, **process):
    """`copies` has each array's name, count, and options."""
    machine = Machine(**process)
    for name, count, options in copies:
        for _ in range(count):
            machine.copy(name, 10 * MEGABYTE, **options)
            machine.kernel(MILLISECOND // 100)
            machine.wait()
    directory.mkdir(parents=True, exist_ok=True)
    machine.report(directory, has_exited)
    return directory


@pytest.fixture(scope="module")
def traces(tmp_path_factory):
    root = tmp_path_factory.mktemp("diff")
    result = ("result", 2, {"direction": "DtoH"})
    write(root / "slow", [("rho", 20, {"pinned": False}), ("mask", 4, {}), result])
    write(root / "fixed", [("rho", 2, {}), ("halo", 1, {}), result])
    write(root / "crashed", [("rho", 1, {})], has_exited=False)
    return root


@pytest.fixture(scope="module")
def reports(traces):
    return {path.name: build_report(select([path])) for path in traces.iterdir()}


def changed(report, **changes):
    """Returns the report with some values of its first row replaced."""
    rows = [dataclasses.replace(report.arrays[0], **changes), *report.arrays[1:]]
    return dataclasses.replace(report, arrays=rows, totals=totals_of(rows))


def gate(before, after, percent, measures=None, per=None, allows_incomplete=False):
    return build_diff(before, after, limit_from(percent, measures, per, allows_incomplete)).gate


def shown(before, after, top=0):
    out = io.StringIO()
    print_diff(build_diff(before, after), out, top)
    return [" ".join(line.split()) for line in out.getvalue().splitlines()]


def test_arrays_totals_and_findings_as_json(traces):
    done = command("diff", "--json", "--fail-over", 0, traces / "slow", traces / "fixed")
    diff = json.loads(done.stdout)
    assert [
        (a["name"], a["direction"], a["status"], a["copies"]["before"], a["copies"]["after"])
        for a in diff["arrays"]
    ] == [
        ("rho", "HtoD", "matched", 20, 2),
        ("mask", "HtoD", "went", 4, 0),
        ("halo", "HtoD", "came", 0, 1),
        ("result", "DtoH", "matched", 2, 2),
    ]
    assert diff["totals"]["HtoD"]["bytes"] == {
        "before": 240 * MEGABYTE,
        "after": 30 * MEGABYTE,
        "change": -210 * MEGABYTE,
        "percent": -87.5,
    }
    assert diff["arrays"][2]["bytes"]["percent"] is None
    [pageable] = (finding for finding in diff["findings"] if finding["kind"] == "pageable")
    assert (pageable["status"], pageable["arrays"], pageable["doubt"]) == ("went", ["rho"], None)
    assert (diff["complete"], diff["gate"]["result"]) == (True, "passed")


def test_the_table(reports):
    lines = shown(reports["slow"], reports["fixed"])
    assert "rho 20.2 ms 816 µs -96% 200 MB 20.0 MB -90% 20 2 -90%" in lines
    assert "now pinned" in lines
    assert "halo came - 408 µs new - 10.0 MB new - 1 new" in lines
    assert any(line.startswith("went pageable of rho") for line in lines)
    hidden = "3 more rows, 2 with other bytes or copies: see --top 0"
    assert hidden in shown(reports["slow"], reports["fixed"], top=1)


def test_a_narrow_terminal_keeps_names_and_changes_whole(reports, monkeypatch):
    monkeypatch.setattr("xfertrace.output.report.screen.WIDTH", 80)
    assert "rho 816 µs -96% 20.0 MB -90% 2 -90%" in shown(reports["slow"], reports["fixed"])


@pytest.mark.parametrize(
    ("copies", "percent"),
    [(10**6 + 1, "+<0.1%"), (1, "-99.9%"), (5000, "-99.5%"), (10**7, "x10"), (1_010_000, "+1.0%")],
)
def test_no_change_is_rounded_to_nothing_or_everything(reports, copies, percent):
    before, after = (changed(reports["slow"], copies=count) for count in (10**6, copies))
    assert next(line for line in shown(before, after) if line.startswith("rho")).endswith(percent)


@pytest.mark.parametrize(
    ("before", "after", "flags", "status", "text"),
    [
        ("fixed", "slow", ["--fail-over", 5], 1, "failed: HtoD: bytes grew from 30.0 MB to 240 MB"),
        ("slow", "crashed", ["--fail-over", 5], 2, "undecided: AFTER is incomplete"),
        ("slow", "absent", [], 2, "absent"),
        ("slow", "fixed", ["--fail-on", "time"], 2, "need --fail-over"),
    ],
)
def test_exit_status(traces, before, after, flags, status, text):
    done = command("diff", traces / before, traces / after, *flags, status=status)
    assert text in done.stdout + done.stderr


@pytest.mark.parametrize(
    "arguments", [(-1,), (float("nan"),), (float("inf"),), (5, "speed"), (5, []), (5, None, "rank")]
)
def test_a_bad_limit_is_refused(reports, arguments):
    with pytest.raises(xfertrace.XfertraceError):
        gate(reports["slow"], reports["slow"], *arguments)


def test_a_growth_of_just_the_limit_passes(reports):
    before = changed(reports["slow"], copies=1000)
    results = (gate(before, changed(before, copies=n), 0.7, per="array") for n in (1007, 1008))
    assert [outcome.result for outcome in results] == ["passed", "failed"]


def test_time_counts_only_when_it_is_chosen(reports):
    before, after = reports["slow"], changed(reports["slow"], time_ns=10**9)
    assert gate(before, after, 10).result == "passed"
    [excess] = gate(before, after, 10, "copies, time").excesses
    assert (excess.subject, excess.measure) == ("HtoD", "time")


def test_what_is_held_to_the_limit(reports):
    before = reports["slow"]
    after = changed(reports["fixed"], direction="DtoD")
    excesses = {
        per: {excess.subject for excess in gate(before, after, 50, per=per).excesses}
        for per in ("total", "direction", "array")
    }
    moved = f"DtoD {after.arrays[0].name}"
    assert excesses == {"total": set(), "direction": {"DtoD"}, "array": {moved, "HtoD halo"}}


def test_an_incomplete_trace_is_no_improvement(reports):
    slow, crashed = reports["slow"], reports["crashed"]
    diff = build_diff(slow, crashed)
    assert not diff.complete
    assert "AFTER is incomplete" in diff.doubts[0]
    assert {finding.doubt for finding in diff.findings} == {"AFTER is incomplete"}
    assert gate(slow, crashed, 5, allows_incomplete=True).result == "passed"
    assert gate(slow, changed(crashed, copies=99), 5).result == "failed"


@pytest.mark.parametrize(
    ("rank_count", "result"), [(2, "undecided"), (None, "undecided"), (1, "passed")]
)
def test_a_missing_rank_is_no_improvement_but_a_smaller_job_is(tmp_path, rank_count, result):
    def job(name, ranks, count):
        for rank in ranks:
            machine = start_rank(rank, job=name.encode(), rank_count=count)
            machine.copy("rho", MEGABYTE)
            machine.write(tmp_path / f"{name}{rank}.xft")
        return build_report(select([tmp_path], name))

    before, after = job("before", (0, 1), 2), job("after", (0,), rank_count)
    outcome = gate(before, after, 0)
    lack = ["AFTER has no trace of rank 1, which BEFORE has."] if result == "undecided" else []
    assert (outcome.result, outcome.obstacles) == (result, lack)
    assert gate(before, after, 0, allows_incomplete=True).result == "passed"


def test_a_run_does_not_pass_against_itself(traces):
    for allows in (False, True):
        diff = xfertrace.diff(
            traces / "slow", traces / "slow", fail_over=0, allow_incomplete=allows
        )
        assert diff.gate.result == "undecided"
        assert diff.gate.obstacles == ["BEFORE and AFTER are the same run."]


def test_in_one_directory_before_is_the_job_before_the_chosen_one(tmp_path):
    for number, name in enumerate(("old", "middle", "new")):
        machine = Machine(job=name.encode())
        machine.add("clock_anchors", time=machine.time, wall_time=10**18 + number * 10**12)
        machine.write(tmp_path / f"{name}.xft")

    def jobs(before, after):
        sides = choose_sides(select, [tmp_path], [tmp_path], before, after)
        return [side.files[0].job for side in sides]

    assert jobs(None, None) == jobs(None, "new") == ["middle", "new"]
    assert jobs(None, "middle") == ["old", "middle"]
    assert jobs("new", "old") == ["new", "old"]
    with pytest.raises(xfertrace.XfertraceError, match="no job here is older than old"):
        jobs(None, "old")


def test_copies_that_no_call_explains_are_no_improvement(reports):
    after = dataclasses.replace(reports["fixed"], unmatched_device_copies=21)
    assert gate(reports["slow"], after, 5).result == "undecided"


def test_estimated_times_are_no_improvement(reports):
    before = reports["slow"]
    after = changed(before, time_ns=1000, time_basis="estimated")
    assert gate(before, after, 5, "time").result == "undecided"
    assert gate(before, after, 5).result == "passed"
    assert "rho 20.2 ms ~1.00 µs ? 200 MB 200 MB = 20 20 =" in shown(before, after)
    assert any("are estimates" in doubt for doubt in build_diff(after, after).doubts)


def test_one_small_untimed_array_does_not_hide_that_the_rest_lost_their_times(reports):
    def untimed(*names):
        rows = [
            dataclasses.replace(row, time_basis="host_only") if row.name in names else row
            for row in reports["slow"].arrays
        ]
        return dataclasses.replace(reports["slow"], arrays=rows, totals=totals_of(rows))

    assert gate(untimed(), untimed("mask"), 5, "time").result == "passed"
    assert gate(untimed("mask"), untimed("mask", "rho"), 5, "time").result == "undecided"


def test_a_finding_stays_with_its_array_and_does_not_go_for_want_of_evidence(reports):
    slow = reports["slow"]
    gaps = dataclasses.replace(slow.findings[0], kind="gaps", array_ids=[1])

    def having(hashes=False, **changes):
        processes = [dataclasses.replace(slow.processes[0], hashes=hashes)]
        findings = [dataclasses.replace(gaps, **changes)] if changes else []
        return dataclasses.replace(slow, processes=processes, findings=findings)

    def outcome(before, after):
        return [(f.status, f.arrays, f.doubt) for f in build_diff(before, after).findings]

    first, second = ([row.name] for row in slow.arrays[:2])
    assert outcome(having(array_ids=[1, 2]), having(array_ids=[2])) == [("stayed", second, None)]
    [moved] = build_diff(having(array_ids=[1, 2]), having(array_ids=[2, 3])).findings
    assert (moved.left, moved.joined) == (first, [slow.arrays[2].name])
    assert outcome(having(array_ids=[1]), having(array_ids=[2])) == [
        ("came", second, None),
        ("went", first, None),
    ]
    assert outcome(having(hashes=True, kind="redundant"), having()) == [
        ("went", first, "AFTER ran without --hash")
    ]
    [(status, _, doubt)] = outcome(having(), having(kind="strided"))
    assert (status, "are copied as before" in doubt) == ("came", True)
    packed = changed(having(), segments=slow.arrays[0].segments - 1)
    assert outcome(having(kind="strided"), packed) == [("went", first, None)]
    rows = [dataclasses.replace(row, device_ns=None, time_basis="host_only") for row in slow.arrays]
    assert outcome(having(kind="waiting"), dataclasses.replace(having(), arrays=rows)) == [
        ("went", first, "AFTER has no device times")
    ]


def test_python_takes_paths_and_open_traces(traces):
    diff = xfertrace.diff(str(traces / "fixed"), xfertrace.open(traces / "slow"), fail_over=10)
    assert (diff.totals["HtoD"].copies.change, diff.gate.result) == (21, "failed")
    assert "failed: HtoD: copies grew from 3 to 24" in str(diff)


def with_rows(report, *rows, skipped_searches=True):
    """Each row is a name or None, the text of its call, its copies, and any other values."""
    arrays = []
    for number, (name, call, copies, others) in enumerate(rows, 1):
        sites = [Site("solver.c", 1, "step", "app", call)]
        row = dataclasses.replace(
            report.arrays[0],
            id=number,
            name=name or str(sites[0]),
            device_name="pool",
            named_by="value" if name else "site",
            sites=sites,
            callers=sites,
            copies=copies,
            bytes=64 * copies,
        )
        arrays.append(dataclasses.replace(row, **others))
    return dataclasses.replace(
        report,
        arrays=arrays,
        totals=totals_of(arrays),
        findings=[],
        skipped_searches=skipped_searches,
    )


@pytest.mark.parametrize(
    ("unsearched", "summed"),
    [
        (lambda copies: (None, "PUT(rho)", copies, {}), "arrays copied in step (solver.c:1)"),
        (lambda copies: ("rho", "PUT(rho)", copies, {"device_name": None}), "rho"),
    ],
)
def test_rows_that_differ_by_skipped_searches_are_summed(reports, unsearched, summed):
    def run(named, unnamed, halo=10, **options):
        rows = [("rho", "PUT(rho)", named, {}), ("halo", "PUT(halo)", halo, {})]
        return with_rows(reports["slow"], *rows, unsearched(unnamed), **options)

    def excesses(before, after):
        return {excess.subject for excess in gate(before, after, 0, per="array").excesses}

    arrays = build_diff(run(60, 40), run(30, 70)).arrays
    assert {array.name: (array.copies.before, array.copies.after) for array in arrays} == {
        summed: (100, 100),
        "halo": (10, 10),
    }
    assert excesses(run(60, 40), run(30, 70)) == set()
    assert excesses(run(60, 40), run(30, 71)) == {f"HtoD {summed}"}
    assert excesses(run(60, 40), run(30, 69, halo=11)) == {"HtoD halo"}
    assert excesses(run(60, 40, skipped_searches=False), run(70, 30, skipped_searches=False)) == {
        "HtoD rho"
    }
