"""What terms such as scale(), poly(), ns() and lump() learn.

As in R, each sees its whole column, unweighted.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.bases import Learned, boundary_of, knot_count
from leastwise.design.calls import arguments, flag, literal, numbers, refusal, whole
from leastwise.design.quantiles import Inquiry, quantiles
from leastwise.formula.syntax import Call, Constant, Node
from leastwise.kernels.eliminate import eliminate
from leastwise.kernels.gram import Tier, gram
from leastwise.kernels.twofold import Real, Twofold, power_of_two_above, rounded, twofold
from leastwise.sources.batch import Batch, Labels, Request
from leastwise.sources.source import Source

type Values = Callable[[Batch], Real]
_COMPILED_ROWS = 200_000


def learns(node: Node) -> bool:
    if not isinstance(node, Call) or node.function not in ("scale", "center", "poly", "ns", "bs", "lump"):
        return False
    return node.function != "poly" or not flag(node, "raw")


def answer[K](
    inquiries: Mapping[K, Inquiry[Any]], source: Source, request: Request, term: str
) -> dict[K, Any]:
    """Run inquiries side by side, so that they share their passes."""
    answers, replies = {}, dict.fromkeys(inquiries)
    while True:
        asked = {}
        for key, reply in replies.items():
            try:
                asked[key] = inquiries[key].send(reply)
            except StopIteration as stop:
                answers[key] = stop.value
        if not asked:
            return answers
        source.require_rereading(term)
        steps, merges = zip(*asked.values(), strict=True)
        replies = dict(
            zip(asked, source.reduce(request, partial(_steps, steps), partial(_merges, merges)), strict=True)
        )


def _steps(steps: Sequence[Callable[[Batch], Any]], batch: Batch) -> list[Any]:
    return [step(batch) for step in steps]


def _merges(merges: Sequence[Callable[[Any, Any], Any]], left: list[Any], right: list[Any]) -> list[Any]:
    return [merge(a, b) for merge, a, b in zip(merges, left, right, strict=True)]


def common_levels(call: Call, labels: Callable[[Batch], Labels]) -> Inquiry[list[str]]:
    def count(batch: Batch) -> Counter[str]:
        column = labels(batch)
        counts = np.bincount(column.codes, minlength=len(column.levels))
        return Counter({column.levels[code]: int(counts[code]) for code in np.flatnonzero(counts).tolist()})

    least = whole(call, "min", 10, most=10**12)
    counts = yield count, operator.add
    return sorted(level for level, rows in counts.items() if rows >= least)


def learn_numbers(call: Call, values: Values, sample: Batch, rows: int) -> Inquiry[Learned]:
    if call.function in ("ns", "bs"):
        return _knots(call, lambda batch: rounded(values(batch)), rows)
    return (_polynomials if call.function == "poly" else _scaling)(
        call, values, rounded(values(sample)), rows
    )


def _power_sums(
    call: Call, values: Values, sample: Floats, degree: int, rows: int
) -> Inquiry[tuple[float, float, Twofold]]:
    """A centre, a unit, and the Gram matrix of the powers of (x − centre) / unit, eliminated."""
    centre = float(np.mean(np.quantile(sample, [0.25, 0.75]))) if len(sample) else 0.0
    unit = float(power_of_two_above(np.abs(sample - centre).max(initial=0.0) or abs(centre)))

    def step(batch: Batch) -> Twofold:
        x = rounded(values(batch) - centre) / unit
        powers: list[Real] = [x]
        for _ in range(degree - 1):
            powers.append(twofold(powers[-1]) * x)
        return twofold(gram(powers, np.zeros(degree), None, Tier(True, rows > _COMPILED_ROWS)))

    sums = yield step, operator.add
    if not sums.high[0, 0] or not np.isfinite(sums.high).all():
        raise refusal(call, "its values are all missing, or too far apart")
    work, kept = eliminate(sums[None], 2.0**-45 * np.sqrt(sums.high.diagonal())[None], compiled=False)
    if call.function == "poly" and not kept.all():
        raise refusal(call, f"the data supports a degree of {kept[0].argmin() - 1} at most. Lower the degree")
    return centre, unit, work[0]


def _polynomials(call: Call, values: Values, sample: Floats, rows: int) -> Inquiry[Learned]:
    degree = whole(call, "degree", 1)
    centre, unit, work = yield from _power_sums(call, values, sample, degree, rows)
    # Row k holds the monic orthogonal polynomial of degree k; its second coefficient is −(α[0] + … + α[k−1]).
    second = Twofold(np.zeros(degree + 1))
    second[1:] = work[np.arange(1, degree + 1), np.arange(degree)]
    alpha = (second[:-1] - second[1:]).high
    return {
        "centre": [centre],
        "unit": [unit],
        "alpha": alpha.tolist(),
        "norm2": work.high.diagonal().tolist(),
    }


def _scaling(call: Call, values: Values, sample: Floats, rows: int) -> Inquiry[Learned]:
    given = arguments(call)
    centre = literal(given.get("center", Constant(True)))
    unit = literal(given.get("scale", Constant(call.function == "scale")))
    if not (isinstance(centre, bool | float) and isinstance(unit, bool | float)):
        raise refusal(call, "center and scale must each be TRUE, FALSE or a number")
    if centre is True or unit is True:
        origin, step, work = yield from _power_sums(call, values, sample, 1, rows)
        count, mean = work.high[0, 0], origin - step * work.high[1, 0]
        centre = mean if centre is True else centre
        if unit is True:
            spread = math.hypot(
                step * math.sqrt(max(work.high[1, 1], 0.0)), math.sqrt(count) * (mean - centre)
            )
            unit = spread / math.sqrt(max(count - 1, 1))
    if unit is not False and unit == 0:
        raise refusal(call, "the values are all the same, so they cannot be scaled. Remove the term")
    return {"centre": [float(centre)], "unit": [float(unit or 1)]}


def _knots(call: Call, values: Callable[[Batch], Floats], rows: int) -> Inquiry[Learned]:
    boundary, knots, count = boundary_of(call), numbers(call, "knots"), knot_count(call)
    chosen = knots is None and count > 0
    limits = boundary

    def inside(batch: Batch) -> Floats:
        x = values(batch)
        return x if limits is None else x[(x >= limits[0]) & (x <= limits[1])]

    if chosen or boundary is None:
        found = yield from quantiles(inside, np.linspace(0, 1, count + 2 if chosen else 2).tolist(), rows)
        if found is None or found[0] == found[-1]:
            raise refusal(call, "it needs at least two different values")
        boundary, knots = boundary or [found[0], found[-1]], found[1:-1] if chosen else knots
    (left, right), knots = boundary, knots or []
    interior = [knot for knot in knots if left < knot < right]
    if len(interior) < len(knots) and not chosen:
        raise refusal(call, f"the knots must lie between {left:g} and {right:g}")
    # Where ties put a quantile on the boundary, it moves an eighth of the way to the next knot, as in R 4.3.
    least, most = (
        left + (min(interior, default=right) - left) / 8,
        right - (right - max(interior, default=left)) / 8,
    )
    return {"boundary": boundary, "knots": [min(max(knot, least), most) for knot in knots]}
