"""Finding the main loop, and what the report says of its steps."""

import io
import shutil
from dataclasses import replace

import pytest

import xfertrace
from support.constructed import MEGABYTE, MICROSECOND, MILLISECOND
from support.loops import Program
from support.savings import STORED
from xfertrace.analysis.rows import totals_of
from xfertrace.analysis.steps.loops import find_loops
from xfertrace.analysis.steps.tables import add_step_views
from xfertrace.analysis.summary.copies import number_groups
from xfertrace.model.report import Site
from xfertrace.naming.stacks import stacks_of
from xfertrace.output.report.build import build_report
from xfertrace.output.report.sections import sections_of
from xfertrace.output.report.terminal import print_report
from xfertrace.trace.database import open_database
from xfertrace.trace.jobs import select

STEP = 10 * MILLISECOND


def report_of(directory, *programs):
    for number, program in enumerate(programs):
        program.write(directory / f"{number}.xft")
    return build_report(select([directory]))


def text_of(report):
    print_report(report, out := io.StringIO())
    return " ".join(out.getvalue().split())


def training(program, steps=20, **options):
    for _ in range(steps):
        program.step(**options)
    return program


def test_a_step_is_told_apart_from_loading_and_warm_up(tmp_path):
    program = Program()
    program.load()
    program.step(duration=30 * STEP)
    program.step(duration=3 * STEP)
    report = report_of(tmp_path, training(program, 38, layers=1))

    steps = report.steps
    assert (steps.count, steps.median_ns, steps.warmup_count) == (40, STEP, 2)
    assert (steps.warmup_ns, steps.gpu_busy_ns) == (33 * STEP, 4 * MILLISECOND)
    assert steps.direction_ns == {"HtoD": 1008 * MICROSECOND, "DtoH": 4 * MICROSECOND}
    assert steps.typical.end_ns - steps.typical.start_ns == STEP
    assert {row.name: (row.per_step.copies, row.per_step.bytes) for row in report.arrays} == {
        "batch": (1, 25 * MEGABYTE),
        "weights": (0, 0),
        "loss": (1, 4),
    }
    assert report.summary == (
        "A step takes 10.0 ms: transfers take 1.01 ms (10%), and kernels keep the GPU busy for 40%."
        " The worst array is batch (HtoD), with over 99% of the transfer time."
    )
    text = text_of(report)
    places = [text.index(words) for words in ("A step", "HtoD arrays", "HtoD outside", "weights")]
    assert places == sorted(places)
    assert "40 steps; the first 2 warmed up for 330 ms." in text

    rows = xfertrace.open(tmp_path).steps.to_pylist()
    assert [row["step"] for row in rows if row["is_warmup"]] == [1, 2]
    assert [row["step"] for row in rows if not row["is_whole"]] == [40]
    assert {(row["duration_ns"], row["bytes"], row["gpu_busy_ns"]) for row in rows[2:-1]} == {
        (STEP, 25 * MEGABYTE + 4, 4 * MILLISECOND)
    }


def epochs(program):
    for _ in range(4):
        training(program, 15)
        for _ in range(5):
            program.copy("held_out", MEGABYTE)
            program.kernel(MILLISECOND, "evaluate")
        program.copy("accuracy", 4, "DtoH")


def requests(program):
    for number in range(10):
        program.copy("prompt", 100)
        training(program, 9 + number % 3, layers=16)
        program.work(100 * STEP)


def pieces(program):
    for _ in range(10):
        with program.lasting(STEP):
            for piece in range(50):
                program.copy("rows", MEGABYTE, offsets=(piece * MEGABYTE,) * 2)
            program.kernel()


def queued_ahead(program):
    """The host is done long before the device, and waits only for an occasional output."""
    for step in range(200):
        program.kernel(STEP)
        if step % 50 == 49:
            program.copy("field", 4, "DtoH")


def graphs(program):
    for _ in range(30):
        with program.lasting(STEP):
            number = program.call("GRAPH", 4 * MICROSECOND, stream=1)
            program.on_device(number, program.time, MILLISECOND, 1, kind="KERNEL")
            program.wait()


def pool_of_threads(program):
    for step in range(30):
        program.step(thread=1 + step % 3)


def threads_side_by_side(program):
    for _ in range(30):
        with program.lasting(STEP):
            for name in ("batch", "labels"):
                for thread in (1, 2):
                    program.copy(name, MEGABYTE, thread=thread, stream=thread)
                    program.kernel(name=name, thread=thread, stream=thread)


def named_steps(program):
    """Its calls alone would make each micro-batch a step."""
    for step in range(6):
        with program.range(f"step {step}"), program.lasting(STEP):
            for _ in range(10):
                program.copy("batch", MEGABYTE)
                program.kernel(500 * MICROSECOND)
                program.wait()
            program.work(3 * MILLISECOND)


def sampled(program):
    """Its kernels are recorded only in every tenth step, but for the first of each."""
    for step in range(100):
        mode = "BETWEEN_SAMPLES" if step % 10 else "SAMPLE"
        program.add("timing_spans", api="CUDA", time=program.time, mode=mode)
        with program.lasting(STEP):
            for kernel in range(1 if step % 10 else 20):
                program.kernel(name=f"kernel {kernel}")
            program.copy("token", 4, "DtoH")


def sampled_pieces(program):
    program.add("timing_spans", api="CUDA", time=program.time, mode="BETWEEN_SAMPLES")
    for _ in range(10):
        with program.lasting(STEP):
            for piece in range(50):
                program.copy("rows", MEGABYTE, offsets=(piece * MEGABYTE,) * 2)
            program.call("KERNEL", 4 * MICROSECOND, stream=1)


def long_loop(program):
    for _ in range(3500):
        with program.lasting(STEP):
            program.copy("batch", MEGABYTE)


LOOPS = {
    epochs: 60,
    requests: 99,
    pieces: 10,
    queued_ahead: 200,
    graphs: 30,
    pool_of_threads: 30,
    threads_side_by_side: 30,
    named_steps: 6,
    sampled: 100,
    sampled_pieces: 10,
    long_loop: 3500,
}


def loops_of(files):
    """In the files' order. They share a database, so a query that mixes processes fails."""
    with open_database(files) as database:
        number_groups(database, {})
        add_step_views(database)
        loops = find_loops(database, stacks_of(database, {}), [[] for _ in files])
    return [loops.get(number) for number in range(len(files))]


def test_the_steps_of_each_kind_of_loop(tmp_path):
    for number, run in enumerate(LOOPS):
        run(program := Program(pid=number + 1))
        program.write(tmp_path / f"{number}.xft")
    files = sorted(select([tmp_path]).files, key=lambda file: file.pid)
    found = {
        run: (own.count, own.median_ns) for run, own in zip(LOOPS, loops_of(files), strict=True)
    }
    assert found == {run: (count, STEP) for run, count in LOOPS.items()}


@pytest.mark.parametrize("windows", [1, 2])
def test_a_range_that_began_before_its_window_is_no_step(tmp_path, windows):
    program = Program()
    for _ in range(windows):
        name, start = program.string("batch"), program.time
        program.work(STEP // 2)
        with program.window():
            program.work(STEP // 2)
            program.add("ranges", name=name, thread=1, start=start, duration=STEP)
            for _ in range(20):
                with program.range("batch"):
                    program.step()
        program.work(50 * STEP)
    steps = report_of(tmp_path, program).steps
    assert (steps.count, steps.warmup_count, steps.median_ns) == (20 * windows, 0, STEP)


def test_loading_alone_is_no_loop(tmp_path):
    program = Program()
    program.load()
    program.kernel(MILLISECOND)
    program.copy("result", 4, "DtoH")
    report = report_of(tmp_path, program)
    assert report.steps is None
    assert {row.per_step for row in report.arrays} == {None}
    assert report.summary.startswith("No main loop was found. The work takes 1.50 s: transfers")
    assert xfertrace.open(tmp_path).steps.num_rows == 0


def test_an_occasional_transfer_is_spread_over_its_period(tmp_path):
    program = Program()
    for step in range(47):
        program.step()
        if step % 10 == 3:
            program.copy("checkpoint", 1000 * MEGABYTE, "DtoH")
    report = report_of(tmp_path, program)
    assert (report.arrays[0].name, report.arrays[0].per_step.copies) == ("checkpoint", 0.1)
    assert report.steps.median_ns == STEP
    assert report.summary.endswith("the mean is 5.01 ms a step, led by checkpoint (DtoH).")
    assert "only 0.1 copies a step" in text_of(report)


def test_an_occasional_output_is_not_called_nothing(tmp_path):
    queued_ahead(program := Program())
    assert "most steps transfer nothing" in report_of(tmp_path, program).summary


def test_slight_tables_are_left_out(tmp_path):
    program = training(Program())
    program.copy("checksum", 4, "DtoH")
    report = report_of(tmp_path, program)
    assert "checksum" not in text_of(report)
    assert "1 more row" in text_of(report)
    assert [own.title for own in sections_of(report, 0)][-1] == "DtoH outside the steps"

    batch, loss = (next(r for r in report.arrays if r.name == name) for name in ("batch", "loss"))
    inner = replace(loss, direction="DtoD", named_by="site", distinction="in torch.nn.attend")
    for per_step, tables in ((loss.per_step, 1), (batch.per_step, 2)):
        rows = [batch, replace(inner, per_step=per_step)]
        changed = replace(report, arrays=rows, totals=totals_of(rows), findings=[])
        assert len(sections_of(changed, 10)) == tables


def test_a_job_has_the_steps_of_its_median_rank(tmp_path):
    ranks = [
        training(Program(pid=rank + 1, rank_plus_one=rank + 1, rank_count=3), duration=duration)
        for rank, duration in enumerate((3 * STEP, STEP, 2 * STEP))
    ]
    report = report_of(tmp_path, *ranks)
    assert (report.steps.count, report.steps.median_ns) == (20, 2 * STEP)
    assert report.arrays[0].per_step.bytes == 25 * MEGABYTE
    assert "rank 0 is slowest, at 30.0 ms a step" in text_of(report)


# The turns of each program's loop, with any one to warm up. The first three only load data.
TRUE_COUNTS = {
    **dict.fromkeys(("padded_mesh", "thrust_pieces", "upload_ring")),
    "box_loss": 46,
    "builtin_max": 26,
    "dict_batch": 40,
    "engine": 20,
    "gradients": 7000,
    "halo": 80,
    "jax_upload": 200,
    "masked_rows": 46,
    "optimizer_state": 9,
    "outliers": 1000,
    "progress_bar": 70,
    "staging": 20,
    "stall_item": 101,
}


def test_the_steps_of_real_programs(tmp_path):
    for name in TRUE_COUNTS:
        shutil.unpack_archive(STORED / f"{name}.tar.xz", tmp_path / name)
    files = [select([tmp_path / name / "slow"]).files[0] for name in TRUE_COUNTS]
    counts = [loop and loop.count for loop in loops_of(files)]
    assert dict(zip(TRUE_COUNTS, counts, strict=True)) == pytest.approx(TRUE_COUNTS, abs=1)


def test_a_site_without_a_line_has_its_file():
    assert str(Site("/src/main.c", None, "solve", None)) == "solve (main.c)"
