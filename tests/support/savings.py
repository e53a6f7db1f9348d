"""The cases of the savings benchmark, and the verdicts on their reports.

Every program, in tests/bench/savings, is run as

    PROGRAM [CASE] slow|fixed|slow,fixed [REPEATS]

For each repeat it prints the variant, and the nanoseconds that its loop took, which include any
one-time cost of the fix. It warms up with at most one step, so a trace of one repeat predicts the
difference between the two times.

The CUDA and Python programs can be started ahead of their turn. With SAVINGS_WAIT set, they print
`ready` and wait for a line of input. If it is `cold`, they wait before they first use the GPU. If
it is `warm`, they start the GPU first, and wait for another line before they exit.

To add a case, write a Python script or a function in one of the compiled programs, and list it in
`CASES` under its source.
"""

import dataclasses
import functools
import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from support.gpu_results import PYTHON, nvidia_opencl
from support.tracing import BIN, ROOT, TRACES, Recording, record

SCRIPTS = ROOT / "tests/bench/savings"
STORED = TRACES / "savings"
VARIANTS = ("slow", "fixed")
# A difference of less than this share of the slow loop's time is taken as noise.
NOISE = 0.03
# The largest error of a prediction that counts as close.
TOLERANCE = 0.25

KINDS = "savings_kinds"
DIAGNOSIS = "savings_diagnosis"
LATER = "savings_later"
OPENACC = "savings_openacc"
OPENCL = "savings_opencl"
FRAMEWORKS = TORCH, CUPY, JAX = "torch", "cupy", "jax"


@dataclass(frozen=True)
class Case:
    # A compiled program, or the framework of the script that has the case's name.
    program: str
    description: str
    # The first finding must have one of these kinds. If there are none, there must be no finding.
    kinds: tuple[str, ...]
    # It must have each of these as the `name` or `device_name` of a row.
    arrays: tuple[str, ...]
    # If it is `redundant`, it must have one of these as its `pattern`.
    patterns: tuple[str, ...] = ()
    # False if the fix gains nothing, or also changes the kernels or the host's own work. A trace
    # cannot price that, so the prediction's error is not held against it.
    changes_copies_alone: bool = True
    # The kinds that are still true of the fixed program. A finding of any other kind is false.
    remaining: tuple[str, ...] = ()
    source: str = ""

    @property
    def is_script(self):
        return self.program in FRAMEWORKS


def _from(source, **cases):
    return {name: dataclasses.replace(case, source=source) for name, case in cases.items()}


_UNCHANGED = ("unchanged", "restored")

# One simple case, or two, for each kind of finding.
_SAVINGS = _from(
    "savings",
    waiting=Case(
        KINDS,
        "A blocking download behind a 3 ms kernel, then 2 ms of host work",
        ("stall",),
        ("result",),
        remaining=("waiting",),
    ),
    pageable=Case(KINDS, "32 MiB, 60 times", ("pageable",), ("field",)),
    pageable_frames=Case(KINDS, "1.25 MB, 2,000 times", ("pageable",), ("field",)),
    pinning_cost=Case(
        KINDS, "A new 16 MiB pinned block for each of 40 frames", ("pinning_cost",), ("frame",)
    ),
    small_copies=Case(
        KINDS, "Runs of 200 adjacent copies of 256 B", ("small_copies",), ("particles",)
    ),
    strided=Case(KINDS, "A 2D copy with rows of 8 B", ("strided",), ("column",)),
    strided_loop=Case(KINDS, "A loop over 256 rows of 1 KiB", ("strided",), ("halo",)),
    gaps=Case(KINDS, "16 MiB pieces through one staging buffer", ("gaps",), ("staging",)),
    ocean=Case(
        OPENACC,
        "OpenACC arrays that are allocated at each step",
        ("allocation",),
        ("temperature",),
        changes_copies_alone=False,
        remaining=("pageable", "strided", "small_copies"),
    ),
    redundant=Case(
        KINDS, "An unchanged 32 MiB table, 200 times", ("redundant",), ("table",), _UNCHANGED
    ),
    cold_pages=Case(
        KINDS,
        "8 MiB downloads into fresh pages",
        ("cold_pages",),
        ("image",),
        remaining=("pageable",),
    ),
    no_overlap=Case(
        KINDS,
        "32 MiB uploads and kernels on one stream",
        ("no_overlap",),
        ("samples",),
        remaining=("waiting",),
    ),
    outliers=Case(KINDS, "One download in 100 is behind a 10 ms kernel", ("outliers",), ("frame",)),
)

# Causes from public reports, which were known when the findings were written.
_DIAGNOSIS = _from(
    "diagnosis",
    false_async=Case(
        DIAGNOSIS,
        "Pageable asynchronous downloads serialise four streams",
        ("stall",),
        ("counts",),
        remaining=("waiting",),
    ),
    legacy_stream=Case(
        DIAGNOSIS,
        "Uploads on the legacy stream serialise four streams",
        ("stall",),
        ("seeds",),
        remaining=("waiting",),
    ),
    constant=Case(TORCH, "A constant tensor that is made at each step", ("stall",), ("scale",)),
    stall_upload=Case(
        TORCH, "A blocking upload of 40 B at each step", ("stall",), ("class_weights",)
    ),
    stall_item=Case(
        TORCH, "`loss.item()` at each step", ("stall",), ("loss",), remaining=("waiting",)
    ),
    builtin_max=Case(
        CUPY,
        "Python's `max()` over a device array",
        ("stall", "small_copies"),
        ("labels",),
        changes_copies_alone=False,
        remaining=("waiting",),
    ),
    logits=Case(
        DIAGNOSIS,
        "Rows that come down only for their largest element",
        ("stall",),
        ("logits",),
        changes_copies_alone=False,
        remaining=("waiting",),
    ),
    slow_download=Case(
        TORCH,
        "A download that waits for matrix products",
        ("waiting",),
        ("answer",),
        changes_copies_alone=False,
        remaining=("waiting", "pageable"),
    ),
    sliced=Case(
        TORCH,
        "A slice that is packed on the host",
        ("staging",),
        ("table",),
        remaining=("pageable",),
    ),
    staging=Case(
        DIAGNOSIS,
        "A pinned array that goes through a bounce buffer",
        ("staging",),
        ("volume",),
        remaining=("no_overlap",),
    ),
    cupy_staging=Case(
        CUPY,
        "`cp.asarray` of an unchanged pageable array",
        ("staging", "redundant"),
        ("embeddings",),
        _UNCHANGED,
        remaining=("redundant", "waiting", "no_overlap"),
    ),
    jax_upload=Case(
        JAX,
        "Unchanged NumPy arguments of a JAX function",
        ("staging", "redundant"),
        ("images", "table"),
        _UNCHANGED,
        remaining=("waiting", "stall", "staging"),
    ),
    zeros=Case(
        TORCH,
        "Zeros that are made on the host",
        ("redundant",),
        ("votes",),
        ("zeros",),
        changes_copies_alone=False,
    ),
    pingpong=Case(
        CUPY,
        "State that comes down and goes straight back up",
        ("redundant",),
        ("past",),
        ("round_trip",),
        remaining=("staging",),
    ),
    halo=Case(
        OPENACC,
        "A whole field that is moved for its two edge rows",
        ("redundant",),
        ("field",),
        ("partly_changed",),
        changes_copies_alone=False,
        remaining=("waiting", "pageable"),
    ),
    malloc=Case(
        DIAGNOSIS,
        "Device buffers that are made for each frame",
        ("allocation",),
        ("d_packed", "d_colour"),
        remaining=("pageable", "no_overlap"),
    ),
    # Its fixed program sends 32 pieces, of which only the first ever changes.
    engine=Case(
        DIAGNOSIS,
        "Small urgent uploads behind one of 512 MiB",
        ("contention",),
        ("offsets",),
        remaining=("waiting", "redundant"),
    ),
    thrust_pieces=Case(
        DIAGNOSIS, "A Thrust copy for each of 30,000 heap blocks", ("small_copies",), ("records",)
    ),
    rebound=Case(
        CUPY,
        "A pinned array's name that is bound to a pageable one",
        ("pageable",),
        ("slot.host",),
    ),
    dict_batch=Case(
        TORCH,
        "A DataLoader's dictionaries, not pinned",
        ("pageable",),
        ("batch['image']", "batch['mask']"),
        remaining=("waiting", "stall", "no_overlap"),
    ),
    launch_arguments=Case(
        OPENACC, "Only libgomp's own copies, at each launch", (), (), changes_copies_alone=False
    ),
)

# Causes from public reports, which were staged after the findings were written. What each expects
# was decided from its cause, before any run.
_LATER = _from(
    "later",
    widened=Case(
        TORCH,
        "Bytes that `to()` makes into floats on the host",
        ("staging",),
        ("frames",),
        remaining=("pageable", "stall", "no_overlap", "waiting"),
    ),
    offload=Case(
        TORCH,
        "Offloaded weights that are copied back after each use",
        ("redundant",),
        ("weight",),
        ("returned",),
        remaining=("redundant", "pageable", "stall", "no_overlap", "waiting"),
    ),
    block_table=Case(
        TORCH,
        "A 32 MiB table that is sent for 64 new entries",
        ("redundant",),
        ("block_table",),
        ("partly_changed",),
        changes_copies_alone=False,
        remaining=("stall", "waiting"),
    ),
    masked_rows=Case(
        TORCH, "An `if` on a device tensor in each attention layer", ("stall",), ("is_masked",)
    ),
    # Every temporary tensor is freed, so no one array is the cause.
    empty_cache=Case(
        TORCH,
        "`empty_cache()` after each training step",
        ("allocation",),
        (),
        remaining=("no_overlap", "waiting"),
    ),
    snapshots=Case(
        CUPY,
        "`get()` into a new 64 MB array at each step",
        ("pageable", "cold_pages"),
        ("field",),
        remaining=("no_overlap", "waiting"),
    ),
    progress_bar=Case(
        JAX,
        "A progress bar that shows the newest loss",
        ("stall",),
        ("loss",),
        remaining=("staging", "waiting"),
    ),
    # Its fixed program still makes a copy for each plane, and the planes are evenly spaced.
    kv_blocks=Case(
        LATER,
        "A copy for each of a cache's consecutive 4 KiB blocks",
        ("small_copies",),
        ("host_cache",),
        remaining=("strided", "no_overlap", "waiting"),
    ),
    index_build=Case(
        LATER,
        "One pass over 2 GiB of pageable batches, with no prefetch",
        ("no_overlap",),
        ("dataset",),
        remaining=("pageable", "waiting"),
    ),
    gradients=Case(
        LATER,
        "A solver's dot products, which come down to be divided",
        ("stall",),
        ("curvature", "norm"),
        changes_copies_alone=False,
        remaining=("stall", "waiting"),
    ),
    messages=Case(
        LATER,
        "A pinned buffer for each small message",
        ("pinning_cost",),
        ("payload",),
        remaining=("gaps", "no_overlap", "waiting"),
    ),
    digests=Case(
        OPENCL,
        "32 MiB OpenCL reads into heap memory",
        ("pageable",),
        ("digests",),
        remaining=("no_overlap", "waiting"),
    ),
)

# Held-out causes from public reports, staged without sight of the findings' code. What each expects
# was decided from its cause, before any run.
_UNSEEN = _from(
    "unseen",
    # Its fixed program still moves the state down and up again, which is what offloading is for.
    optimizer_state=Case(
        TORCH,
        "Optimizer state that is pinned only after its download",
        ("pageable", "cold_pages", "staging"),
        ("momentum",),
        remaining=("redundant", "no_overlap", "waiting"),
    ),
    box_loss=Case(
        TORCH,
        "A boolean index in a detector's loss",
        ("stall",),
        ("overlaps",),
        changes_copies_alone=False,
    ),
    gaussian_dropout=Case(
        TORCH,
        "Noise that is drawn on the host in each forward pass",
        ("staging",),
        ("noise",),
        changes_copies_alone=False,
    ),
    plain_attribute=Case(
        TORCH,
        "A table of positions that did not move with its model",
        ("redundant",),
        ("self.table",),
        _UNCHANGED,
        remaining=("stall", "waiting"),
    ),
    # A Numba script. `FRAMEWORKS` has no Numba, so it is listed under the nearest.
    host_arguments=Case(
        CUPY,
        "NumPy arguments that Numba copies back after its kernel",
        ("redundant",),
        ("left", "right"),
        ("returned",),
        remaining=("pageable", "allocation", "stall", "no_overlap", "waiting"),
    ),
    either_array=Case(
        CUPY,
        "A filter that takes its device input by way of NumPy",
        ("redundant",),
        ("image",),
        ("round_trip",),
    ),
    pool_threshold=Case(
        "savings_unseen",
        "A stream-ordered pool that empties at each synchronisation",
        ("allocation",),
        ("d_keys",),
        remaining=("stall", "no_overlap", "waiting"),
    ),
    memory_sink=Case(
        "savings_unseen",
        "Downloads that the host copies again to append them",
        ("staging",),
        ("encoded",),
        remaining=("pageable", "no_overlap", "waiting"),
    ),
    # Its fixed program still fills the ring on the host, more slowly than the link empties it.
    upload_ring=Case(
        "savings_unseen",
        "A 512 MiB ring that is pinned for one load of 1 GiB",
        ("pinning_cost",),
        ("ring",),
        remaining=("staging", "gaps"),
    ),
    padded_mesh=Case(
        OPENCL,
        "An OpenCL write for each of 40,000 padded elements",
        ("strided", "small_copies"),
        ("jacobian",),
        remaining=("pageable",),
    ),
)

CASES = _SAVINGS | _DIAGNOSIS | _LATER | _UNSEEN


# The cases whose reports are known to fall short, and why. They still count against the score.
MISSES = {
    "masked_rows": "The tensor in `a or b.any()` has no name.",
    "optimizer_state": "The state comes back unchanged, so keeping it on the device is advised.",
    "memory_sink": "A memcpy after a pageable download is not seen as staging.",
    "upload_ring": "The finding names the array that passes through the ring.",
    "padded_mesh": "The fixed program's 2D copy is reported as strided.",
}


def command_of(name, variants, repeats=1):
    case = CASES[name]
    program = [PYTHON, SCRIPTS / f"{name}.py"] if case.is_script else [BIN / case.program, name]
    return [*program, variants, repeats]


@functools.cache
def _opencl_vendors():
    """The cache keeps the directory until this process exits."""
    return tempfile.TemporaryDirectory()


def environment_of(name):
    return nvidia_opencl(Path(_opencl_vendors().name)) if CASES[name].program == OPENCL else {}


def trace_case(directory, name, variant):
    return record(directory, *command_of(name, variant), env=environment_of(name))


def first_finding(report):
    return next(iter(report["findings"]), None)


def has_right_cause(case, report):
    finding = first_finding(report)
    if finding is None:
        return not case.kinds
    if finding["kind"] == "redundant" and finding["evidence"].get("pattern") not in case.patterns:
        return False
    return finding["kind"] in case.kinds


def has_right_arrays(case, report):
    finding = first_finding(report)
    rows = [row for row in report["arrays"] if finding and row["id"] in finding["array_ids"]]
    return set(case.arrays) <= {row[key] for row in rows for key in ("name", "device_name")}


def false_findings(case, fixed_report):
    """The kinds of the findings that are not true of the fixed program."""
    return [f["kind"] for f in fixed_report["findings"] if f["kind"] not in case.remaining]


@dataclass(frozen=True)
class Verdict:
    name: str
    # The slow program's first finding.
    finding: dict | None
    has_right_cause: bool
    has_right_arrays: bool
    false_findings: list[str]
    # The medians of the untraced runs.
    slow_ns: float
    fixed_ns: float

    @property
    def case(self):
        return CASES[self.name]

    @property
    def is_right(self):
        return self.has_right_cause and self.has_right_arrays

    @property
    def gain_ns(self):
        return self.slow_ns - self.fixed_ns

    @property
    def noise_ns(self):
        return NOISE * self.slow_ns

    @property
    def predicted_ns(self):
        """None if the first finding has another cause, and so prices another fix."""
        return self.finding["saving_ns"] if self.finding and self.has_right_cause else None

    @property
    def is_bound(self):
        return self.finding is not None and self.finding["saving_basis"] == "at_most"

    @property
    def error(self):
        """The prediction's error, as a share of the gain. None unless there are both."""
        if self.predicted_ns is None or self.gain_ns <= self.noise_ns:
            return None
        return self.predicted_ns / self.gain_ns - 1

    @property
    def exceeds_bound(self):
        if not self.is_bound or self.predicted_ns is None:
            return False
        return self.gain_ns > self.predicted_ns + self.noise_ns

    @property
    def is_slower(self):
        return self.gain_ns < -self.noise_ns


def judge(name, slow_report, fixed_report, times):
    """`times` has the untraced nanoseconds of each variant."""
    case = CASES[name]
    return Verdict(
        name,
        first_finding(slow_report),
        has_right_cause(case, slow_report),
        has_right_arrays(case, slow_report),
        false_findings(case, fixed_report),
        *(statistics.median(times[variant]) for variant in VARIANTS),
    )


def typical_run(directory, source_map=None):
    """Of a case's traces of the slow program, the one whose first finding has the median saving.
    Returns its directory and its report."""
    runs = [(own, Recording(own).report(source_map)) for own in sorted(directory.glob("slow*/"))]
    runs.sort(key=lambda run: (first_finding(run[1]) or {}).get("saving_ns", 0))
    return runs[len(runs) // 2]


def judge_stored(directory, source_map=None):
    """The directory has the case's name, and holds slow*/, fixed/ and times.json."""
    times = json.loads((directory / "times.json").read_text())
    fixed = Recording(directory / "fixed").report(source_map)
    return judge(directory.name, typical_run(directory, source_map)[1], fixed, times)


@dataclass(frozen=True)
class Summary:
    cases: int
    right: int
    # The absolute errors of the cases whose fix changes copies alone. None counts as 100%.
    errors: list[float]
    exceeded_bounds: list[str]
    slower_fixes: list[str]
    with_false_findings: list[str]

    @property
    def close(self):
        return sum(error <= TOLERANCE for error in self.errors)

    @property
    def median_error(self):
        return statistics.median(self.errors) if self.errors else None


def summarise(verdicts):
    errors = [verdict.error for verdict in verdicts if verdict.case.changes_copies_alone]
    return Summary(
        cases=len(verdicts),
        right=sum(verdict.is_right for verdict in verdicts),
        errors=[1.0 if error is None else abs(error) for error in errors],
        exceeded_bounds=[verdict.name for verdict in verdicts if verdict.exceeds_bound],
        slower_fixes=[verdict.name for verdict in verdicts if verdict.is_slower],
        with_false_findings=[verdict.name for verdict in verdicts if verdict.false_findings],
    )
