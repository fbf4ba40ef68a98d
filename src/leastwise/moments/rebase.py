"""Double-double moments in another working basis: other centres for powers, other scales, another shift.

Each batch of a stream is summed about its own middle, so sums must meet in one basis before they are added.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import combinations_with_replacement
from typing import TypeAlias

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.monomials import Monomial
from leastwise.design.origin import Origin
from leastwise.kernels.twofold import Twofold, rearranged
from leastwise.moments.moments import Moments
from leastwise.moments.tables import Key

_SAFE_EXPONENT = 300
_SHIFT_DRIFT = 64  # spreads between the mean and the shift; each doubling costs two bits of about 100
_CENTRE_DRIFT = 1  # a power of degree d loses 2d bits for each doubling
_NO_SIZE = -(10**6)

_Column: TypeAlias = tuple[bool, int]  # whether it is a slot, and which; dense columns count the ones as 0
_Combination: TypeAlias = dict[_Column, Fraction]
_ONES: _Column = False, 0


@dataclass(frozen=True)
class Based:
    """Moments, with the basis that they are in."""

    design: FormulaDesign | MatrixDesign
    origin: Origin
    moments: Moments

    @property
    def weight(self) -> float:
        return float(self.moments.gram.high[0, 0])

    def squares(self) -> Floats:
        """Of the dense columns and targets about the shift, then of the values, like `Origin.exponents`."""
        slots = {slot.value: slot for slot in self.design.slots if slot.value is not None}
        values = [self.moments.tables[Key.of(s, s)].sums.high.sum() for _, s in sorted(slots.items())]
        return np.concatenate([self.moments.gram.high.diagonal()[1:], values])

    def exponents(self) -> Ints:
        own = self.origin.exponents
        return np.zeros(len(self.squares()), np.int64) if own is None else own

    def sizes(self) -> Floats:
        """The typical size of each column about zero, in working units."""
        sizes: Floats = np.sqrt(abs(self.squares())) / self.weight**0.5
        sizes[: len(self.origin.shift)] += abs(self.origin.shift)
        return sizes


def in_one_basis(one: Based, other: Based) -> tuple[Based, Based]:
    """That of the heavier, wherever it still suits the rows of both."""
    if one.weight < other.weight:
        return in_one_basis(other, one)[::-1]
    if isinstance(one.design, FormulaDesign) and one.design.centres:
        centres = {atom: _common_centre(atom, one, other) for atom in one.design.centres}
        one, other = _recentred(one, centres), _recentred(other, centres)
    if one.origin.exponents is not None or other.origin.exponents is not None:
        exponents = _exponents(np.maximum(_magnitudes(one), _magnitudes(other)))
        one, other = _rescaled(one, exponents), _rescaled(other, exponents)
    if not one.design.intercept:
        return one, other
    shift = _common_point(_place(one), _place(other), _SHIFT_DRIFT)
    return _reshifted(one, shift), _reshifted(other, shift)


@dataclass(frozen=True)
class _Place:
    """Where some columns lie: their mean is point + offset."""

    weight: float
    point: Floats
    offset: Floats
    spread: Floats

    @staticmethod
    def of(weight: float, point: Floats, sums: Floats, squares: Floats, unit: float = 1.0) -> "_Place":
        offset = sums / weight
        spread = np.sqrt(np.maximum(squares / weight - offset * offset, 0.0))
        return _Place(weight, point, offset * unit, spread * unit)


def _place(based: Based) -> _Place:
    gram = based.moments.gram.high
    return _Place.of(based.weight, based.origin.shift, gram[0, 1:], gram.diagonal()[1:])


def _common_point(heavy: _Place, light: _Place, drift: float) -> Floats:
    share = light.weight / (heavy.weight + light.weight)
    gap = (light.point - heavy.point) + (light.offset - heavy.offset)
    offset = heavy.offset + share * gap
    spread = np.hypot(heavy.spread, share**0.5 * np.hypot(light.spread, gap))
    # A point with no spread about it is one row's own value, which should not stay in a saved file.
    return np.where((abs(offset) > drift * spread) | (heavy.spread == 0), heavy.point + offset, heavy.point)


def _common_centre(atom: str, heavy: Based, light: Based) -> float:
    places = _atom_place(atom, heavy), _atom_place(atom, light)
    return float(_common_point(*places, _CENTRE_DRIFT)[0])


def _atom_place(atom: str, based: Based) -> _Place:
    """A centred atom is always a column by itself too: a dense one, or a value crossed with factors."""
    design, moments, powers = based.design, based.moments, (((atom, -1), 1),)
    assert isinstance(design, FormulaDesign)
    centre = design.centres[atom]
    if (value := design.columns.values.get(Monomial(powers, True))) is not None:
        slot = next(slot for slot in design.slots if slot.value == value)
        unit = 2.0 ** -int(based.exponents()[len(based.origin.shift) + value])
        sums = moments.tables[Key.of(slot, wide=True)].sums.high[:, 0].sum()
        squares = moments.tables[Key.of(slot, slot)].sums.high.sum()
        return _Place.of(based.weight, np.array([centre]), sums, squares, unit)
    j = design.columns.dense.index(Monomial(powers, False))
    unit, place = 2.0 ** -int(based.exponents()[j]), _place(based)
    offset = (place.point[j] * unit - centre) + place.offset[j] * unit
    return _Place(based.weight, np.array([centre]), offset, place.spread[j] * unit)


def moved_by(step: Twofold, sums: Twofold) -> Twofold:
    """Sums of [1, columns], along the last axis, as if `step` had been added to each column."""
    return sums + sums[..., :1] * step


def _reshifted(based: Based, shift: Floats) -> Based:
    if (shift == based.origin.shift).all():
        return based
    step = Twofold(np.append(0.0, based.origin.shift)) - np.append(0.0, shift)
    moved = partial(moved_by, step)
    moments = based.moments
    tables = {key: replace(t, sums=moved(t.sums)) if key.wide else t for key, t in moments.tables.items()}
    origin = Origin(shift, bool(shift[: based.design.dense].any()), based.origin.exponents)
    return Based(based.design, origin, replace(moments, gram=moved(moved(moments.gram).T), tables=tables))


def _magnitudes(based: Based) -> Ints:
    """The binary exponent of each column's size, in the data's own units."""
    sizes = based.sizes()
    return np.where(sizes > 0, np.frexp(sizes)[1] - based.exponents(), _NO_SIZE)


def _exponents(magnitudes: Ints) -> Ints:
    extreme = (abs(magnitudes) > _SAFE_EXPONENT) & (magnitudes != _NO_SIZE)
    return np.where(extreme, -magnitudes, 0).clip(-1023, 1023).astype(np.int64)


def _rescaled(based: Based, exponents: Ints) -> Based:
    change, count = exponents - based.exponents(), len(based.origin.shift)
    dense = np.append(0, change[:count])

    def scaled(sums: Twofold, by: Ints) -> Twofold:
        return rearranged(lambda part: np.ldexp(part, by), sums)  # type: ignore[no-any-return]

    tables = {
        key: replace(
            t, sums=scaled(t.sums, sum(change[count + v] for v in key.values) + dense[: t.sums.shape[1]])
        )
        for key, t in based.moments.tables.items()
    }
    moments = replace(based.moments, gram=scaled(based.moments.gram, dense + dense[:, None]), tables=tables)
    shift = np.ldexp(based.origin.shift, change[:count])
    return Based(
        based.design, Origin(shift, based.origin.far, exponents if exponents.any() else None), moments
    )


def _recentred(based: Based, centres: dict[str, float]) -> Based:
    old = based.design
    assert isinstance(old, FormulaDesign)
    if centres == old.centres:
        return based
    new = replace(old, centres=centres)
    change, exponents = _in_working_units(_change_of_centres(old, new), based)
    shift = based.origin.shift.copy()
    for (in_slots, column), parts in change.items():
        if not in_slots:  # the shift moves with its column, and the ones make up what a float cannot hold
            point = sum(a * (Fraction(based.origin.shift[j - 1]) if j else 1) for (_, j), a in parts.items())
            shift[column - 1] = float(point)
            parts[_ONES] = point - Fraction(shift[column - 1])
    amounts = {
        column: [
            (j, Twofold(float(a), np.array(float(a - Fraction(float(a))))))
            for (_, j), a in parts.items()
            if a
        ]
        for column, parts in change.items()
    }

    def dense(sums: Twofold) -> Twofold:
        moved = sums.copy()
        for (in_slots, column), parts in amounts.items():
            if not in_slots:
                moved[:, column] = sum(sums[:, j] * amount for j, amount in parts)
        return moved

    moments, slots = based.moments, old.slots
    tables, lower = (
        dict(moments.tables),
        [amounts.get((True, s), [(s, Twofold(1.0))]) for s in range(len(slots))],
    )
    for s, slot in enumerate(slots):
        key = Key.of(slot, wide=True)
        parts = (moments.tables[Key.of(slots[j], wide=True)].sums * amount for j, amount in lower[s])
        tables[key] = replace(tables[key], sums=dense(sum(parts, tables[key].sums * 0.0)))
    for s, t in combinations_with_replacement(range(len(slots)), 2):
        if (True, s) in amounts or (True, t) in amounts:
            key = Key.of(slots[s], slots[t])
            parts = (
                moments.tables[Key.of(slots[i], slots[j])].sums * (a * b)
                for i, a in lower[s]
                for j, b in lower[t]
            )
            tables[key] = replace(tables[key], sums=sum(parts, tables[key].sums * 0.0))
    origin = Origin(shift, based.origin.far, exponents if exponents.any() else None)
    return Based(new, origin, replace(moments, gram=dense(dense(moments.gram).T), tables=tables))


def _change_of_centres(old: FormulaDesign, new: FormulaDesign) -> dict[_Column, _Combination]:
    """Each centred column of the new design as a combination of the old design's columns, exactly."""
    raw: dict[_Column, _Combination] = {}
    change: dict[_Column, _Combination] = {}
    for design, found, sign in ((old, raw, -1), (new, change, 1)):
        for each in design.expansions:
            in_slots, first = each.in_slots, int(not each.in_slots)
            column = in_slots, each.column + first
            lower = _ONES if each.lower is None else (in_slots, each.lower + first)
            parts = found.setdefault(column, defaultdict(Fraction, raw.get(column, {column: Fraction(1)})))
            for part, amount in raw.get(lower, {lower: Fraction(1)}).items():
                parts[part] += sign * each.amount * amount
    return raw | change


def _in_working_units(
    change: Mapping[_Column, _Combination], based: Based
) -> tuple[dict[_Column, _Combination], Ints]:
    """The same for scaled columns, and the new exponents: far from its centre, a power can be of any size."""
    count, slots, sizes = len(based.origin.shift), based.design.slots, np.append(based.sizes(), 1.0)
    old = np.append(based.exponents(), 0)
    new = old.copy()

    def at(column: _Column) -> int:
        """Among the exponents; -1 for ones."""
        if not column[0]:
            return column[1] - 1
        value = slots[column[1]].value
        return -1 if value is None else count + value

    scaled = {}
    for column, parts in change.items():
        parts = {part: amount / Fraction(2) ** int(old[at(part)]) for part, amount in parts.items()}
        size = sum((abs(amount) * Fraction(sizes[at(part)]) for part, amount in parts.items()), Fraction())
        if size:
            new[at(column)] = _exponents(
                np.array(size.numerator.bit_length() - size.denominator.bit_length())
            )
        unit = Fraction(2) ** int(new[at(column)])
        scaled[column] = {part: amount * unit for part, amount in parts.items() if sizes[at(part)]}
    return scaled, new[:-1]
