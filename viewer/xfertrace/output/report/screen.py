from collections.abc import Sequence
from typing import TextIO

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

WIDTH = 100
_NARROWEST = 80


class Screen(Console):
    """Prints no markup, as names come from the trace, and only what the stream can encode."""

    def __init__(self, out: TextIO) -> None:
        super().__init__(file=out, markup=False, highlight=False, emoji=False)
        self.width = min(WIDTH, max(self.width, _NARROWEST)) if self.is_terminal else WIDTH
        self.is_plain = self.options.ascii_only

    def show(self, content: Text | Table) -> None:
        for segments in self.render_lines(content, pad=False):
            line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
            line.rstrip()
            if self.is_plain:
                line.plain = line.plain.replace("µ", "u").encode("ascii", "replace").decode()
            self.print(line, soft_wrap=True)

    def bullets(self, lines: Sequence[str], mark: str = "-", style: str = "") -> None:
        self.labelled([(Text(mark, style), Text(line)) for line in lines])

    def labelled(self, lines: Sequence[tuple[Text, Text]]) -> None:
        table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
        for line in lines:
            table.add_row(*line)
        self.show(table)
