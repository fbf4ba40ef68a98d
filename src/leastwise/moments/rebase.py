"""Double-double moments in another working basis: other centres for powers, other scales, another shift.

Each batch of a stream is summed about its own middle, so sums must meet in one basis before they are added.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.monomials import Monomial
from leastwise.design.origin import Origin
from leastwise.kernels.twofold import Twofold, rearranged
from leastwise.moments.based import Based, binary_sizes, safe_exponents
from leastwise.moments.recentre import recentred
from leastwise.moments.tables import Key

_SHIFT_DRIFT = 64  # spreads between the mean and the shift; each doubling costs two bits of about 100
_CENTRE_DRIFT = 1  # a power of degree d loses 2d bits for each doubling


def in_one_basis(one: Based, other: Based) -> tuple[Based, Based]:
    """That of the heavier, wherever it still suits the rows of both."""
    if one.weight < other.weight:
        return in_one_basis(other, one)[::-1]
    if isinstance(one.design, FormulaDesign) and one.design.centres:
        centres = {atom: _common_centre(atom, one, other) for atom in one.design.centres}
        one, other = recentred(one, centres), recentred(other, centres)
    if one.origin.exponents is not None or other.origin.exponents is not None:
        exponents = safe_exponents(np.maximum(binary_sizes(one), binary_sizes(other)))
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
    def of(weight: float, point: Floats, sums: Floats, squares: Floats, unit: float = 1.0) -> _Place:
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
    moments = replace(moments, gram=moved(moved(moments.gram).T), tables=tables)
    return replace(based, origin=origin, moments=moments)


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
    origin = Origin(shift, based.origin.far, exponents if exponents.any() else None)
    return Based(
        based.design, origin, moments, None if based.cancelled is None else np.ldexp(based.cancelled, change)
    )
