"""What a fix would save. Each module here that has a function `find(run)` is a kind of finding.

`find` queries the tables of transfers.sql, keeps the rows that `run.worthwhile` lets through, and
yields `run.finding(rows, figures, fix)` or a `Note`. The module defines its own `Figures` and
fixes. It may set `TIE_ORDER`: of findings that save the same time, the lowest comes first.

A query runs over several processes at once, so its result needs the column `process`. An `array_id`
or a `group` belongs to one process, but all other ids repeat in each.

The module of the same name in output/findings makes the sentences. waiting.py is a short example.
"""
