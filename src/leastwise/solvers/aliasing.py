"""Columns that depend on earlier ones: how much rounding can hide a dependency, and what is done about it."""

from collections.abc import Callable

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.block import Block
from leastwise.design.layout import Layout
from leastwise.errors import LeastwiseError, printable
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded
from leastwise.moments.storage import DOUBLE, Storage, decimals, epsilons
from leastwise.moments.system import System
from leastwise.solvers.solution import Dependencies

ARITHMETIC = 2.0**-47  # twice the square root of the precise tier's own error
_NEGLIGIBLE = 1e-7


def storage_noise(system: System, layout: Layout, sample: Block | Storage) -> Floats:
    """For each explicit column, the norm of what storing it as a float may have changed: 4·eps·‖x‖."""
    n = layout.size
    return rounding_noise(
        system.squares[:n], layout.shift[:n], system.weight, column_epsilons(layout, sample)
    )


def rounding_noise(squares: Floats, shift: Floats, weight: Floats | float, eps: Floats | float) -> Floats:
    about_shift = np.sqrt(squares)
    return 4 * eps * (about_shift + abs(shift) * weight**0.5) + ARITHMETIC * about_shift  # type: ignore[no-any-return]


def column_epsilons(layout: Layout, sample: Block | Storage) -> Floats | float:
    if (dense := epsilons(sample)) is None:
        return DOUBLE
    eps = np.full(layout.size, DOUBLE)
    eps[layout.dense_at] = dense
    return eps


def decimal_noise(system: System, layout: Layout, sample: Block | Storage) -> Floats:
    """The same for writing a fractional column with the few decimals, or digits, that it shows."""
    noise = np.zeros(layout.size)
    if layout.origin.exponents is None:
        noise[layout.dense_at] = [column.last_place / 2 for column in decimals(sample)]
    return noise * system.weight**0.5  # type: ignore[no-any-return]


def resolve(
    layout: Layout, system: System, null: Twofold, kept: Ints, noise: Floats, collinear: str
) -> tuple[Dependencies, Callable[[Real], Real]]:
    """The dependencies, and the move along them that gives the coefficients which the caller asked for."""
    n = layout.size
    columns = np.setdiff1d(np.arange(n), kept)
    if layout.design.expansions:
        null = _one_column_each(layout, null, columns)
    raw = layout.raw(null)
    own = raw[columns, np.arange(len(columns))]
    null, raw = null / own, raw / own
    dependencies = _describe(layout, system, null, raw.high, columns, noise, collinear != "min_norm")
    if collinear == "error":
        raise LeastwiseError(
            f"The columns are collinear: {'; '.join(equations(layout, dependencies)[:5])}. Remove a column "
            'from each, or choose collinear="drop".'
        )

    def drop(theta: Real) -> Real:
        return theta - null @ layout.raw(theta)[columns] if layout.design.expansions else theta

    def shorten(theta: Real) -> Real:
        q, r = np.linalg.qr(raw.high)
        for _ in range(2):  # the second round removes the first one's rounding
            theta = theta - null @ np.linalg.solve(r, q.T @ rounded(layout.raw(theta)))
        return theta

    return dependencies, drop if dependencies.dropped else shorten


def _one_column_each(layout: Layout, null: Twofold, columns: Ints) -> Twofold:
    """Undoing the centring can bring earlier dependent columns into a dependency. Take them out again."""
    null = null.copy()
    raw = layout.raw(null)[columns]
    for k in np.flatnonzero(np.triu(raw.high, 1).any(axis=1))[::-1]:
        amounts = (raw[k : k + 1] / raw[k, k]) * (np.arange(len(columns)) > k)
        null, raw = null - null[:, k : k + 1] * amounts, raw - raw[:, k : k + 1] * amounts
    return null


def _describe(
    layout: Layout, system: System, null: Twofold, raw: Floats, columns: Ints, noise: Floats, dropped: bool
) -> Dependencies:
    n, rows = layout.size, system.weight**0.5
    spreads = np.maximum(np.sqrt(abs(rounded(system.gram).diagonal()[:n])), noise)
    parts = abs(null.high) * spreads[:, None]
    working = rearranged(lambda part: np.where(parts > _NEGLIGIBLE * parts.max(axis=0), part, 0.0), null)
    working[columns, np.arange(len(columns))] = null[columns, np.arange(len(columns))]
    cleaned = rounded(layout.raw(working))
    cleaned[abs(cleaned) <= _NEGLIGIBLE * layout.raw(abs(working.high), bound=True)] = 0.0
    slack = (noise @ abs(null.high) + _NEGLIGIBLE * parts.sum(axis=0)) / rows
    constants = np.zeros(len(columns))
    if layout.bases:
        offsets = system.means[0, :n] - layout.zero
        constants = rounded(offsets @ null)
        constants[abs(constants) <= slack + _NEGLIGIBLE * abs(offsets.high) @ abs(null.high)] = 0.0
    return Dependencies(columns, null.high, slack, np.where(cleaned != 0, raw, 0.0), constants, dropped)


def equations(layout: Layout, dependencies: Dependencies, most: int = 8) -> list[str]:
    """Each dependency in words, such as "basement = living − above"."""
    names = [printable(layout.names[at]) for at in layout.positions]
    sentences = []
    for k, column in enumerate(dependencies.columns):
        others = [j for j in np.flatnonzero(dependencies.raw[:, k]) if j != column]
        terms = [(-dependencies.raw[j, k], names[j]) for j in others[:most]]
        if dependencies.constants[k] and layout.absorbed is None:
            terms.insert(0, (dependencies.constants[k], ""))
        text = "".join(f" {'−' if amount < 0 else '+'} {_times(abs(amount), name)}" for amount, name in terms)
        text += f" + {len(others) - most:,} more terms" if len(others) > most else ""
        if layout.absorbed is not None:
            text += f" + a constant for each {printable(layout.design.terms[layout.absorbed].label)}"
        text = text[3:] if text.startswith(" +") else "−" + text[3:] if text else "0 in every row"
        sentences.append(f"{names[column]} = {text}")
    return sentences


def _times(amount: float, name: str) -> str:
    shown = f"{amount:.6g}"
    return shown if not name else name if shown == "1" else f"{shown}·{name}"
