"""Causes of lost time. Each module here that has a function `find(run)` is a kind of finding.

`find` queries the tables of transfers.sql, keeps the rows that `run.worthwhile` lets through, and
yields a `Proposal` or a `Note`. A proposal says how its fix changes the run's calls. search.py has
replay price it, and chooses one fix for each array. The module defines its own `Figures` and fixes.

A query runs over several processes at once, so its result needs the column `process`. An `array_id`
or a `group` belongs to one process, but all other ids repeat in each.

The module of the same name in output/findings makes the sentences. contention.py is a short one.
"""
