"""The immutable result of a fit, and its statistics by R's conventions. It holds no rows."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError
from leastwise.model.checks import Checks
from leastwise.model.covariance import Functionals, Meat, covariance, deviations, wald
from leastwise.model.distributions import f_tail, t_critical, t_tails
from leastwise.model.rows import Products
from leastwise.options.fit import Treatment
from leastwise.options.penalty import Penalty
from leastwise.solvers.history import History
from leastwise.solvers.solution import Geometry, Solution
from leastwise.sources.conventions import Conventions
from leastwise.sources.source import Source

_LARGEST_COVARIANCE = 12_000


@dataclass(frozen=True)
class Provenance(Conventions):
    """How the table was read."""

    assumptions: tuple[str, ...] = ()
    left_out: tuple[str, ...] = field(default=(), metadata={"saved": False})  # what `.` passed over

    @staticmethod
    def of(source: Source, names: Iterable[str], left_out: tuple[str, ...] = ()) -> Provenance:
        """`names` are the columns that have been read."""
        return Provenance(tuple(source.assumptions()), left_out, **vars(source.conventions(names)))

    @property
    def remarks(self) -> list[str]:
        return [*self.assumptions, *self.left_out]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    solution: Solution
    treatment: Treatment
    meat: Meat | None = None  # None is classical errors
    checks: Checks | None = None
    provenance: Provenance = field(default_factory=Provenance)

    @property
    def names(self) -> list[str]:
        """Of the coefficients, in R's column order."""
        return list(self.solution.layout.names)

    @property
    def target(self) -> str:
        """The left side of the formula."""
        return self.solution.layout.design.targets[self.solution.target]

    @property
    def formula(self) -> str | None:
        design = self.solution.layout.design
        return design.formula if isinstance(design, FormulaDesign) and not design.positional else None

    @cached_property
    def coef(self) -> Floats:
        """In the data's own units; NaN where aliased."""
        coef = self.solution.coef.copy()
        if self.aliased:
            coef[self._aliased_at] = np.nan
        return coef

    @cached_property
    def stderr(self) -> Floats:
        """NaN where aliased, and for fits that have none."""
        geometry = self.solution.geometry
        if geometry is None or self.df_resid <= 0:
            return np.full(len(self.solution.coef), np.nan)
        stderr = deviations(self.solution, geometry, self.meat) * self.unit
        if geometry.dependencies is not None:
            stderr[self.unidentified] = np.nan
        return stderr

    @cached_property
    def cov(self) -> Floats:
        """The covariance matrix of the coefficients."""
        count = len(self.solution.coef)
        if count > _LARGEST_COVARIANCE:
            raise LeastwiseError(
                f"The covariance of {count:,} coefficients would take {8e-9 * count**2:,.0f} GB; the limit "
                f"is {_LARGEST_COVARIANCE:,} coefficients. Use stderr, or test()."
            )
        return self.covariance_of(np.arange(count))

    def covariance_of(self, positions: Ints) -> Floats:
        geometry = self.solution.geometry
        if geometry is None or self.df_resid <= 0:
            return np.full((len(positions), len(positions)), np.nan)
        with np.errstate(all="ignore"):
            cov = covariance(self._functionals.take(positions), geometry, self.meat, self.working_sigma)
            cov = cov * self.unit * self.unit
        cov[self.unidentified[positions]] = cov[:, self.unidentified[positions]] = np.nan
        return cov

    @property
    def aliased(self) -> list[str]:
        """The columns that were dropped as combinations of earlier ones."""
        return [self.solution.layout.names[at] for at in self._aliased_at]

    @property
    def n_rows(self) -> int:
        return self.solution.census.rows

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return self.solution.census.dropped

    @property
    def missing(self) -> dict[str, int]:
        """Those rows by column, most first."""
        return dict(sorted(self.solution.census.missing.items(), key=lambda item: -item[1]))

    @property
    def rank(self) -> int:
        """The number of parameters that were estimated."""
        return self.solution.rank

    @property
    def df_resid(self) -> int:
        return self.solution.df_resid

    @property
    def df_tests(self) -> int:
        """The degrees of freedom for t and F: one less than the clusters, if there are any."""
        return min(self.meat.clusters) - 1 if self.meat and self.meat.clusters else self.df_resid

    @property
    def n_clusters(self) -> int | None:
        return min(self.meat.clusters) if self.meat and self.meat.clusters else None

    @property
    def sigma(self) -> float:
        return self.working_sigma * self.unit

    @property
    def rss(self) -> float:
        return self.solution.rss * self.unit * self.unit

    @property
    def cost(self) -> float:
        """J = RSS / 2m, where m is the total weight."""
        return self.rss / (2 * self.solution.weight)

    @property
    def r2(self) -> float:
        """About the mean if there is an intercept, and about zero if not."""
        return (
            _ratio(self.solution.explained, self.solution.explained + self.solution.rss)
            if self._slopes
            else 0.0
        )

    @property
    def adj_r2(self) -> float:
        unexplained = (
            _ratio(self.solution.rss, self.solution.explained + self.solution.rss) if self._slopes else 1.0
        )
        return (
            1 - unexplained * (self.df_resid + self._slopes) / self.df_resid
            if self.df_resid > 0
            else math.nan
        )

    @property
    def f(self) -> float:
        """The classical test that every slope is zero."""
        if self.solution.geometry is None or self.df_resid <= 0 or not self._slopes:
            return math.nan
        return _ratio(self.solution.explained / self._slopes, self.solution.rss / self.df_resid)

    @cached_property
    def wald_f(self) -> float:
        """The same test on the covariance in use; NaN where that is singular."""
        if self.meat is None:
            return self.f
        singular = (
            self.solution.layout.absorbed is not None or self._slopes > (self.n_clusters or math.inf) - 1
        )
        if singular or self.solution.effects is None:
            return math.nan
        return _ratio(wald(self.solution.effects, self.meat.inner), self._slopes)

    @property
    def f_p(self) -> float:
        """The p-value of `wald_f`."""
        return float(f_tail(self.wald_f, self._slopes, self.df_tests))

    @property
    def log_likelihood(self) -> float:
        if self.solution.rss <= 0:
            return math.inf
        log_variance = math.log(self.solution.rss) - math.log(self.n_rows) + 2 * math.log(self.unit)
        return (
            self.solution.census.log_weights - self.n_rows * (math.log(2 * math.pi) + 1 + log_variance)
        ) / 2

    @property
    def aic(self) -> float:
        """Counting sigma as a parameter, as R does."""
        return 2 * (self.rank + 1) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return math.log(self.n_rows) * (self.rank + 1) - 2 * self.log_likelihood

    @property
    def solver(self) -> str:
        return self.solution.solver

    @property
    def converged(self) -> bool:
        return self.solution.converged

    @property
    def history(self) -> History | None:
        """The steps of an iterative solver."""
        return self.solution.history

    @property
    def penalty(self) -> Penalty | None:
        """With the strength that was used."""
        return self.solution.penalty

    @property
    def digits(self) -> float | None:
        """A cautious estimate of the correct digits in the coefficients."""
        return self.solution.digits

    def columns(self, level: float = 0.95) -> dict[str, Floats]:
        """The numbers of `table()`."""
        with np.errstate(all="ignore"):
            t, margin = self.coef / self.stderr, t_critical(level, self.df_tests) * self.stderr
        estimates = {"estimate": self.coef, "stderr": self.stderr, "t": t, "p": t_tails(t, self.df_tests)}
        return estimates | {"lower": self.coef - margin, "upper": self.coef + margin}

    @property
    def unit(self) -> float:
        return self.solution.layout.unit(self.solution.target)

    @property
    def working_sigma(self) -> float:
        return self.solution.sigma

    @cached_property
    def products(self) -> Products:
        return Products(self.solution)

    def geometry(self, purpose: str) -> Geometry:
        """For what only a plain least-squares fit can give."""
        if self.solution.geometry is None:
            raise LeastwiseError(
                f"This fit has no standard errors, so it cannot give {purpose}. They come with the normal "
                "equation, with no penalty and more rows than columns."
            )
        return self.solution.geometry

    @cached_property
    def unidentified(self) -> Mask:
        """The coefficients that the data does not settle."""
        marks, geometry = np.zeros(len(self.solution.coef), bool), self.solution.geometry
        if geometry and (dependencies := geometry.dependencies):
            marks[self.solution.layout.positions[dependencies.unidentified]] = True
            marks[0] |= (
                self.solution.layout.design.intercept
                and not dependencies.dropped
                and dependencies.constants.any()
            )
        return marks

    @cached_property
    def _functionals(self) -> Functionals:
        return Functionals.of(self.solution, self.geometry("standard errors"))

    @property
    def _aliased_at(self) -> Ints:
        geometry = self.solution.geometry
        if geometry is None or geometry.dependencies is None or not geometry.dependencies.dropped:
            return np.zeros(0, np.intp)
        return self.solution.layout.positions[geometry.dependencies.columns]

    @property
    def _slopes(self) -> int:
        return self.rank - self.solution.layout.design.intercept


def _ratio(top: float, bottom: float) -> float:
    return top / bottom if bottom else math.inf if top > 0 else math.nan
