"""The names of a group of copies: from the side file, or else from the evidence."""

from collections.abc import Mapping, Sequence

from xfertrace.naming.compiled import CompiledNames
from xfertrace.naming.holders import Holders
from xfertrace.naming.name import Name, Naming
from xfertrace.naming.places import is_users, user_path
from xfertrace.naming.python.names import PythonNames
from xfertrace.naming.source_files import SourceFiles
from xfertrace.naming.stacks import Frame, Stacks
from xfertrace.text import printable
from xfertrace.trace.database import Database, Row

_LABELS = """
    FROM raw.strings SEMI JOIN (
        SELECT process, unnest([source_label, target_label]) AS id FROM copies
        WHERE source_label <> 0 OR target_label <> 0
    ) USING (process, id)
"""


class Namer:
    def __init__(self, database: Database, stacks: Stacks, source_map: Mapping[str, str]) -> None:
        self._stacks = stacks
        self._has_new_sources = bool(source_map)
        self._holders = Holders(database, stacks)
        files = SourceFiles(source_map)
        self._compiled = CompiledNames(stacks, files)
        self._python = PythonNames(files)
        self._labels = {
            (row["process"], row["id"]): Name(printable(row["text"]), "label")
            for row in database.rows(_LABELS)
        }
        self._started = [process.file.wall_time for process in database.processes]

    def name(self, group: Row) -> Naming:
        naming = self._unlabelled(group)
        source, target = (
            self._labels.get((group["process"], group[side]))
            for side in ("source_label", "target_label")
        )
        doubt = None if source and target else naming.doubt
        return Naming(source or naming.source, target or naming.target, doubt)

    def _unlabelled(self, group: Row) -> Naming:
        side_file = self._stacks.side_files[group["process"]]
        key = f"{group['stack']}/{group['searched_call']}/{group['direction']}"
        stored = side_file.naming(key)
        if stored and not self._has_new_sources:
            return stored
        frames = self._stacks.frames((group["process"], group["stack"]))
        naming = self._from_evidence(group, frames)
        # Without the binary, there is nothing to keep, and nothing better than what was kept.
        if any(frame.module in self._stacks.binaries.stale for frame in frames if is_users(frame)):
            return stored or naming
        side_file.add_naming(key, naming)
        return naming

    def _from_evidence(self, group: Row, frames: Sequence[Frame]) -> Naming:
        if any(site.position for site in user_path(frames)[:1] if is_users(site)):
            return self._python.name(frames, group["direction"], self._started[group["process"]])
        (source, doubt), (target, other_doubt) = (
            self._compiled.name(
                frames, side, self._holders.of((group["process"], group["searched_call"], side))
            )
            for side in ("SOURCE", "TARGET")
        )
        return Naming(source, target, doubt or other_doubt)
