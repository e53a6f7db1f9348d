"""For tests of a report's findings."""

import pytest


def kinds(report):
    return [finding["kind"] for finding in report["findings"]]


def only(report, kind):
    [finding] = (finding for finding in report["findings"] if finding["kind"] == kind)
    return finding


def saves(finding, nanoseconds, basis="estimated"):
    return (finding["saving_ns"], finding["saving_basis"]) == (
        pytest.approx(nanoseconds, rel=0.02),
        basis,
    )


def arrays_of(report, finding):
    return [report["arrays"][number - 1]["name"] for number in finding["array_ids"]]
