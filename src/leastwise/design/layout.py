"""Where each coefficient stands, once the levels are known, and the way back from the working basis.

The unknowns are of two sorts. A *base* is the intercept, or each level of one large factor that is absorbed:
their block of the Gram matrix is diagonal. All other columns are *explicit*, and have a `theta` each.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np

from leastwise import limits
from leastwise.arrays import Floats, Ints
from leastwise.design.evaluate import OTHER
from leastwise.design.formula_design import MISSING, FormulaDesign
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.origin import Origin
from leastwise.design.plan import Factor, Part, Term
from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded
from leastwise.sources.levels import Numerals, Order, in_order, names_at
from leastwise.sources.matrix import feature_name

INTERCEPT = "(Intercept)"
_ABSORBED_LEVELS = 300
_MANY_LEVELS = 200


@dataclass(frozen=True)
class Levels:
    """The levels of a factor that had rows, in order, and each one's share of the weight."""

    names: list[str]
    shares: Floats

    @cached_property
    def _index(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}

    @cached_property
    def _numerals(self) -> Numerals | None:
        return Numerals.of(self.names)

    def codes_of(self, names: Sequence[str]) -> Ints:
        """An unknown level gets the code after the last."""
        known: tuple[Sequence[str], Ints] | None = vars(self).get("_last")
        if known is None or known[0] is not names:  # the batches of a frame share one list of levels
            known = vars(self)["_last"] = names, self._find(names)
        return known[1]

    def _find(self, names: Sequence[str]) -> Ints:
        if isinstance(names, Numerals) and len(names) > _MANY_LEVELS and self._numerals is not None:
            return self._numerals.find(names)
        index, unknown = self._index, len(self.names)
        return np.array([index.get(name, unknown) for name in names], np.intp)


def order_levels(factor: Factor, names: Sequence[str], order: Order, weights: Floats) -> Levels:
    codes = np.arange(len(names)) if factor.fixed else np.flatnonzero(weights)
    ends = [] if isinstance(names, Numerals) else [c for c in codes.tolist() if names[c] in (OTHER, MISSING)]
    codes = in_order(np.setdiff1d(codes, ends) if ends else codes, names, order)
    codes = np.append(codes, ends) if ends else codes
    present = names_at(codes, names)
    if factor.reference is not None:
        if factor.reference not in present:
            raise LeastwiseError(
                f"{quoted(factor.label)} has no rows with the level {quoted(factor.reference)}. "
                + suggestion(factor.reference, present)
            )
        first = present.index(factor.reference)
        codes = np.append(codes[first], np.delete(codes, first))
        present.insert(0, present.pop(first))
    return Levels(present, weights[codes] / weights.sum())


@dataclass(frozen=True)
class Layout:
    design: FormulaDesign | MatrixDesign
    origin: Origin
    levels: tuple[Levels, ...] = ()  # of each factor
    absorbed: int | None = None  # a term

    def absorbing(self) -> Layout:
        """With the largest factor absorbed, if it is large and appears in no interaction."""
        if not self.levels:
            return self
        terms, intercept = self.design.terms, self.design.intercept
        crossed = {part.factor for term in terms if len(term.parts) > 1 for part in term.parts}
        sizes = {
            index: self.count(term)
            for index, term in enumerate(terms)
            if term.has_factor
            and term.parts[0].factor not in crossed
            and term.parts[0].contrasted == intercept
        }
        largest = max(sizes, key=sizes.__getitem__, default=None)
        if largest is None or sizes[largest] < _ABSORBED_LEVELS:
            return self
        return Layout(self.design, self.origin, self.levels, largest)

    @property
    def absorbed_factor(self) -> int | None:
        return None if self.absorbed is None else self.design.terms[self.absorbed].parts[0].factor

    @property
    def bases(self) -> int:
        factor = self.absorbed_factor
        return int(self.design.intercept) if factor is None else len(self.levels[factor].names)

    @property
    def size(self) -> int:
        """The number of explicit columns."""
        return self.spans[-1].stop if self.levels else self.design.dense

    def count(self, term: Term) -> int:
        return prod(map(self._extent, term.parts))

    @cached_property
    def spans(self) -> list[range]:
        """Each term's explicit columns."""
        spans, at = [], 0
        for index, term in enumerate(self.design.terms):
            stop = at if index == self.absorbed else at + self.count(term)
            if self.levels and stop > limits.COEFFICIENTS:
                raise LeastwiseError(
                    f"With {quoted(term.label)} the model has {stop:,} coefficients; the limit is "
                    f"{limits.COEFFICIENTS:,}. Cross fewer factors, or merge rare levels with lump()."
                )
            spans.append(range(at, stop))
            at = stop
        return spans

    @cached_property
    def dense_at(self) -> Ints:
        """The explicit position of each dense column."""
        if not self.levels:
            return np.arange(self.design.dense)
        pairs = zip(self.design.terms, self.spans, strict=True)
        return np.array([at for term, span in pairs if not term.has_factor for at in span], np.intp)

    @cached_property
    def grids(self) -> dict[int, Ints]:
        """For each explicit slot, the position of each of its cells; -1 for a baseline."""
        grids: dict[int, Ints] = {}
        for index, term in enumerate(self.design.terms if self.levels else ()):
            if term.has_factor and index != self.absorbed:
                span, parts = self.spans[index], term.parts
                grid = np.full([self._extent(part) + part.contrasted for part in parts], -1)
                kept = grid[tuple(slice(int(part.contrasted), None) for part in parts)]
                kept[...] = np.arange(span.start, span.stop).reshape(kept.shape, order="F")
                numeric = [axis for axis, part in enumerate(parts) if part.factor is None]
                grid = np.moveaxis(grid, numeric[::-1], range(len(numeric)))
                grids.update(
                    zip(
                        term.columns,
                        grid.reshape(len(term.columns), *grid.shape[len(numeric) :]),
                        strict=True,
                    )
                )
        return grids

    @cached_property
    def positions(self) -> Ints:
        """Where each explicit column stands among all the coefficients."""
        positions = np.arange(self.size) + self.design.intercept
        if self.absorbed is not None:
            positions[self.spans[self.absorbed].start :] += self.bases - self.design.intercept
        return positions

    @cached_property
    def names(self) -> list[str]:
        names = [INTERCEPT] if self.design.intercept else []
        if isinstance(self.design, MatrixDesign):  # which may have millions of columns
            return names + list(map(feature_name, range(self.size)))
        for term in self.design.terms:
            names += [
                ":".join(reversed(each)) for each in product(*map(self._part_names, reversed(term.parts)))
            ]
        return names

    def arrange(self, bases: Floats, explicit: Floats) -> Floats:
        """In R's order. With an intercept, it is the first base and the others are differences from it."""
        if self.absorbed is None:
            return np.concatenate([bases, explicit])
        at, first = self.spans[self.absorbed].start, int(self.design.intercept)
        return np.concatenate([bases[:first], explicit[:at], bases[first:], explicit[at:]])

    def unit(self, target: int) -> float:
        """What one working unit of a target is worth."""
        exponents = self.origin.exponents
        return 1.0 if exponents is None else 2.0 ** -int(exponents[self.design.dense + target])

    @cached_property
    def shift(self) -> Floats:
        """Of the explicit columns, then the targets."""
        if not self.levels:
            return self.origin.shift
        shift = np.zeros(self.size + len(self.design.targets))
        shift[self.dense_at], shift[self.size :] = np.split(self.origin.shift, [self.design.dense])
        return shift

    @cached_property
    def scales(self) -> Floats | None:
        """What each explicit column was multiplied by, if any was."""
        exponents = self.origin.exponents
        if exponents is None:
            return None
        own = np.zeros(self.size + 1, np.int64)
        own[self.dense_at] = exponents[: self.design.dense]
        for slot, grid in self.grids.items():
            value = self.design.slots[slot].value
            own[grid] = 0 if value is None else exponents[len(self.origin.shift) + value]
        return np.ldexp(1.0, own[:-1])

    def raw(self, theta: Real, bound: bool = False) -> Real:
        """Working coefficients, a column for each set, as those of the raw columns.

        With `bound`, their errors.
        """
        if self.scales is not None:
            theta = rearranged(lambda part: part * self.scales[:, None], theta)  # type: ignore[index]
        if not self.design.expansions:
            return theta
        raw = theta.copy()
        for rows, columns, exact in self._expansion[0]:
            amounts: Real = abs(exact.high) if bound else exact if isinstance(theta, Twofold) else exact.high
            raw[rows] = raw[rows] + amounts * theta[columns]
        return raw

    @cached_property
    def zero(self) -> Real:
        """The explicit working columns at the point where every raw column is zero."""
        shift = self.shift[: self.size]
        if not self.design.expansions:
            return -shift
        constants = self._expansion[1]
        return (constants if self.scales is None else constants * self.scales) - shift

    def coefficients(self, base: Real, theta: Real, targets: Any = slice(None)) -> Floats:
        """All the coefficients in the data's units, a column for each target."""
        if self.bases:
            zero = self.zero if isinstance(theta, Twofold) else rounded(self.zero)
            start = base[:1] + zero @ theta + self.shift[self.size :][targets]
            if self.bases > 1:
                base = base - base[:1] if self.design.intercept else base - base[:1] + start
                base[:1] = start
            else:
                base = start
        coef = self.arrange(rounded(base), rounded(self.raw(theta)))
        if self.scales is None:
            return coef
        with np.errstate(over="ignore"):
            return coef * np.array([self.unit(j) for j in range(len(self.design.targets))])[targets]  # type: ignore[no-any-return]

    @cached_property
    def _expansion(self) -> tuple[list[tuple[Ints, Ints, Twofold]], Twofold]:
        """The change of basis, less the identity, and its constants.

        Its entries come in rounds of rows, columns and amounts, with no row twice in a round.
        """
        rounds: dict[int, list[tuple[Ints, Ints, Floats, Floats]]] = {}
        uses: Counter[tuple[bool, int]] = Counter()
        constants = Twofold(np.zeros(self.size))
        for each in self.design.expansions:
            high, low = _two_floats(each.amount)
            if each.lower is None:
                constants[self.dense_at[each.column]] = Twofold(high, low)
                continue
            where: Any = self.grids if each.in_slots else self.dense_at[:, None]
            cells = where[each.column] >= 0
            columns = where[each.column][cells]
            amounts = np.full((len(columns), 1), high), np.full((len(columns), 1), low)
            uses[each.in_slots, each.lower] += 1
            rounds.setdefault(uses[each.in_slots, each.lower], []).append(
                (where[each.lower][cells], columns, *amounts)
            )
        joined = (map(np.concatenate, zip(*entries, strict=True)) for entries in rounds.values())
        return [(rows, columns, Twofold(highs, lows)) for rows, columns, highs, lows in joined], constants

    def _extent(self, part: Part) -> int:
        return (
            part.count or 1 if part.factor is None else len(self.levels[part.factor].names) - part.contrasted
        )

    def _part_names(self, part: Part) -> list[str]:
        if part.factor is not None:
            return [f"{part.label}[{level}]" for level in self.levels[part.factor].names[part.contrasted :]]
        return [f"{part.label}[{j + 1}]" for j in range(part.count)] if part.count else [part.label]


def _two_floats(value: Fraction) -> tuple[float, float]:
    if abs(value) > 1e290:
        raise LeastwiseError("A power in the formula is past 1e290. Rescale the column, or lower the degree.")
    return float(value), float(value - Fraction(float(value)))
