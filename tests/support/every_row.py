"""A report as it would be if no call or copy were left to the sums."""

import os
from unittest import mock

from support.tracing import Recording
from xfertrace.analysis.summary import reduce
from xfertrace.trace import database


def report_from_every_row(directory):
    views = database._VIEWS_OF_ALL_ROWS.replace("WHERE is_notable", "")
    assert views != database._VIEWS_OF_ALL_ROWS
    with (
        mock.patch.dict(os.environ, XFERTRACE_CACHE="off"),
        mock.patch.object(database, "_VIEWS_OF_ALL_ROWS", views),
        mock.patch.object(reduce, "open_database", lambda files, *_: database.open_database(files)),
    ):
        return Recording(directory).report()
