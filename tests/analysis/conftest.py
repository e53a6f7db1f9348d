import pytest

from support.constructed import Machine
from xfertrace.analysis.summary import workers


@pytest.fixture
def machine():
    return Machine()


@pytest.fixture
def beside_twins(monkeypatch):
    """Reads each file in one batch with a copy of itself, in which all ids repeat. A query that
    mixes processes then gives other figures than the test expects."""
    summarise = workers.summarise

    def with_twins(batch, *rest):
        twins = {1000 + number: file for number, file in batch.items()}
        summaries = summarise(batch | twins, *rest)
        return {number: summaries[number] for number in batch}

    monkeypatch.setattr(workers, "summarise", with_twins)
