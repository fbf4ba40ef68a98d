"""Ridge at several alphas for all the targets together, from one decomposition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from leastwise.arrays import Floats
from leastwise.errors import LeastwiseError
from leastwise.kernels.gram import chunks, shifted
from leastwise.options.penalty import Penalty
from leastwise.sklearn.base import raw_penalty
from leastwise.sklearn.data import Data
from leastwise.solvers.costs import Costs
from leastwise.solvers.folded import Folded, read_folded
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import Controls, GramTraining, Training

RIDGE = raw_penalty("cv")
_CONTROLS = Controls(Penalty.tolerance, Penalty.max_iterations, compiled=True)
_CHUNK_CELLS = 2**16


@dataclass(frozen=True)
class RidgePath:
    """Alphas come in falling order. Each is set against a sum over rows, and not a mean."""

    tracer: Tracer

    @staticmethod
    def of(data: Data) -> RidgePath:
        return RidgePath.on(read_folded(data.problem, RIDGE))

    @staticmethod
    def on(folded: Folded, training: Training | None = None) -> RidgePath:
        return RidgePath(Tracer(training or folded.whole, Costs.of(folded.layout, RIDGE), _CONTROLS))

    def strengths(self, alphas: Floats) -> Floats:
        return alphas / self.tracer.training.scale.weight

    def coefficients(self, alphas: Floats) -> Floats:
        """Targets × alphas × coefficients."""
        return self._in_units(self.tracer.trace_all(self.strengths(alphas)))

    def at(self, alphas: Sequence[float]) -> list[Floats] | None:
        """Each target's coefficients at its own alpha; None where float64 would lose too many digits."""
        found = {}
        for alpha in set(alphas):
            if (theta := self.tracer.solve(alpha / self.tracer.training.scale.weight)) is None:
                return None
            found[alpha] = self._in_units(theta[:, None])[:, 0]
        return [found[alpha][target] for target, alpha in enumerate(alphas)]

    def _in_units(self, standardised: Floats) -> Floats:
        """Targets × alphas × slopes, as the data's coefficients with any intercept first."""
        layout, scale, (count, alphas, n) = (
            self.tracer.costs.layout,
            self.tracer.training.scale,
            standardised.shape,
        )
        theta, targets = (standardised * scale.units).reshape(-1, n).T, np.arange(count).repeat(alphas)
        base = scale.means[n + targets] - scale.means[:n] @ theta
        return layout.coefficients(base[None][: layout.bases], theta, targets).T.reshape(count, alphas, -1)

    def left_out(self, data: Data, alphas: Floats) -> Iterator[tuple[slice, Floats]]:
        """Runs of rows, and their residuals when left out: rows × targets × alphas.

        A row with no weight was never in the fit, so it has its plain residual.
        """
        tracer, strengths, coef = self.tracer, self.strengths(alphas), self.coefficients(alphas)
        layout, scale, n = tracer.costs.layout, tracer.training.scale, tracer.costs.layout.size
        shares = (np.ones(len(data.y)) if data.weights is None else data.weights) / data.weight
        scales = 1.0 if layout.scales is None else layout.scales
        units = np.array([layout.unit(j) for j in range(len(coef))])
        means, slopes = layout.shift + scale.means, coef[:, :, layout.bases :].reshape(-1, n).T
        X, y = data.X if isinstance(data.X, np.ndarray) else data.X.tocsr(), data.targets - means[n:] * units

        def plain(rows: slice) -> tuple[Floats, Floats]:
            lines = shifted([X], means[:n] / scales, rows)[1:].T
            return lines, y[rows, :, None] - (lines @ slopes).reshape(len(lines), *coef.shape[:2])

        runs = chunks(len(y), max(_CHUNK_CELLS // max(slopes.shape), 64))
        if tracer.dual:
            residuals, used = np.concatenate([plain(rows)[1] for rows in runs]), shares > 0
            for j, unit in enumerate(units):
                residuals[used, j] = tracer.dual.left_out(j, strengths).T * unit / shares[used, None] ** 0.5
            yield slice(None), residuals
            return
        if not isinstance(tracer.training, GramTraining):
            raise LeastwiseError("There are too many rows and columns to leave out each row. Give cv.")
        turns = [(s.basis * (scales * scale.units)[:, None], s.gains.T) for s in tracer.spectra(strengths)]
        for rows in runs:
            lines, residuals = plain(rows)
            spread = np.hstack([(lines @ basis) ** 2 @ gains for basis, gains in turns])
            yield rows, residuals / (1 - shares[rows, None] * (layout.bases + spread))[:, None]
