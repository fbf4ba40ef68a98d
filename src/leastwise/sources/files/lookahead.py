"""What the rest of the rows and files show about a column whose first rows fit two readings."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any

from leastwise.sources.batch import Kind
from leastwise.sources.files.columns import ColumnReader
from leastwise.sources.files.formats import open_table
from leastwise.sources.files.inputs import InputFile
from leastwise.sources.files.options import ReadOptions


class Lookahead:
    """It costs a pass over the column, so it is asked only in place of a refusal. Threads may share it."""

    def __init__(
        self, files: Sequence[InputFile], options: ReadOptions, hints: Mapping[str, str | None]
    ) -> None:
        """`hints` are what a model's own table showed, which counts as one more file."""
        self.files, self.options, self.hints = files, options, hints
        self._found: dict[tuple[InputFile, str, Kind], str | None] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Lookahead, (self.files, self.options, self.hints)

    def reading(self, file: InputFile, name: str, kind: Kind) -> str | None:
        """The decimal mark or date order that this file shows, or else the only one that the others do."""
        with self._lock:
            if own := self._shown(file, name, kind):
                return own
            shown = {self._shown(other, name, kind) for other in self.files}
            shown = {*shown, self.hints.get(name.casefold())} - {None}
            return shown.pop() if len(shown) == 1 else None

    def _shown(self, file: InputFile, name: str, kind: Kind) -> str | None:
        if (file, name, kind) not in self._found:
            reader = ColumnReader(open_table(file, self.options), self.options)
            tasks = reader.table.tasks([name]) if name in reader.table.head.frame else ()
            styles = (reader.judge(task().frame[name]) for task in tasks)
            shown = (style.reading for style in styles if style.kind == kind and style.reading)
            self._found[file, name, kind] = next(shown, None)
        return self._found[file, name, kind]
