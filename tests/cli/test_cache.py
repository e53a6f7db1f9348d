"""The cache never gives a stale answer, and losing it only costs time."""

import os
import shutil

import pytest

from xfertrace import cache
from xfertrace.cache import Entry
from xfertrace.trace.jobs import TraceFile


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XFERTRACE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def trace(tmp_path, root):
    (tmp_path / "a.xft").write_bytes(b"records")
    return tmp_path / "a.xft"


def as_chosen(path):
    return [TraceFile(path, "job", 0)]


def test_only_the_same_kind_options_and_build_get_the_answer(trace, root, monkeypatch):
    Entry("summary", as_chosen(trace), {"by": "site"}).store(b"answer")
    assert Entry("summary", as_chosen(trace), {"by": "site"}).load() == b"answer"
    assert Entry("summary", as_chosen(trace), {"by": "array"}).load() is None
    assert Entry("tables", as_chosen(trace), {"by": "site"}).load() is None
    assert {path.stat().st_mode & 0o77 for path in (root, *root.glob("[0-9a-f]*"))} == {0}
    monkeypatch.setattr(cache, "_build", lambda: ["another"])
    assert Entry("summary", as_chosen(trace), {"by": "site"}).load() is None


def test_a_trace_that_changes_under_the_same_size_and_time_is_another(trace):
    entry, before = Entry("summary", as_chosen(trace)), trace.stat()
    trace.write_bytes(b"RECORDS")
    os.utime(trace, ns=(before.st_atime_ns, before.st_mtime_ns))
    entry.store(b"answer")
    assert Entry("summary", as_chosen(trace)).load() is None


def test_it_is_void_when_another_file_appears_changes_or_goes(trace):
    names, entry = trace.with_suffix(".names"), Entry("summary", as_chosen(trace))
    for change in (names.touch, lambda: names.write_text("new"), names.unlink):
        entry.store(b"answer", [names])
        assert entry.load() == b"answer"
        change()
        assert entry.load() is None


@pytest.mark.parametrize("name", ["data", "manifest.json"])
@pytest.mark.parametrize("content", [b"", b"[1]", b"\xff"])
def test_a_damaged_entry_is_replaced(trace, root, name, content):
    entry = Entry("summary", as_chosen(trace))
    entry.store(b"answer")
    [file] = root.glob(f"*/{name}")
    file.write_bytes(content)
    assert entry.load() is None
    entry.store(b"again")
    assert entry.load() == b"again"


@pytest.mark.parametrize("place", ["off", "a.xft/cache"])
def test_without_a_cache_the_files_are_temporary(trace, monkeypatch, place):
    monkeypatch.chdir(trace.parent)
    monkeypatch.setenv("XFERTRACE_CACHE", place)
    entry = Entry("tables", as_chosen(trace))
    entry.store(b"answer")
    assert entry.load() is None
    with entry.files(lambda directory: (directory / "table").write_text("rows")) as directory:
        assert (directory / "table").read_text() == "rows"
    assert not directory.exists()
    assert list(trace.parent.iterdir()) == [trace]


def test_the_oldest_entries_go_unless_in_use(trace, root, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 2 * cache._LEAST_BYTES)
    monkeypatch.setattr(cache, "_SECONDS_BETWEEN_PRUNINGS", 0)
    (root / "notes").mkdir(parents=True)
    with Entry("tables", as_chosen(trace)).files(lambda draft: shutil.copy(trace, draft)) as in_use:
        for number in range(4):
            for path in root.iterdir():
                os.utime(path, (0, path.stat().st_mtime - 10))
            Entry("summary", as_chosen(trace), number).store(b"answer")
        assert (in_use / trace.name).exists()
    assert [Entry("summary", as_chosen(trace), n).load() for n in range(4)] == [None] * 2 + [
        b"answer"
    ] * 2
    assert (root / "notes").exists()
