import pytest

from support.tracing import BIN, execute
from xfertrace.output import units


def test_the_recorders_data_structures():
    assert "PASSED" in execute(BIN / "unit_tests").stdout


@pytest.mark.parametrize(
    ("shown", "text"),
    [
        (units.duration(999), "999 ns"),
        (units.duration(999_600), "1.00 ms"),
        (units.duration(12_345), "12.3 µs"),
        (units.duration(7200 * 10**9), "7200 s"),
        (units.size(4_194_304), "4.19 MB"),
        (units.rate(10**9, 10**8), "10.0"),
        (units.rate(1, 10**6), "<0.01"),
        (units.rate(1, 0), "?"),
        (units.percent(1, 10**6), "<0.1%"),
        (units.percent(1, None), "?"),
        (units.percent(2, 3), "67%"),
    ],
)
def test_numbers_for_people(shown, text):
    assert shown == text
