"""Whom the server answers, and how `view` ends."""

import http.client
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from support.browser import serving
from support.constructed import Machine
from support.tracing import xfertrace


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    machine = Machine()
    machine.copy("field", 1000)
    directory = tmp_path_factory.mktemp("served")
    machine.report(directory)
    return directory


@pytest.fixture(scope="module")
def address(trace):
    with serving(trace) as (_, url):
        yield urlsplit(url)


def test_the_server_needs_its_token_and_a_loopback_name(address):
    def status(path, host=address.netloc):
        connection = http.client.HTTPConnection(address.netloc, timeout=30)
        connection.request("GET", path, headers={"Host": host})
        return connection.getresponse().status

    own = address.path
    assert {status(own), status(own, "localhost:9"), status(f"{own}events?from=0&to=9")} == {200}
    assert {status("/"), status("/events?from=0&to=9"), status(f"{own[:-2]}/")} == {403}
    assert {status(own, host) for host in ("site.test", "localhost.site.test", "[", "")} == {403}
    assert {status(f"{own}events{q}") for q in ("", "?from=9&to=0", f"?from=0&to={2**70}")} == {400}
    assert status(f"{own}../server.py") == 404


def test_the_server_listens_on_loopback_alone(address):
    sockets = (line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines())
    hosts = {local[:8] for local in sockets if local.endswith(f":{address.port:04X}")}
    assert hosts == {"0100007F"}


def test_a_busy_port_is_an_error_and_each_server_has_its_own_token(trace, address):
    assert "cannot listen" in xfertrace("view", trace, "--port", address.port, status=2).stderr
    with serving(trace) as (_, url):
        assert urlsplit(url).path != address.path


def test_a_stopped_server_leaves_no_files(trace, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(trace):
        assert list(tmp_path.iterdir())
    assert not list(tmp_path.iterdir())


def test_a_page_never_replaces_a_trace(trace):
    file = trace / "made-up.xft"
    before = file.read_bytes()
    assert "is a trace" in xfertrace("view", trace, "-o", file, status=2).stderr
    assert file.read_bytes() == before
