"""What the examples of the tutorial must give, on any driver."""

from support.tracing import BIN, Recording, xfertrace

PLUGIN = BIN / "fetch_volume.mex"


def run(directory, *command, **options):
    """Returns the text of the report, and its data."""
    text = xfertrace("run", "-o", directory, *command, **options).stderr
    return text, Recording(directory).report()


def assert_faulting_kernel(text, report):
    first = report["failures"][0]
    assert (first["call"], first["error"]) == ("clEnqueueReadBuffer", "CL_OUT_OF_RESOURCES")
    assert first["suspects"] == ["blur"]
    assert text.index("The kernel blur probably faulted") < text.index("DtoH arrays")


def assert_pinned_block_was_caught(text, report):
    [failure] = report["failures"]
    assert (failure["call"], failure["error"]) == ("realloc", "PINNED_MEMORY_RELEASED")
    assert "pinned in mexFunction (fetch_volume.cpp:" in failure["message"]
    assert "was killed by signal" in text
    assert report["totals"]["DtoH"]["copies"] == 1


def assert_misuses(report):
    assert [
        (failure["call"], failure["error"], failure["sites"][0]["function"])
        for failure in report["failures"]
    ] == [
        ("realloc", "REGISTERED_MEMORY_RELEASED", "misusing"),
        ("munmap", "REGISTERED_MEMORY_RELEASED", "misusing"),
        ("cuMemFreeHost", "RELEASED_IN_FLIGHT", "misusing"),
        ("free", "REGISTERED_MEMORY_RELEASED", "misusing"),
    ]


def assert_host_function_was_recorded(recording):
    calls = recording.rows("""
        SELECT name.text FROM calls c JOIN raw.strings name ON name.id = c.function
        WHERE c.kind = 'ORDER' AND c.result = 0
    """)
    assert calls == [{"text": b"cuLaunchHostFunc"}]
