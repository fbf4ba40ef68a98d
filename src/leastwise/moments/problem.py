"""A source, a design and a treatment: everything that a solver may ask about the data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.block import Block, Reading
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import Origin, choose_origin, magnitudes
from leastwise.errors import LeastwiseError, quoted
from leastwise.kernels.gram import BLAS_COLUMNS, SQUARES, Tier, is_sparse_panel
from leastwise.kernels.twofold import all_within, rounded
from leastwise.moments.census import Census
from leastwise.moments.moments import Moments, Request, gram_keys, level_keys
from leastwise.options.fit import Treatment
from leastwise.sources.batch import Batch
from leastwise.sources.source import Source

_HELD_CELLS = 2**15  # a table this small is evaluated once, and is its own sample
_HELD_ROWS = 8192


@dataclass(frozen=True, slots=True)
class Pass:
    """What one pass found."""

    moments: Moments
    request: Request
    layout: Layout


class Problem:
    def __init__(self, source: Source, design: FormulaDesign | MatrixDesign, treatment: Treatment) -> None:
        self.source, self.design, self.treatment = source, design, treatment
        self.reading = Reading(True, treatment.weights, treatment.cluster, treatment.missing)
        self.cells = source.rows * (design.dense + len(design.targets) + 2 * len(design.slots))
        arrays = isinstance(design, MatrixDesign)
        # Loading Numba takes half a second, which a script that makes many fits on arrays soon repays.
        work = self.cells + source.rows * design.dense * len(design.slots) // 8
        self.compiled = work >= (50_000 if arrays else 400_000 if source.in_memory else 4_000_000)
        self._small = (
            source.in_memory
            and not source.on_device
            and (self.cells <= _HELD_CELLS if arrays else source.rows <= _HELD_ROWS)
        )
        self._one_block = self._small or (not arrays and source.is_one_batch(design.request(self.reading)))
        self._held: dict[bool, Block] = {}
        self._passes: dict[tuple[bool, bool], Pass] = {}
        self._sizes: Floats | None = None
        self._clean = None if arrays and not self._small else False  # whether arrays are known to hold no NaN

    def map[T](self, step: Callable[[Block], T], precise: bool = False) -> Iterator[T]:
        """`step` of each block, in order. A block holds the usable rows only, in the data's own scale."""
        if self._one_block:
            return iter([step(self._whole(precise))])
        reading = self._reading(precise)
        return self.source.map(self.design.request(reading), partial(_on_block, self.design, reading, step))

    def reduce[T](self, step: Callable[[Block], T], merge: Callable[[T, T], T], precise: bool = False) -> T:
        """Both functions must be pure, and must not refer to the problem: they may run in another process."""
        if self._one_block:
            return step(self._whole(precise))
        return self._reduce(step, merge, self._reading(precise))

    def _reduce[T](self, step: Callable[[Block], T], merge: Callable[[T, T], T], reading: Reading) -> T:
        return self.source.reduce(
            self.design.request(reading), partial(_on_block, self.design, reading, step), merge
        )

    @cached_property
    def sample(self) -> Block:
        """Some usable rows."""
        request = self.design.request(self.reading)
        block = (
            self._whole(False)
            if self._small
            else self.design.block(self.source.sample(request), self.reading)
        )
        if block.rows:
            return block
        census = Census()
        for block in self.source.map(request, partial(self.design.block, reading=self.reading)):
            if block.rows:
                return block
            census = census.merge(Census.of(block, False))
        raise no_rows(census, self.source.name)

    def moments(self, precise: bool = False) -> Pass:
        """All the sums that least squares needs."""
        return self._cached(precise, True)

    def made(self) -> Pass | None:
        """The best moments that have been made so far."""
        return self._passes.get((True, True)) or self._passes.get((False, True))

    def survey(self) -> Pass:
        """The census and the layout alone, for solvers that never form a Gram matrix."""
        return next(iter(self._passes.values()), None) or self._cached(False, False)

    def summarise[T](
        self,
        summary: Callable[[Block, Request], T],
        merge: Callable[[T, T], T],
        total: Callable[[T], Moments],
        precise: bool = False,
        products: bool = True,
    ) -> tuple[T, Pass]:
        """One pass that makes moments, or something made of them; repeated if they hold NaN or overflow."""
        keys = (
            gram_keys(tuple(self.design.slots)) if products else level_keys(range(len(self.design.factors)))
        )
        if summary is not Moments.of:  # such as folds, which go by the number of a row
            self.source.require_positions()
        if self._clean is None and products:
            self._clean = True  # until a NaN turns up in the sums
        while True:
            origin = choose_origin(self.sample, self.design.intercept, precise, self._sizes)
            request = Request(
                origin,
                Tier(precise, self.compiled, self._is_tiled()),
                keys,
                products,
                self.treatment.frequency,
            )
            step = partial(_summarise, summary, request)
            if self.source.on_device and summary is Moments.of and origin.exponents is None:
                result = self._reduce(step, merge, replace(self._reading(precise), device=True))
            else:
                result = self.reduce(step, merge, precise)
            moments = total(result)
            squares = _squares(moments) if products else None
            if squares is None or all_within(squares, *SQUARES):
                break
            if self._clean and not np.isfinite(squares).all():
                self._clean = False
            elif not self._rescale(squares, origin):
                if np.isfinite(squares).all():
                    break
                raise LeastwiseError(
                    "The weighted sums of squares overflow. Divide the weights by a common factor."
                )
        return result, Pass(moments, request, moments.layout(self.design, origin))

    def _cached(self, precise: bool, products: bool) -> Pass:
        if (precise, products) not in self._passes:
            self._passes[precise, products] = self.summarise(
                Moments.of, Moments.merge, _itself, precise, products
            )[1]
        return self._passes[precise, products]

    def _rescale(self, squares: Floats, origin: Origin) -> bool:
        """Measure the columns, once, unless the small sums are only those of constant columns."""
        if self._sizes is not None:
            return False
        constant = np.pad(
            (abs(origin.shift) > 1e-80) & (abs(origin.shift) < 1e80), (0, len(squares) - len(origin.shift))
        )
        if ((squares <= SQUARES[1]) & ((squares >= SQUARES[0]) | constant)).all():
            return False
        self._sizes = self.reduce(magnitudes, lambda a, b: np.maximum(a, b))
        return choose_origin(self.sample, False, False, self._sizes).exponents is not None

    def _is_tiled(self) -> bool:
        if not self.compiled or self.source.on_device or any(map(is_sparse_panel, self.sample.features[:1])):
            return False
        return self.design.dense + len(self.design.targets) <= BLAS_COLUMNS

    def _reading(self, precise: bool) -> Reading:
        return replace(self.reading, precise=precise, trusting=bool(self._clean))

    def _whole(self, precise: bool) -> Block:
        precise = precise and isinstance(self.design, FormulaDesign)
        if precise not in self._held:
            reading = replace(self.reading, precise=True) if precise else self.reading
            self._held[precise] = self.design.block(self.source.whole(self.design.request(reading)), reading)
        return self._held[precise]


def no_rows(census: Census, name: str) -> LeastwiseError:
    if not census.dropped:
        cause = "Every weight is zero." if census.weightless else "Check that it is the right table."
        return LeastwiseError(f"There are no rows to fit in {name}. {cause}")
    worst = sorted(census.missing.items(), key=lambda item: -item[1])[:6]
    return LeastwiseError(
        f"There are no rows to fit in {name}: all {census.dropped:,} have a missing value, most often in "
        f"{', '.join(f'{quoted(column)} ({count:,})' for column, count in worst)}. Leave those columns out, "
        'or fill the gaps with missing="fill" (--missing fill).'
    )


def _on_block[T](
    design: FormulaDesign | MatrixDesign, reading: Reading, step: Callable[[Block], T], batch: Batch
) -> T:
    return step(design.block(batch, reading))


def _summarise[T](summary: Callable[[Block, Request], T], request: Request, block: Block) -> T:
    return summary(block, request)


def _itself(moments: Moments) -> Any:
    return moments


def _squares(moments: Moments) -> Floats:
    """Of each dense column and target, then of each value that is crossed with factors."""
    squares = rounded(moments.gram).diagonal()[1:]
    values = [
        rounded(t.sums).sum()
        for key, t in moments.tables.items()
        if len(key.values) == 2 and len(set(key.values)) == 1
    ]
    return np.concatenate([squares, values]) if values else squares
