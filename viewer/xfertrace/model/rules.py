"""The thresholds and rules of rules.sql, which findings, the timeline and the exports share."""

from importlib import resources

from xfertrace import native
from xfertrace.trace.database import Database


def add_rules(database: Database) -> None:
    database.define(f"CREATE MACRO least_excess() AS {native.library().xft_least_excess_ns()}")
    database.define(f"CREATE MACRO large_copy() AS {native.library().xft_large_copy_bytes()}")
    database.define(resources.files(__package__).joinpath("rules.sql").read_text())
