"""The normal equations of many groups at once, and which of them cannot be trusted in a shared basis.

With g the column norms about a group's shift and C⁻¹ = root·rootᵀ, let A = ‖|root|ᵀ·g‖ and T = ‖(g_y, θ·g)‖.
An error of c·g_i·g_j in each sum then moves any coefficient by at most c·A·T/σ standard errors, any
variance by a fraction c·A², and RSS by c·T².
"""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from leastwise.arrays import Floats, Mask
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.layout import Layout
from leastwise.design.matrix_design import MatrixDesign
from leastwise.design.monomials import Monomial
from leastwise.kernels.eliminate import eliminate
from leastwise.kernels.gram import SQUARES, UNIT, Tier, chunks
from leastwise.kernels.threads import run_in_order
from leastwise.kernels.twofold import Real, Twofold, rearranged, rounded, twofold
from leastwise.moments.moments import Moments, Request
from leastwise.moments.problem import Pass
from leastwise.moments.stack import Stack, shifting_columns
from leastwise.moments.storage import Storage
from leastwise.moments.system import System
from leastwise.solvers.accuracy import EXACT, PROMISE
from leastwise.solvers.aliasing import column_epsilons, rounding_noise
from leastwise.solvers.normal import NEAR, solve_moments
from leastwise.solvers.solution import Solution

REASON = "the normal equation, by group"
_CHUNK_CELLS = 2**17
_UNUSED = 1e150  # the noise of a column that a group does not have, so that it is never kept
# Squares about the shift, over those about the mean. Past these, what looks like zero may be rounding.
_STRAYED, _POOR_SHIFT = 1e6, 256
_FAR = 1e8  # a group's distance from a centre, in its own spreads, to the highest power in the formula
_FLOAT_ROOT = 1e4  # the A up to which standard errors can be finished in float64


@dataclass(frozen=True)
class Estimates:
    """Groups run along the last axis. The first line of `theta` is for the ones, intercept or not."""

    theta: Floats  # about each group's shift
    theta_low: Floats
    coef: Floats
    stderr: Floats
    used: Mask
    aliased: Mask
    rank: Floats
    sigma: Floats
    unexplained: Floats  # 1 − R²
    r2: Floats
    doubtful: Mask  # these must be summed again, each in its own basis


def solve_stack(stack: Stack, storage: Storage, compiled: bool) -> Estimates:
    count, n = len(stack.counts), stack.layout.size + 1
    shown = n - (not stack.layout.design.intercept)
    if not stack.summed:
        blank = [np.full(shape, np.nan) for shape in [(0, count)] * 2 + [(shown, count)] * 2 + [count] * 4]
        used = np.vstack([np.ones((1, count), bool), stack.used(slice(None)).T])[n - shown :]
        return Estimates(*blank[:4], used, np.zeros(used.shape, bool), *blank[4:], stack.counts > 0)  # type: ignore[call-arg]
    step = partial(_solve, stack, column_epsilons(stack.layout, storage), compiled)
    parts = list(
        run_in_order(partial(step, groups) for groups in chunks(count, max(_CHUNK_CELLS // n**2, 16)))
    )
    return Estimates(
        *(np.concatenate([getattr(p, f.name) for p in parts], axis=-1) for f in fields(Estimates))
    )


def solve_group(stack: Stack, group: int, storage: Storage) -> Solution:
    """One group in full, by the ordinary solver."""
    layout, gram = stack.alone(group)
    flat = Layout(MatrixDesign(layout.size, ("y",), layout.design.intercept), layout.origin)
    moments = Moments(stack.census(group), gram, (), {})
    found = Pass(moments, Request(layout.origin, Tier(precise=True), ()), layout)
    return solve_moments(found, storage, "drop", REASON, System.of(moments, flat))[0][0]


@np.errstate(all="ignore")
def _solve(stack: Stack, eps: Floats | float, compiled: bool, groups: slice) -> Estimates:
    layout, gram, rows = stack.layout, stack.gram(groups), stack.rows[groups]
    n, intercept = layout.size + 1, int(layout.design.intercept)
    shifts, sums = stack.shifts[groups].T.copy(), gram.high[:, 0].T.copy()
    squares = gram.high.diagonal(axis1=1, axis2=2).T.copy()
    weight, used = squares[0], np.vstack([np.full(len(rows), bool(intercept)), stack.used(groups).T])
    noise = np.zeros(used.shape)
    noise[1:] = rounding_noise(squares[1:n], shifts[1:n], weight, np.reshape(eps, (-1, 1)))
    noise[~used] = _UNUSED
    work, kept = eliminate(gram, noise.T, compiled)
    work, kept = rearranged(lambda part: part.transpose(1, 2, 0), work), kept.T.copy()

    theta = rearranged(np.ascontiguousarray, -work[n, :n])
    pivots, rss = work.high.diagonal().T[:n].copy(), work.high[n, n].copy()
    scales = np.where(kept, 1 / np.sqrt(pivots), 0.0)
    upper: Real = _unit_upper(work.high, n)  # root = upper · diag(scales)
    condition = _norms(np.einsum("jkg,jg->kg", abs(upper), np.sqrt(squares[:n])) * scales)
    reach = np.sqrt(squares[n] + np.einsum("jg,jg,jg->g", squares[:n], theta.high, theta.high))
    explained = _norms((work.high[:n, n] * scales)[1:]) ** 2
    if layout.design.expansions or (condition > _FLOAT_ROOT).any():
        upper = Twofold(upper, _unit_upper(work.low, n) - np.eye(n)[:, :, None])
    deviations = np.array([_norms(line * scales) for line in rounded(_raw(layout, shifts, upper))])
    coef = _raw(layout, shifts, theta)
    coef[0] = coef[0] + shifts[n]

    rank = kept.sum(axis=0)
    freedom, c = rows - rank, Tier(precise=True).error(0) * np.maximum(np.sqrt(stack.counts[groups]) / 64, 1)
    sizes = np.sqrt(squares) + abs(shifts) * np.sqrt(weight)
    stored = sizes[n] + np.einsum("jg,jg->g", sizes[1:n], abs(theta.high[1:]))
    nothing_left = (freedom <= 0) | (rss <= 4 * c * reach**2)
    exact = nothing_left | (rss <= (EXACT * stored) ** 2)
    rss[nothing_left] = 0.0
    coef = np.where(exact & (abs(coef.high) <= c * condition * reach * deviations), 0.0, coef.high)
    sigma = np.where(freedom > 0, np.sqrt(rss / freedom), np.nan)

    centred = squares - intercept * sums * (sums / weight)
    aliased = used & ~kept
    sound = c * condition**2 <= PROMISE
    sound &= np.where(
        exact,
        (reach**2 <= _STRAYED * centred[n]) | (condition**2 <= _STRAYED),
        (c * condition * reach <= PROMISE * sigma) & (c * reach**2 <= PROMISE * rss),
    )
    sound &= _in_range(squares, sums, shifts)
    sound &= ~(kept & (pivots < NEAR**2 * centred[:n]))[_plain(layout)].any(axis=0)
    strayed = squares > np.where(shifting_columns(layout), _POOR_SHIFT, _STRAYED)[:, None] * centred
    strayed &= squares > (8 * UNIT * shifts) ** 2 * weight  # or else no float would be a better shift
    sound &= ~((aliased.any(axis=0) | exact) & strayed[1:].any(axis=0))
    if layout.design.expansions and aliased.any():
        # Dropping a column that a kept power was centred on needs more than setting it to zero.
        lower, higher = np.nonzero(_centring(layout).high)
        sound &= ~(aliased[lower + 1] & kept[higher + 1]).any(axis=0)
        sound &= ~aliased.any(axis=0) | _near_centres(layout, shifts + sums / weight, centred / weight)

    coef[~kept], total, sloped = np.nan, explained + rss, rank > intercept
    empty, shown = np.where(rows > 0, 0.0, np.nan), slice(1 - intercept, None)
    return Estimates(
        theta.high,
        theta.low,
        coef[shown],
        np.where(kept, sigma * deviations, np.nan)[shown],
        used[shown],
        aliased[shown],
        rank.astype(np.float64),
        sigma,
        np.where(sloped, rss / total, 1 + empty),
        np.where(sloped, explained / total, empty),
        ~sound & (rows > 0),
    )


def _unit_upper(work: Floats, n: int) -> Floats:
    upper = np.zeros((n, n, work.shape[2]))
    for k in range(n):
        upper[:k, k], upper[k, k] = work[k, :k], 1.0
    return upper


def _norms(lines: Floats) -> Floats:
    return np.sqrt(np.einsum("kg,kg->g", lines, lines))  # type: ignore[no-any-return]


def _raw(layout: Layout, shifts: Floats, theta: Real) -> Real:
    """`Layout.coefficients`, with a shift for each group. Entry by entry, so no group affects another."""
    raw, precise = theta.copy(), isinstance(theta, Twofold)
    for j in range(layout.size if layout.design.intercept else 0):
        zero = twofold(layout.zero)[j] - shifts[j + 1] if layout.design.expansions else -shifts[j + 1]
        raw[0] = raw[0] + theta[j + 1] * (zero if precise else rounded(zero))
    if layout.design.expansions:
        change = _centring(layout)
        for i, j in zip(*np.nonzero(change.high), strict=True):
            raw[i + 1] = raw[i + 1] + theta[j + 1] * change[i, j]
    return raw


def _in_range(squares: Floats, sums: Floats, shifts: Floats) -> Mask:
    """A sum of squares may be zero only where the column is constant, not where it has underflowed."""
    constant = (squares == 0) & (sums == 0) & ((shifts == 0) | (abs(shifts) > 1e-80))
    fine = (constant | ((squares >= SQUARES[0]) & (squares <= SQUARES[1]))) & (abs(shifts) < 1e100)
    return fine.all(axis=0)  # type: ignore[no-any-return]


def _plain(layout: Layout) -> Mask:
    """The columns that may have been written with too few decimals: dense ones, not centred."""
    assert isinstance(layout.design, FormulaDesign)
    plain = np.zeros(layout.size + 1, bool)
    plain[1 + layout.dense_at] = [not monomial.centred for monomial in layout.design.columns.dense]
    return plain


def _centring(layout: Layout) -> Twofold:
    """How much of each raw column is in each centred one, beside itself."""
    return layout.raw(Twofold(np.eye(layout.size))) - np.eye(layout.size)  # type: ignore[no-any-return]


def _near_centres(layout: Layout, means: Floats, variances: Floats) -> Mask:
    """Far from the centre that all the groups share, a power looks aliased even where it is not."""
    design, near = layout.design, np.ones(means.shape[1], bool)
    assert isinstance(design, FormulaDesign)
    degree = max(sum(power for _, power in powers) for _, powers, _ in design.columns.centred)
    for atom, centre in design.centres.items():
        if (alone := Monomial((((atom, -1), 1),), False)) not in design.columns.dense or not design.intercept:
            return np.zeros(len(near), bool)
        at = 1 + layout.dense_at[design.columns.dense.index(alone)]
        near &= (variances[at] == 0) | ((means[at] - centre) ** 2 <= _FAR ** (2 / degree) * variances[at])
    return near
