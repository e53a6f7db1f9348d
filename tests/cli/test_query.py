"""xfertrace query."""

import csv
import io
import json

import pytest

from support.constructed import Machine
from support.tracing import xfertrace
from xfertrace.errors import XfertraceError
from xfertrace.output.export.results import print_csv, print_json, print_table
from xfertrace.output.export.sql import answer
from xfertrace.output.export.tables import Tables
from xfertrace.output.report.build import analyse
from xfertrace.trace.jobs import select

NAMES = ["'); DROP TABLE copies; --", "[red]x[/]\x1b[2J", "=1+1", "密度"]
SHOWN = [name.replace("\x1b", "\\x1b") for name in NAMES]


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    machine = Machine()
    for number, name in enumerate(NAMES):
        machine.copy(name, 10**number)
    machine.report(path := tmp_path_factory.mktemp("names"))
    return path


@pytest.fixture(scope="module")
def ask(directory):
    def printed(sql, show=print_json):
        with answer(tables, sql) as result:
            show(result, out := io.StringIO())
        return json.loads(out.getvalue()) if show is print_json else out.getvalue()

    with analyse(select([directory])) as analysis:
        tables = Tables(analysis)
        yield printed


def test_the_table_is_aligned_and_names_stay_text(directory):
    sql = "SELECT name, bytes, file FROM copies"
    assert xfertrace("query", directory, sql, env={"FORCE_COLOR": 1}).stdout.splitlines() == [
        "name                       bytes  file",
        "'); DROP TABLE copies; --      1  null",
        "[red]x[/]\\x1b[2J              10  null",
        "=1+1                         100  null",
        "密度                        1000  null",
    ]


def test_json_on_a_stream_that_is_not_utf8(directory):
    sql, env = "SELECT name FROM copies", {"PYTHONIOENCODING": "ascii"}
    done = xfertrace("query", directory, sql, "--json", env=env)
    assert [row["name"] for row in json.loads(done.stdout)] == SHOWN


def test_an_error_is_one_line_and_status_2(directory):
    done = xfertrace("query", directory, "SELECT bites FROM copies", "--csv", status=2)
    [line] = done.stderr.splitlines()
    assert ('"bites"' in line, '"bytes"' in line, done.stdout) == (True, True, "")


def test_csv_has_no_formulas(ask):
    text = ask('SELECT name AS "@a", -bytes AS b, file FROM copies WHERE bytes = 100', print_csv)
    assert list(csv.reader(io.StringIO(text))) == [["'@a", "b", "file"], ["'=1+1", "-100", ""]]


def test_json_keeps_every_value(ask):
    sql = "SELECT sum(bytes) AS a, 1.5 AS a, 'nan'::DOUBLE AS b, [DATE '2020-01-02'] AS c"
    assert ask(f"{sql} FROM copies") == [{"a": 1111, "a_1": 1.5, "b": None, "c": ["2020-01-02"]}]


def test_results_of_any_length(ask):
    assert ask("FROM kernels") == []
    assert ask("SELECT name, line FROM kernels", print_table) == "name  line\n"
    assert ask("FROM range(5000)", print_table).split()[1:] == list(map(str, range(5000)))


def test_only_the_documented_tables_are_visible(ask):
    tables = ask("SELECT table_name FROM information_schema.tables ORDER BY ALL")
    assert [row["table_name"] for row in tables] == [
        "arrays",
        "copies",
        "findings",
        "kernels",
        "steps",
    ]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("FROM raw.calls", "does not exist"),
        # Also the name of a Python variable where the query runs.
        ("FROM tables", "The tables are copies, arrays, kernels, findings"),
        ("SELEC 1", "syntax error"),
        ("SELECT name::INTEGER FROM copies", "Conversion Error"),
        (" ; -- nothing", "empty"),
        ("SELECT '\udcff'", "not UTF-8"),
    ],
)
def test_bad_queries(ask, sql, message):
    with pytest.raises(XfertraceError, match=message):
        ask(sql)
