"""One or more files as a `Source`."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, printable, quoted, suggestion
from leastwise.kernels.threads import run_in_order, thread_count
from leastwise.sources.batch import Batch, Column, Kind, Request
from leastwise.sources.conventions import Conventions
from leastwise.sources.files.columns import ColumnReader
from leastwise.sources.files.formats import open_table
from leastwise.sources.files.identifiers import find_identifiers
from leastwise.sources.files.inputs import InputFile, Paths, find_inputs, spelled
from leastwise.sources.files.labels import LabelBook
from leastwise.sources.files.lookahead import Lookahead
from leastwise.sources.files.options import ReadOptions, split_names
from leastwise.sources.files.originals import proven_types, with_types
from leastwise.sources.files.table import Chunk, ChunkTask
from leastwise.sources.files.totals import Totals
from leastwise.sources.lazy_mapping import LazyMapping
from leastwise.sources.polars_columns import check_not_forked
from leastwise.sources.source import Part, Source

SAMPLE_ROWS = 1000
KEPT_CELLS = 4_000_000  # so few are parsed once, however many passes there are
_MOST_THREADS = 6  # each holds about 25 MB, and one thread must feed them all
_SEARCHED_CHUNKS = 32  # for the first cell of a column that starts empty


class FileSource(Source):
    """Files whose columns are matched by name. The first one decides what the columns are."""

    def __init__(self, paths: Paths, options: ReadOptions | None = None) -> None:
        self._given = spelled(paths)
        self.options = options or ReadOptions()
        shown = ["standard input" if path == "-" else printable(path) for path in self._given]
        self.name = shown[0] + (f" and {len(shown) - 1:,} more" if len(shown) > 1 else "")
        cores = thread_count()
        self.threads = min(cores + 2 * (cores > 1), _MOST_THREADS)  # some are waiting for Polars
        self._book = LabelBook(self.options)
        self._notes: dict[str, None] = {}
        self._cache: dict[tuple[str, Kind], Column] = {}
        self._kept: dict[tuple[tuple[str, Kind], ...], list[Batch] | None] = {}  # for the latest request
        self._hints: Mapping[str, str | None] = {}  # as `ColumnReader` takes them
        self._originals = self._typed = False

    def __repr__(self) -> str:
        return f"FileSource({self.name})"

    def __getstate__(self) -> dict[str, Any]:
        """Parsed rows stay behind: another process reads the files for itself."""
        state = {**vars(self), "_files": self._files, "_cache": {}, "_kept": {}}
        state.pop("_first", None)
        state.pop("_first_totals", None)
        if isinstance(state.get("kinds"), LazyMapping):
            del state["kinds"]
        return state

    @property
    def paths(self) -> list[Path]:
        """The input files, resolved. Standard input and pipes are not among them."""
        return [file.path for file in self._files if not file.spooled]

    @cached_property
    def kinds(self) -> Mapping[str, Kind]:
        return LazyMapping(self._first.table.head.frame.columns, self._kind)

    @property
    def rows(self) -> int:
        table = self._first.table
        rows = table.rows - (len(self._first_totals.in_head) if table.head.last else 0)
        return round(rows * sum(file.size for file in self._files) / max(table.file.size, 1))

    @property
    def in_memory(self) -> bool:  # type: ignore[override]
        return len(self._files) == 1 and self._first.table.head.last

    def parts(self, request: Request) -> Iterator[Part]:
        check_not_forked()
        if self._originals or self.rows * len(request) > KEPT_CELLS:
            return self._read(request)
        for file in self._files:
            file.check_unchanged()
        kept, key = self._kept, tuple(request.items())
        if key not in kept:
            kept = self._kept = {key: self._read_if_few(request)}
        batches = kept[key]
        return self._read(request) if batches is None else (partial(copy, batch) for batch in batches)

    def _read_if_few(self, request: Request) -> list[Batch] | None:
        """`rows` is a guess from the first file, which may be empty, or less tightly packed than the rest."""
        batches, cells = [], 0
        for batch in run_in_order(self._read(request), self.threads):
            batches.append(batch)
            if (cells := cells + batch.rows * len(request)) > KEPT_CELLS:
                return None
        return batches

    def _read(self, request: Request) -> Iterator[Part]:
        total, before = max(sum(file.size for file in self._files), 1), 0
        types = self._original_types if self._originals else None
        for reader in self._readers():
            table, totals = reader.table, self._totals(reader)
            names = self._match(reader, list(self.kinds) if self._originals else list(request))
            floats = [
                names[name]
                for name, kind in ({} if table.head.last or self._originals else request).items()
                if kind == "number" and reader.is_plain(names[name])
            ]
            span = before / total, table.file.size / total
            for task in table.tasks(list(dict.fromkeys([*names.values(), *totals.label_columns])), floats):
                yield partial(self._batch, totals, task, request, names, types, span)
            before += table.file.size

    def sample(self, request: Request) -> Batch:
        wider = (dict(key) for key in self._kept if request.items() <= set(key))  # whose rows are at hand
        for part in self.parts(request if self.in_memory else next(wider, request)):
            if (batch := part()).rows:
                break
        if self.in_memory:
            return batch
        columns = {name: batch.columns[name].take(slice(SAMPLE_ROWS)) for name in request}
        return replace(batch, columns=columns, rows=min(batch.rows, SAMPLE_ROWS), original=None)

    def assumptions(self) -> Sequence[str]:
        notes = list(dict.fromkeys([*self._first.table.notes, *self._notes]))
        more = [f"and {len(notes) - 8} more"] if len(notes) > 8 else []
        return notes[:8] + more

    def identifiers(self) -> Mapping[str, str]:
        labels = [
            name for name, kind in self.kinds.items() if kind == "text" and name not in self._categorical
        ]
        return find_identifiers(self._first.table, labels)

    def conventions(self, names: Iterable[str]) -> Conventions:
        readings = {name: self._first.reading(name) for name in names if name in self.kinds}
        return self._asked().updated(Conventions(readings={k: v for k, v in readings.items() if v}))

    def following(self, conventions: Conventions) -> FileSource:
        both = conventions.updated(self._asked())
        options = replace(
            self.options, na=list(both.na) or None, date_format=both.date_format, label_case=both.label_case
        )
        hints = {name.casefold(): reading for name, reading in both.readings.items()}
        if options == self.options and hints.items() <= self._hints.items():
            return self
        twin = FileSource(self._given, options)
        vars(twin).update(name=self.name, _files=self._files, _hints={**self._hints, **hints})
        return twin.with_originals(self._typed) if self._originals else twin

    def _asked(self) -> Conventions:
        given = self.options
        return Conventions(
            na=tuple(given.na or ()), date_format=given.date_format, label_case=given.label_case
        )

    def with_originals(self, typed: bool = False) -> FileSource:
        """This source with `Batch.original` filled in, for prediction.

        Cells from delimited text stay text. With `typed`, a first pass finds the columns that can be
        numbers, dates or booleans without loss. A totals row is kept, with its requested values missing.
        """
        twin = copy(self)
        vars(twin).update(_first=self._first, kinds=self.kinds, _cache={}, _originals=True, _typed=typed)
        vars(twin).pop("_original_types", None)
        # At prediction, a label in the wrong case is caught as a level that the model has not seen.
        twin._book = LabelBook(replace(self.options, label_case=self.options.label_case or "keep"))
        return twin

    def split(self) -> list[FileSource]:
        """A picklable source for each file, with the columns, their kinds and their styles settled."""
        kinds, hints = dict(self.kinds), dict(self._later_hints)
        pieces = [FileSource(file.path, self.options) for file in self._files]
        for piece, file in zip(pieces, self._files, strict=True):
            vars(piece).update(
                name=file.name, _files=[file], kinds=kinds, _hints=hints, _lookahead=self._lookahead
            )
            if self._originals:
                vars(piece).update(_originals=True, _book=self._book, _original_types=self._original_types)
        return pieces

    @cached_property
    def _files(self) -> list[InputFile]:
        return find_inputs(self._given)

    @cached_property
    def _first(self) -> ColumnReader:
        return self._open(self._files[0], self._hints)

    @cached_property
    def _lookahead(self) -> Lookahead:
        return Lookahead(self._files, self.options, self._hints)

    def _open(self, file: InputFile, hints: Mapping[str, str | None]) -> ColumnReader:
        return ColumnReader(open_table(file, self.options), self.options, hints, self._lookahead.reading)

    def _readers(self) -> Iterator[ColumnReader]:
        """Later files are opened afresh in each pass, so that memory does not grow with their number."""
        yield self._first
        hints = self._later_hints
        for file in self._files[1:]:
            yield self._open(file, hints)

    @property
    def _later_hints(self) -> Mapping[str, str | None]:
        names = {name.casefold(): name for name in self.kinds}
        return LazyMapping(names, lambda key: self._first.style(names[key]).reading or self._hints.get(key))

    def _kind(self, name: str) -> Kind:
        if name in self._categorical:
            return "text"
        return self._first.style(name).kind or self._late_kinds.get(name) or "number"

    @cached_property
    def _categorical(self) -> set[str]:
        names = split_names(self.options.categorical or (), self.kinds)
        return {self.find(name.strip()) for name in names}

    @cached_property
    def _late_kinds(self) -> dict[str, Kind]:
        """What the columns that start empty hold further down."""
        empty = [name for name in self.kinds if self._first.style(name).kind is None]
        found: dict[str, Kind] = {}
        tasks = (
            (reader, task)
            for reader in self._readers()
            for task in reader.table.tasks([name for name in empty if name in reader.table.head.frame])
        )
        for reader, task in islice(tasks, _SEARCHED_CHUNKS):
            for cells in task().frame:
                if cells.name in empty and cells.name not in found and (style := reader.judge(cells)).kind:
                    found[cells.name], reader.styles[cells.name] = style.kind, style
            if len(found) == len(empty):
                break
        return found

    @cached_property
    def _first_totals(self) -> Totals:
        return Totals(self._first)

    def _totals(self, reader: ColumnReader) -> Totals:
        return self._first_totals if reader is self._first else Totals(reader)

    @cached_property
    def _original_types(self) -> dict[str, type[pl.DataType]]:
        table = self._first.table
        if table.native or not (self._typed or table.sep is None):
            return {}

        def cells(task: ChunkTask, names: Mapping[str, str]) -> pl.DataFrame:
            return _named(task().frame, names)

        def reads() -> Iterator[Callable[[], pl.DataFrame]]:
            for reader in self._readers():
                names = self._match(reader, [name for name in self.kinds if name not in self._categorical])
                for task in reader.table.tasks(list(names.values())):
                    yield partial(cells, task, names)

        return proven_types(reads(), self.threads)

    def _match(self, reader: ColumnReader, wanted: Sequence[str]) -> dict[str, str]:
        """This file's own name for each wanted column."""
        own = dict.fromkeys(reader.table.head.frame.columns)
        names = {}
        for name in wanted:
            alike = [name] if name in own else [other for other in own if other.casefold() == name.casefold()]
            if len(alike) != 1:
                file = reader.table.file.name
                raise LeastwiseError(f"There is no column {quoted(name)} in {file}. {suggestion(name, own)}")
            names[name] = alike[0]
        if self._originals and len(own) > len(names) == len(self.kinds):
            extra = next(name for name in own if name not in names.values())
            raise LeastwiseError(
                f"{reader.table.file.name} has a column {quoted(extra)} that {self._files[0].name} lacks, so "
                "their rows cannot go in one table. Predict on each file alone."
            )
        return names

    def _batch(
        self,
        totals: Totals,
        task: ChunkTask,
        request: Request,
        names: Mapping[str, str],
        types: Mapping[str, type[pl.DataType]] | None,  # of the originals, if they are wanted
        span: tuple[float, float],
    ) -> Batch:
        chunk, reader = task(), totals.reader
        original = None if types is None else with_types(_named(chunk.frame, names), types)
        whole = chunk is self._first.table.head and chunk.last
        if rows := totals.rows(chunk):
            self._notes[totals.note(chunk, rows)] = None
            chunk = _without(chunk, rows, blank=self._originals)
        cache = self._cache if whole else {}
        for name, kind in request.items():
            if (name, kind) not in cache:
                cache[name, kind] = reader.read(chunk, names[name], kind, self._book)
                if chunk.last and kind != "text":
                    self._notes.update(dict.fromkeys(reader.notes(names[name])))
        if chunk.last:
            self._notes.update(dict.fromkeys(reader.table.notes))
        columns = {name: cache[name, kind] for name, kind in request.items()}
        place = replace(chunk, frame=pl.DataFrame()).place  # which does not keep the cells alive
        return Batch(
            columns, len(chunk.lines), place=place, done=span[0] + span[1] * chunk.done, original=original
        )


def _named(frame: pl.DataFrame, names: Mapping[str, str]) -> pl.DataFrame:
    return pl.DataFrame({name: frame[own] for name, own in names.items()})


def _without(chunk: Chunk, rows: list[int], blank: bool) -> Chunk:
    if blank:
        return replace(
            chunk, frame=pl.DataFrame([cells.clone().scatter(rows, None) for cells in chunk.frame])
        )
    return chunk.keep(~np.isin(np.arange(len(chunk.lines)), rows))
