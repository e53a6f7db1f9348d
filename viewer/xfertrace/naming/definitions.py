"""The records that names are made from. They come from a trace, or live from the recorder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xfertrace.naming.binary import Module
from xfertrace.naming.labels import Label
from xfertrace.trace.database import Process, Row

_OF_SEARCHES = ("pointer_searches", "frame_anchors", "sightings")
TABLES = (
    "modules",
    "stacks",
    "python_code",
    "strings",
    "directives",
    "file_mappings",
    *_OF_SEARCHES,
)

# The recorder's limit for one pointer was this before format 1.7, and is higher since.
_MOST_SIGHTINGS = 96

# NVTX can add millions of strings to a trace, so only those that naming uses are read.
_NAMING_STRINGS = """
    FROM raw.strings SEMI JOIN (
        SELECT process, unnest([source_label, target_label]) AS id FROM group_totals
        WHERE source_label <> 0 OR target_label <> 0
        UNION ALL SELECT process, staging_label FROM group_totals WHERE staging_label <> 0
        UNION ALL SELECT process, unnest([variable, file, function]) FROM raw.directives
        UNION ALL SELECT process, unnest(item_names) FROM raw.directives
        UNION ALL SELECT process, name FROM raw.memory WHERE name <> 0
    ) USING (process, id)
"""
_QUERIES = {name: f"FROM raw.{name}" for name in TABLES} | {"strings": _NAMING_STRINGS}
_COUNTS = " UNION ALL ".join(
    f"SELECT process, '{name}' AS name, count(*) AS count FROM raw.{name} GROUP BY ALL"
    for name in (*TABLES, "inspections")
    if name not in ("strings", "frame_anchors", "sightings")
)


class Pointer(NamedTuple):
    """Identifies a pointer that the recorder searched for. It is either the source or target of one
    of a call's copies, an item of an OpenACC directive, or the array behind a pinned buffer."""

    call: int = 0
    side: str = "SOURCE"
    item: int = 0
    directive: int = 0
    staging: int = 0


class Inspection(NamedTuple):
    """The record of that name in proto/trace.proto."""

    stack: int
    is_late: bool
    arrays: list[Row]
    references: list[Row]


def _by_id(rows: Sequence[Row]) -> dict[int, Row]:
    return {row["id"]: row for row in rows}


def _form_of(directive: Row) -> tuple[int, ...]:
    return directive["stack"], *directive["item_traits"]


class Definitions:
    """The records of one process, by their ids."""

    def __init__(self) -> None:
        self.modules: dict[int, Module] = {}
        self.stacks: dict[int, Row] = {}
        self.python_code: dict[int, Row] = {}
        self.strings: dict[int, bytes] = {}
        self.labels: dict[int, Label] = {}
        self.directives: dict[int, Row] = {}
        self.file_mappings: dict[int, Row] = {}
        # The places where each pointer was found. Each row also gets the `stack` of its search, and
        # `depths`, which maps DWARF register numbers to the depths of its frame's anchors.
        self.sightings: dict[Pointer, list[Row]] = {}
        self.inspections: dict[int, Inspection] = {}
        # Whether the recorder looked at Python's objects at all.
        self.is_inspected = False
        self._runs: dict[tuple[int, ...], list[Row]] = defaultdict(list)
        # How many rows each table had at the last `catch_up`.
        self._counts: dict[str, int] = {}

    def is_python_before(self, minor_version: int) -> bool:
        return any(code["minor_version"] < minor_version for code in self.python_code.values())

    def is_completely_searched(self, pointer: Pointer) -> bool:
        """Whether the recorder had room for all the variables that held the pointer themselves."""
        direct = sum(not row["hops"] for row in self.sightings.get(pointer, ()))
        is_full = (
            len(self.sightings.get(pointer, ())) == _MOST_SIGHTINGS or direct >= _MOST_SIGHTINGS
        )
        return pointer in self.sightings and not is_full

    def runs_like(self, directive: Row) -> list[Row]:
        """Returns all executions of the same directive on the same stack, whatever data
        they moved."""
        return self._runs[_form_of(directive)]

    @classmethod
    def of(cls, process: Process) -> "Definitions":
        definitions = cls()
        definitions.add({name: process.rows(query) for name, query in _QUERIES.items()})
        if definitions.python_code:
            definitions._add_inspections(process)
        return definitions

    def catch_up(self, process: Process) -> bool:
        """Adds what is new in a later excerpt of a running process's trace. Returns whether that
        was more than strings."""
        counts = {row["name"]: row["count"] for row in process.rows(_COUNTS)}
        grown = {name for name, count in counts.items() if count != self._counts.get(name)}
        tables = {
            name: process.rows(query) if name in grown or name == "strings" else []
            for name, query in _QUERIES.items()
        }
        # A search's rows refer to each other by their positions, which differ between excerpts.
        if "pointer_searches" in grown:
            self.sightings.clear()
            tables |= {name: process.rows(_QUERIES[name]) for name in _OF_SEARCHES}
        tables["directives"] = [r for r in tables["directives"] if r["id"] not in self.directives]
        self.add(tables)
        if self.python_code and grown & {"python_code", "inspections"}:
            self._add_inspections(process)
        self._counts = counts
        return bool(grown)

    def _add_inspections(self, process: Process) -> None:
        self.is_inspected = process.has("FROM raw.processes WHERE inspects")
        by_id = {}
        for row in process.rows("FROM raw.inspections ORDER BY id"):
            found = Inspection(row["stack"], row["is_late"], [], [])
            by_id[row["id"]] = self.inspections[row["number"]] = found
        for name in ("arrays", "references"):
            for row in process.rows(f"FROM raw.python_{name} ORDER BY parent, position"):
                if inspection := by_id.get(row["parent"]):
                    getattr(inspection, name).append(row)

    def add(self, tables: Mapping[str, Sequence[Row]]) -> None:
        self.modules |= {row["id"]: Module.from_row(row) for row in tables["modules"]}
        self.stacks |= _by_id(tables["stacks"])
        self.python_code |= _by_id(tables["python_code"])
        self.strings |= {row["id"]: row["text"] for row in tables["strings"]}
        self.labels |= {row["id"]: Label(row["text"], row["origin"]) for row in tables["strings"]}
        self.directives |= _by_id(tables["directives"])
        for directive in tables["directives"]:
            self._runs[_form_of(directive)].append(directive)
        self.file_mappings |= _by_id(tables["file_mappings"])

        searches = _by_id(tables["pointer_searches"])
        pointers = {
            id: Pointer(*(row[field] for field in Pointer._fields)) for id, row in searches.items()
        }
        for pointer in pointers.values():
            self.sightings.setdefault(pointer, [])
        depths: dict[tuple[int, int], dict[int, int]] = defaultdict(dict)
        for row in tables["frame_anchors"]:
            depths[row["parent"], row["frame"]][row["dwarf_register"]] = row["depth"]
        for row in sorted(tables["sightings"], key=lambda row: row["id"]):
            search = searches.get(row["parent"])
            if search and row["place"] != "UNKNOWN":
                own = {"stack": search["stack"], "depths": depths[row["parent"], row["frame"]]}
                self.sightings[pointers[row["parent"]]].append(row | own)
