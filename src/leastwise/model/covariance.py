"""The covariance of the coefficients, classical or robust, from the whitened geometry of a solution."""

import math
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.kernels.twofold import norms
from leastwise.solvers.solution import Geometry, Solution


@dataclass(frozen=True)
class Meat:
    """The covariance of the whitened coefficients and of the fitted value at each base's mean."""

    inner: Floats  # rank × rank
    level: Floats  # the variance at each base
    link: Floats  # bases × rank
    first: Floats  # each base with the first
    clusters: tuple[int, ...] = ()  # how many there are, each way
    exact_rows: tuple[int, ...] = ()  # the first few rows of leverage 1, counted from 1

    def variance(self, whitened: Floats, base: Ints | None) -> Floats:
        """Of the fitted values of rows."""
        own = np.einsum("ij,ij->i", whitened @ self.inner, whitened)
        if base is None:
            return own  # type: ignore[no-any-return]
        return own + self.level[base] + 2 * np.einsum("ij,ij->i", self.link[base], whitened)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Functionals:
    """Each coefficient as base[own] − less·base[0] + whitened·effects. An `own` of -1 is no base."""

    whitened: Floats
    own: Ints
    less: Mask

    @staticmethod
    def of(solution: Solution, geometry: Geometry) -> Functionals:
        layout = solution.layout
        bases = geometry.zero[None][: layout.bases]
        if layout.bases > 1:
            others = (geometry.means[0] - geometry.means[1:]) @ geometry.root
            bases = np.concatenate([bases, others if layout.design.intercept else others + geometry.zero])
        own = layout.arrange(np.arange(layout.bases), np.full(layout.size, -1))
        return Functionals(layout.arrange(bases, geometry.raw), own, (own > 0) & layout.design.intercept)

    def take(self, rows: Ints) -> Functionals:
        return Functionals(self.whitened[rows], self.own[rows], self.less[rows])


def deviations(solution: Solution, geometry: Geometry, meat: Meat | None) -> Floats:
    """Standard errors, in the target's working units."""
    if meat is None and solution.layout.bases == 1:  # the usual case, in a third of the time
        scale = norms(np.concatenate([geometry.zero[None], geometry.raw]))
        scale[0] = math.hypot(scale[0], geometry.totals[0] ** -0.5)
        return solution.sigma * scale
    of, inverse = Functionals.of(solution, geometry), np.append(1 / geometry.totals, 0.0)
    scale = np.hypot(norms(of.whitened), np.sqrt(inverse[of.own] + of.less * inverse[0]))
    if meat is None:
        return solution.sigma * scale  # type: ignore[no-any-return]
    level, first, links = _padded(of, meat)
    with np.errstate(all="ignore"):  # a two-way clustered variance can be negative
        unit = of.whitened / scale[:, None]  # so that nothing is squared at its own, perhaps extreme, size
        bases = level[of.own] + of.less * (level[0] - 2 * first[of.own])
        relative = (bases / scale + 2 * np.einsum("ij,ij->i", links, unit)) / scale + meat.variance(
            unit, None
        )
        dust = 1e-13 * max(
            meat.inner.diagonal().max(initial=0.0), (meat.level * geometry.totals).max(initial=0.0)
        )
        return scale * np.sqrt(np.where(relative < -dust, np.nan, np.maximum(relative, 0.0)))  # type: ignore[no-any-return]


def covariance(of: Functionals, geometry: Geometry, meat: Meat | None, sigma: float) -> Floats:
    if meat is None:
        level = sigma**2 / geometry.totals
        rank, first = of.whitened.shape[1], level * (np.arange(len(level)) == 0)
        meat = Meat(sigma**2 * np.eye(rank), level, np.zeros((len(level), rank)), first)
    level, first, links = _padded(of, meat)
    one, other = of.own[:, None], of.own[None, :]
    unknown = (one > 0) & (other > 0) & bool(meat.clusters)  # only a levels × levels matrix would tell
    apart = np.where(unknown, np.nan, first[one] * (other == 0) + first[other] * (one == 0))
    half = links @ of.whitened.T - np.outer(first[of.own], of.less)
    bases = np.where(one == other, level[one], apart) + level[0] * np.outer(of.less, of.less)
    return bases + half + half.T + of.whitened @ meat.inner @ of.whitened.T  # type: ignore[no-any-return]


def _padded(of: Functionals, meat: Meat) -> tuple[Floats, Floats, Floats]:
    link = np.concatenate([meat.link, np.zeros((1, meat.link.shape[1]))])
    return np.append(meat.level, 0.0), np.append(meat.first, 0.0), link[of.own] - np.outer(of.less, link[0])


def wald(difference: Floats, cov: Floats) -> float:
    """dᵀ·cov⁻¹·d, or NaN where the covariance is singular."""
    spread = np.sqrt(np.maximum(cov.diagonal(), 0.0))
    if not (len(spread) and np.isfinite(cov).all() and spread.all()):
        return np.nan
    values, vectors = np.linalg.eigh(cov / spread / spread[:, None])
    return (
        float(((difference / spread @ vectors) ** 2 / values).sum())
        if values[0] > 1e-13 * values[-1]
        else np.nan
    )
