"""Moments of rows that are read only once: each batch is summed in double-double, about its own middle."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block, Reading
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout, order_levels
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import choose_origin, magnitudes, middle
from leastwise.errors import LeastwiseError
from leastwise.formula.parser import parse_expression
from leastwise.kernels.gram import SQUARES, Tier
from leastwise.kernels.twofold import rounded, twofold
from leastwise.moments.based import Based
from leastwise.moments.census import Census
from leastwise.moments.moments import Moments, Request, gram_keys
from leastwise.moments.problem import Pass
from leastwise.moments.rebase import in_one_basis
from leastwise.moments.storage import SAMPLE_ROWS, Storage
from leastwise.moments.tables import Seen
from leastwise.options.fit import Treatment
from leastwise.sources.batch import Batch
from leastwise.sources.source import Source

_COMPILED_CELLS = 100_000  # in one batch: more are likely to follow
_FORGOTTEN = 1e-100  # a row that has faded this far is left out
_FADED_LEVEL = 1e-16  # and so is a level with this share of the weight


@dataclass(frozen=True)
class Running:
    """Mergeable, whatever the batches were like."""

    census: Census
    based: Based | None = None  # None until there is a usable row
    storage: Storage | None = None
    steps: int = 0  # the usable rows, each of which fades those before it
    count: float = 0.0  # the census's rows, faded

    @staticmethod
    def after(found: Pass, storage: Storage) -> Running:
        """Going on from an ordinary pass over dense columns. Float64 sums keep their accuracy."""
        census, moments = found.moments.census, replace(found.moments, gram=twofold(found.moments.gram))
        based = Based(found.layout.design, found.layout.origin, moments)
        return Running(census, based, storage, census.rows, census.rows)

    def merge(self, later: Running, forgetting: float = 1.0) -> Running:
        fade = forgetting**later.steps
        census = replace(self.census, log_weights=self.census.log_weights * fade).merge(later.census)
        steps, count = self.steps + later.steps, self.count * fade + later.count
        if self.based is None or later.based is None:
            return Running(census, self.based or later.based, self.storage or later.storage, steps, count)
        assert self.storage is not None and later.storage is not None
        based = later.based
        if fade > _FORGOTTEN:
            with np.errstate(all="ignore"):
                ours, theirs = in_one_basis(self.based if fade == 1 else self.based.faded(fade), based)
            based = ours.merge(theirs)
            levels = tuple(
                map(_ordered, based.moments.levels, ours.moments.levels, theirs.moments.levels, strict=True)
            )
            based = _finite(replace(based, moments=replace(based.moments, levels=levels)))
        return Running(census, based, self.storage.merge(later.storage), steps, count)

    def found(self, forgetting: float = 1.0) -> Pass:
        """As a pass over all the rows would have found them. A row that has faded counts for what is left."""
        assert self.based is not None
        design, origin, census = self.based.design, self.based.origin, self.census
        moments = replace(
            self.based.moments, census=census if forgetting == 1 else replace(census, rows=round(self.count))
        )
        least = 0.0 if forgetting == 1 else _FADED_LEVEL * self.based.weight
        levels = []
        for index, (factor, seen) in enumerate(zip(design.factors, moments.levels, strict=True)):
            weights = moments.weights_of(index)
            levels.append(order_levels(factor, seen.names, seen.order, weights * (weights > least)))
        request = Request(origin, Tier(True, isinstance(design, MatrixDesign)), tuple(moments.tables))
        return Pass(moments, request, Layout(design, origin, tuple(levels)))


@dataclass(frozen=True)
class Summariser:
    """Turns batches into `Running` moments."""

    design: FormulaDesign | MatrixDesign
    treatment: Treatment
    forgetting: float = 1.0
    spelled: bool = True  # whether to read the decimals of the first rows

    @property
    def reading(self) -> Reading:
        return Reading(True, self.treatment.weights, (), self.treatment.missing, precise=True)

    def extend(self, running: Running, source: Source) -> Running:
        """With all the rows of a source, in one pass."""
        own = replace(self, spelled=running.storage is None or running.storage.rows < SAMPLE_ROWS)
        return self.merge(running, source.reduce(self.design.request(self.reading), own.of, own.merge))

    def merge(self, earlier: Running, later: Running) -> Running:
        return earlier.merge(later, self.forgetting)

    def of(self, batch: Batch) -> Running:
        design = self._centred_on(batch)
        block = design.block(batch, self.reading)
        census, frequency = Census.of(block, self.treatment.frequency), self.treatment.frequency
        if not block.rows:
            return Running(census)
        count = float(census.rows)
        if self.forgetting < 1:
            fades = self._fades(block.rows)
            count = float(fades @ block.weights if frequency and block.weights is not None else fades.sum())
            if block.weights is not None and not frequency:
                census = replace(census, log_weights=float(fades @ np.log(block.weights)))
            block = block.weighted(fades if block.weights is None else fades * block.weights)
        typical = block if block.rows == 1 else block.take(_typical_rows(block.weights, block.rows))
        storage = Storage.of(as_stored(typical, design), self.spelled and batch.start < SAMPLE_ROWS)
        based = _summed(design, block, typical, None)
        if not ((squares := based.squares()) >= SQUARES[0]).all() or squares.max() > SQUARES[1]:
            sizes = magnitudes(block)
            if choose_origin(typical, False, False, sizes).exponents is not None:
                based = _summed(design, block, typical, sizes)
        return Running(census, _finite(based), storage, block.rows, count)

    def _fades(self, rows: int) -> Floats:
        fades = self.forgetting ** np.arange(rows - 1.0, -1.0, -1.0)
        fades[fades < _FORGOTTEN] = 0.0
        return fades

    def _centred_on(self, batch: Batch) -> FormulaDesign | MatrixDesign:
        design, reading = self.design, self.reading
        if not isinstance(design, FormulaDesign) or not design.centres:
            return design
        evaluator = design.evaluator(batch, list(design.request(reading)), reading)[1]
        atoms = {text: rounded(evaluator.number(parse_expression(text))) for text in design.centres}
        rows = len(next(iter(atoms.values())))
        given = None if reading.weights is None else evaluator.columns[reading.weights].values  # type: ignore[union-attr]
        if self.forgetting < 1:
            given = self._fades(rows) * (1.0 if given is None else given)
        typical = _typical_rows(given, rows) if rows else slice(None)
        return replace(design, centres={text: middle(values[typical]) for text, values in atoms.items()})


def as_stored(sample: Block, design: FormulaDesign | MatrixDesign) -> Block:
    """A product that was made in double-double is still no finer than the float64s that it was made of."""
    if not isinstance(design, FormulaDesign):
        return sample
    pairs = zip(sample.features, design.columns.dense, strict=True)
    return replace(sample, features=[x if sum(n for _, n in m.powers) == 1 else rounded(x) for x, m in pairs])


def _typical_rows(weights: Floats | None, rows: int) -> Ints | slice:
    """A few, spread evenly over the weight."""
    if weights is None:
        return slice(0, rows, -(-rows // SAMPLE_ROWS))
    totals = np.cumsum(weights / weights.max(), dtype=np.float64)
    count = min(rows, SAMPLE_ROWS)
    return totals.searchsorted((np.arange(count) + 0.5) * (totals[-1] / count))  # type: ignore[no-any-return]


def _summed(
    design: FormulaDesign | MatrixDesign, block: Block, typical: Block, sizes: Floats | None
) -> Based:
    origin = choose_origin(typical, design.intercept, True, sizes)
    cells = block.rows * (len(origin.shift) + 2 * len(design.slots))
    tier = Tier(True, cells >= _COMPILED_CELLS)
    return Based(design, origin, Moments.of(block, Request(origin, tier, gram_keys(tuple(design.slots)))))


def _finite(based: Based) -> Based:
    if not (np.isfinite(based.squares()).all() and 1e-290 < based.weight < 1e290):
        raise LeastwiseError(
            "The weighted sums of squares are out of range. Divide the weights by a common factor."
        )
    return based


def _ordered(merged: Seen, ours: Seen, theirs: Seen) -> Seen:
    """Categories that each batch merely listed alphabetically stay so, in whatever order they arrive."""
    if merged.order != "given" or len(merged.names) == len(ours.names):
        return merged
    alphabetical = all(list(seen.names) == sorted(seen.names) for seen in (ours, theirs))
    return Seen(merged.names, "text") if alphabetical else merged
