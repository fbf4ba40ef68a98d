"""What every solver returns: one solution for each target."""

import math
from dataclasses import dataclass, field

import numpy as np

from leastwise.arrays import Floats, Ints, Mask
from leastwise.design.layout import Layout
from leastwise.kernels.twofold import Real, rounded
from leastwise.moments.census import Census
from leastwise.options.penalty import Penalty
from leastwise.solvers.history import History
from leastwise.solvers.path import Path


@dataclass(frozen=True)
class Dependencies:
    """The explicit columns that are combinations of earlier ones."""

    columns: Ints
    working: Floats  # explicit × dependent: combinations of working columns that are constant in each base
    slack: Floats  # how far each may stray, by rounding alone
    raw: Floats  # the same for the raw columns, with negligible parts set to zero
    constants: Floats  # what those come to, in the first base
    dropped: bool  # or else the coefficients have the smallest norm

    @property
    def unidentified(self) -> Mask:
        """The explicit columns that get no standard error."""
        marks: Mask = np.asarray(self.raw.any(axis=1) & (not self.dropped))
        marks[self.columns] = True
        return marks


@dataclass(frozen=True)
class Geometry:
    """What inference needs to know about X. With C the centred Gram matrix, C⁻¹ = root·rootᵀ.

    So (z − means[base])·root is a row in *whitened* coordinates, where C is the identity.
    """

    totals: Floats  # the weight of each base
    means: Real  # bases × explicit
    root: Real  # explicit × rank
    raw_root: Floats | None  # the root for the raw columns, if it differs
    zero: Floats  # where every raw column is zero, whitened, for the first base
    kept: Ints  # the explicit column behind each whitened one
    dependencies: Dependencies | None

    @property
    def raw(self) -> Floats:
        """The root for the raw columns."""
        return rounded(self.root) if self.raw_root is None else self.raw_root


@dataclass(frozen=True)
class Solution:
    """The fitted value of a block is Z·theta + base[level], in working units and less the target's shift."""

    layout: Layout
    census: Census
    target: int
    coef: Floats  # in the data's units and R's order
    theta: Real
    base: Real
    rss: float  # in working units
    explained: float  # the total sum of squares, less rss
    weight: float
    solver: str
    reason: str = ""  # why this solver, in a few words
    converged: bool = True
    digits: float | None = None
    geometry: Geometry | None = None  # None where there are no standard errors
    effects: Floats | None = None  # theta, whitened
    parameters: int | None = None  # how many were in effect estimated, if not all that are kept
    history: History | None = None
    penalty: Penalty | None = None  # with the strength that was used
    path: Path | None = None
    remarks: tuple[str, ...] = ()  # sentences for the summary, such as how far from converged it is
    singular: Floats | None = field(default=None, metadata={"saved": False})  # of a wide X, largest first

    @property
    def rank(self) -> int:
        if self.geometry is not None:
            return self.layout.bases + len(self.geometry.kept)
        return min(len(self.coef) if self.parameters is None else self.parameters, self.census.rows)

    @property
    def df_resid(self) -> int:
        return self.census.rows - self.rank

    @property
    def sigma(self) -> float:
        """In working units."""
        return math.sqrt(max(self.rss, 0.0) / self.df_resid) if self.df_resid > 0 else math.nan
