"""Stepwise selection of terms. It runs on the triangular factor of the full model, and never sees a row."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints
from leastwise.design.formula_design import FormulaDesign
from leastwise.kernels.twofold import Twofold, rounded
from leastwise.moments.problem import Problem
from leastwise.moments.system import System
from leastwise.solvers.normal import solve_normal

_DEPENDENT = 1e-10  # what is left of a column of norm 1
_INVOLVED = 1e-6  # a column's part in a dependency of norm 1


@dataclass(frozen=True)
class Reduced:
    """With X = QR, a model's RSS is `floor` plus what its columns of R leave of Qᵀy."""

    columns: Floats  # of R, each scaled to norm 1
    y: Floats
    floor: float
    spans: list[Ints]  # each term's columns
    rows: int
    bases: int
    absorbed: int | None

    @staticmethod
    def of(problem: Problem) -> Reduced:
        (solution,) = solve_normal(problem, "drop", "")
        geometry, layout = solution.geometry, solution.layout
        assert geometry is not None and solution.effects is not None
        gram = System.of(problem.moments(isinstance(geometry.root, Twofold)).moments, layout).gram
        R = rounded(geometry.root.T @ gram[: layout.size, : layout.size])
        if (dependencies := geometry.dependencies) is not None:  # made exact, where the data had rounding
            null = np.where(dependencies.raw != 0, dependencies.working, 0.0)
            own = dependencies.working[dependencies.columns].diagonal()
            R[:, dependencies.columns] = -R[:, geometry.kept] @ (null[geometry.kept] / own)
        norms = np.sqrt((R * R).sum(axis=0))
        floor = max(solution.rss, 1e-26 * solution.explained, 1e-300)
        spans = [np.arange(span.start, span.stop) for span in layout.spans]
        R /= np.where(norms > 0, norms, 1.0)
        return Reduced(R, solution.effects, floor, spans, solution.census.rows, layout.bases, layout.absorbed)

    def change(self, rss: float, gained: float, parameters: int, price: float) -> float:
        """In m·log(RSS) + price · parameters."""
        return self.rows * math.log(max(rss - gained, self.floor) / rss) + price * parameters


def needs(design: FormulaDesign) -> list[set[int]]:
    """For each term, those that must be in a model for it to be: a:b needs a and b."""
    terms = [set(term) for term in design.variables]
    return [
        {k for k, inner in enumerate(terms) if inner < term} if len(term) > 1 else set() for term in terms
    ]


def forward(reduced: Reduced, needed: Sequence[set[int]], kept: Collection[int], price: float) -> list[int]:
    """The terms that are added, in order. Columns and y are kept as what the model so far leaves of them."""
    left, y, rank = reduced.columns.copy(), reduced.y.copy(), reduced.bases
    added: list[int] = []
    basis = _basis(left[:, _columns(reduced, kept)])
    while True:
        left -= basis @ (basis.T @ left)
        y -= basis @ (basis.T @ y)
        rank, rss, inside = rank + basis.shape[1], reduced.floor + y @ y, {*kept, *added}
        options = {}
        for term, span in enumerate(reduced.spans):
            if term not in inside and needed[term] <= inside:
                own = _basis(left[:, span])
                # Near a perfect fit the criterion always falls, so half the rows are kept to spare.
                if own.shape[1] and 2 * (rank + own.shape[1]) <= max(reduced.rows, 4):
                    options[term] = reduced.change(rss, ((y @ own) ** 2).sum(), own.shape[1], price), own
        best = min(options, key=lambda term: round(options[term][0], 7), default=None)
        if best is None or options[best][0] >= 0:
            return added
        added.append(best)
        basis = options[best][1]


def backward(reduced: Reduced, needed: Sequence[set[int]], kept: Collection[int], price: float) -> list[int]:
    """The terms that are dropped, in order. One that others duplicate goes first, the latest first.

    Dropping a term loses the directions that only it spans, which its rows of the pseudo-inverse give.
    """
    inside, stale = list(range(len(reduced.spans))), True
    dropped: list[int] = []
    inverse = np.zeros(reduced.columns.T.shape)
    while True:
        if stale:
            at = _columns(reduced, inside)
            u, sizes, vt = np.linalg.svd(reduced.columns[:, at])
            rank = int((sizes > _DEPENDENT).sum())
            inverse[at] = (vt[:rank].T / sizes[:rank]) @ u[:, :rank].T
            null = np.zeros((len(inverse), len(at) - rank))
            null[at], rss = vt[rank:].T, reduced.floor + ((reduced.y @ u[:, rank:]) ** 2).sum()
        held, options = set(kept).union(*(needed[term] for term in inside)), {}
        for term in reversed(inside):
            if term not in held:
                span = reduced.spans[term]
                own, tied = inverse[span], bool(abs(null[span]).max(initial=0.0) > _INVOLVED)
                if tied:
                    turn, sizes, _ = np.linalg.svd(null[span], full_matrices=len(span) > null.shape[1])
                    own = turn[:, (sizes > _INVOLVED).sum() :].T @ own
                lost = own.T / np.linalg.norm(own) if len(own) == 1 else np.linalg.qr(own.T)[0]
                loss = ((reduced.y @ lost) ** 2).sum()
                change = reduced.change(rss, -loss, -len(own), price) if len(own) else -math.inf
                options[term] = change, lost, loss, tied
        best = min(options, key=lambda term: options[term][0], default=None)
        if best is None or options[best][0] >= 0:
            return dropped
        _, lost, loss, stale = options[best]
        inside.remove(best)
        dropped.append(best)
        inverse -= (inverse @ lost) @ lost.T
        rss += loss


def _columns(reduced: Reduced, terms: Collection[int]) -> Ints:
    return np.concatenate([np.zeros(0, np.intp), *(reduced.spans[term] for term in terms)])


def _basis(columns: Floats) -> Floats:
    if columns.shape[1] == 1:
        size = float(np.linalg.norm(columns))
        return columns / size if size > _DEPENDENT else columns[:, :0]
    vectors, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, sizes > _DEPENDENT]
