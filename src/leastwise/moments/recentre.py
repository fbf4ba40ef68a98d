"""Moments of powers and products, moved to other centres by the binomial theorem."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.origin import Origin
from leastwise.kernels.twofold import Twofold
from leastwise.moments.based import Based, safe_exponents
from leastwise.moments.tables import Key

type _Column = tuple[bool, int]  # whether it is a slot, and which; dense columns count the ones as 0
type _Combination = dict[_Column, Fraction]
_ONES: _Column = False, 0


def recentred(based: Based, centres: dict[str, float]) -> Based:
    old = based.design
    assert isinstance(old, FormulaDesign)
    if centres == old.centres:
        return based
    new = replace(old, centres=centres)
    change, exponents, cancelled = _in_working_units(_change_of_centres(old, new), based)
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
        terms = (moments.tables[Key.of(slots[j], wide=True)].sums * amount for j, amount in lower[s])
        tables[key] = replace(tables[key], sums=dense(sum(terms, tables[key].sums * 0.0)))
    for s, t in combinations_with_replacement(range(len(slots)), 2):
        if (True, s) in amounts or (True, t) in amounts:
            key = Key.of(slots[s], slots[t])
            terms = (
                moments.tables[Key.of(slots[i], slots[j])].sums * (a * b)
                for i, a in lower[s]
                for j, b in lower[t]
            )
            tables[key] = replace(tables[key], sums=sum(terms, tables[key].sums * 0.0))
    origin = Origin(shift, based.origin.far, exponents if exponents.any() else None)
    return Based(new, origin, replace(moments, gram=dense(dense(moments.gram).T), tables=tables), cancelled)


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
) -> tuple[dict[_Column, _Combination], Ints, Floats]:
    """The same for scaled columns, the new exponents, and the new `cancelled`.

    Far from its centre, a power can be of any size, so it may need a scale that it did not have.
    """
    count, slots, sizes = len(based.origin.shift), based.design.slots, np.append(based.sizes(), 1.0)
    old = np.append(based.exponents(), 0)
    new = old.copy()

    def at(column: _Column) -> int:
        """Among the exponents; -1 for ones."""
        if not column[0]:
            return column[1] - 1
        value = slots[column[1]].value
        return -1 if value is None else count + value

    scaled, cancelled = {}, np.zeros(len(old))
    for column, parts in change.items():
        parts = {part: amount / Fraction(2) ** int(old[at(part)]) for part, amount in parts.items()}
        size = sum((abs(amount) * Fraction(sizes[at(part)]) for part, amount in parts.items()), Fraction())
        if size:
            new[at(column)] = safe_exponents(
                np.array(size.numerator.bit_length() - size.denominator.bit_length())
            )
        unit = Fraction(2) ** int(new[at(column)])
        scaled[column] = {part: amount * unit for part, amount in parts.items() if sizes[at(part)]}
        amounts = {part: float(abs(a) * Fraction(sizes[at(part)])) for part, a in scaled[column].items()}
        cancelled[at(column)] = min(amounts.pop(column, 0.0), sum(amounts.values())) * based.weight**0.5
    earlier = 0.0 if based.cancelled is None else np.ldexp(based.cancelled, (new - old)[:-1])
    return scaled, new[:-1], np.maximum(cancelled[:-1], earlier)
