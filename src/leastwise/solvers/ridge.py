"""Ridge: (XᵀX + strength·D)·θ = Xᵀy, where D is diagonal. One decomposition serves many strengths."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.solvers.normal import triangular_inverse
from leastwise.solvers.training import GramTraining, Trace

HARD = 1e6  # a condition number that would leave fewer than nine digits
FEW_STRENGTHS = 3  # so few are quicker to factorise one by one than to take eigenvalues for
_SINGULAR = 1e-14
_BAND = 1e10  # the strengths that share a decomposition span at most this ratio


@dataclass(frozen=True)
class Spectrum:
    """A basis in which XᵀX and D are both diagonal, for a run of strengths."""

    basis: Floats
    gains: Floats  # the inverse of XᵀX + strength·D there, a row for each strength
    freedom: Floats
    condition: float

    def solve(self, cross: Floats) -> Floats:
        """Theta at each strength, for Xᵀy or for each row of a stack of them."""
        return ((cross @ self.basis)[..., None, :] * self.gains) @ self.basis.T  # type: ignore[no-any-return]


def spectra(training: GramTraining, l2: Floats, strengths: Floats) -> list[Spectrum]:
    """Whitening by a middle strength, not by D, copes with unpenalised columns and with any mix of units."""
    found = []
    for band in _bands(strengths):
        middle = band[0] ** 0.5 * band[-1] ** 0.5
        basis, condition = _whitening(training, l2, middle)
        shrunk = basis * (middle**0.5 * np.sqrt(l2))[:, None]
        if len(band) == 1:
            gains, freedom = np.ones((1, basis.shape[1])), np.array([basis.shape[1] - (shrunk**2).sum()])
        else:
            shares, turn = np.linalg.eigh(shrunk.T @ shrunk)
            basis, shares = basis @ turn, shares.clip(0, 1)
            gains = 1 / (1 - shares + (band / middle)[:, None] * shares)
            freedom = gains @ (1 - shares)
        found.append(Spectrum(basis, gains, freedom, condition))
    return found


def trace_ridge(training: GramTraining, target: int, found: list[Spectrum]) -> Trace:
    theta = [each.solve(training.cross[target]) for each in found]
    return Trace.direct(np.concatenate(theta), np.concatenate([each.freedom for each in found]))


def solve_ridge(training: GramTraining, l2: Floats, strength: float) -> Floats | None:
    """Theta alone, a row for each target; None unless the penalty by itself rules out a hard problem."""
    ridge = strength * l2
    if not (ridge[training.scale.usable] * HARD > 1).all() or not ridge.max(initial=0.0) < np.inf:
        return None
    system = training.gram.copy()
    system.flat[:: len(system) + 1] += ridge
    return solve_factored(np.linalg.cholesky(system), training.cross)


def solve_factored(lower: Floats, vectors: Floats) -> Floats:
    """(L·Lᵀ)⁻¹v for each row v. This loads Numba."""
    from leastwise.kernels import coordinates_compiled

    solved = np.array(vectors, order="C")
    coordinates_compiled.solve_factored(lower, solved)
    return solved


def _bands(strengths: Floats) -> Iterator[Floats]:
    while len(strengths):
        count = int(np.count_nonzero(strengths >= strengths[0] / _BAND))
        yield strengths[:count]
        strengths = strengths[count:]


def _whitening(training: GramTraining, l2: Floats, strength: float) -> tuple[Floats, float]:
    """B, with B·Bᵀ the inverse of XᵀX + strength·D. If that is singular, solutions get the least penalty."""
    used: Ints = np.flatnonzero(training.scale.usable)
    sizes = 1 / np.hypot(1, strength**0.5 * np.sqrt(l2[used]))
    system = (training.gram if len(used) == len(l2) else training.gram[np.ix_(used, used)]) * sizes
    system *= sizes[:, None]
    np.fill_diagonal(system, 1.0)
    try:
        root = triangular_inverse(np.linalg.cholesky(system).T)
        condition = float(np.einsum("ij,ij->i", root, root).max(initial=1.0))
    except np.linalg.LinAlgError:
        condition = np.inf
    if not condition * _SINGULAR * len(used) < 1:
        values, vectors = np.linalg.eigh(system)
        kept = values > _SINGULAR * values[-1]
        root, null, measure = vectors[:, kept] / np.sqrt(values[kept]), vectors[:, ~kept], np.sqrt(l2[used])
        if strength == 0:
            root -= null @ np.linalg.lstsq(null * measure[:, None], root * measure[:, None], rcond=1e-12)[0]
    basis = np.zeros((len(l2), root.shape[1]))
    basis[used] = root * sizes[:, None]
    return basis, condition
