"""The solutions on some training rows, by whichever method suits the penalty and the form of the data."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from leastwise.arrays import Floats
from leastwise.options.penalty import Search
from leastwise.solvers.costs import Costs
from leastwise.solvers.folded import DUAL_ROWS, gradients_are_faster, is_linear
from leastwise.solvers.lasso import strongest, trace_lasso
from leastwise.solvers.ridge import FEW_STRENGTHS, HARD, Spectrum, solve_ridge, spectra, trace_ridge
from leastwise.solvers.ridge_iterative import trace_by_gradients
from leastwise.solvers.ridge_wide import Dual
from leastwise.solvers.training import Controls, GramTraining, RowTraining, Trace, Training


@dataclass(frozen=True)
class Tracer:
    """Ridge's decompositions are shared among the targets."""

    training: Training
    costs: Costs
    controls: Controls
    _spectra: dict[bytes, list[Spectrum]] = field(default_factory=dict)

    @property
    def linear(self) -> bool:
        return is_linear(self.costs.penalty)

    @property
    def method(self) -> tuple[str, str]:
        """The solver's name, and a few words on it."""
        if not self.linear:
            return "cd", "coordinate descent"
        if isinstance(self.training, GramTraining):
            return "normal", "the normal equation, with a penalty"
        if not self._iterates:
            return "normal", "more columns than rows, so the dual of the normal equation"
        return "cg", "too many rows and columns for the normal equation, so conjugate gradients"

    def trace(self, target: int, strengths: Floats) -> Trace:
        training = self.training
        if not self.linear:
            return trace_lasso(
                training, target, self.costs.on(training.scale, target), strengths, self.controls
            )
        if isinstance(training, GramTraining):
            return trace_ridge(training, target, self.spectra(strengths))
        if not self._iterates and self.dual:
            return self.dual.trace(target, strengths)
        return trace_by_gradients(training, target, self.l2, strengths, self.controls)

    def trace_all(self, strengths: Floats) -> Floats:
        """Ridge's theta: targets × strengths × columns."""
        training = self.training
        if isinstance(training, RowTraining):
            return np.array([self.trace(j, strengths).theta for j in range(len(training.targets))])
        return np.concatenate([each.solve(training.cross) for each in self.spectra(strengths)], axis=1)

    def solve(self, strength: float) -> Floats | None:
        """Ridge's theta for each target, with no degrees of freedom; None where float64 would not do."""
        one = np.array([strength])
        if isinstance(self.training, RowTraining):
            return (
                self.dual.solve(strength) if not self._iterates and self.dual else self.trace_all(one)[:, 0]
            )
        theta = None if one.tobytes() in self._spectra else solve_ridge(self.training, self.l2, strength)
        if theta is None and self.spectra(one)[0].condition <= HARD:
            return self.trace_all(one)[:, 0]
        return theta

    def strengths(self, target: int) -> Floats:
        """Those to try, from where the penalty leaves next to nothing down to where it hardly matters."""
        penalty, scale = self.costs.penalty, self.training.scale
        search = penalty.search or Search(())
        given = [] if isinstance(penalty.strength, str) else [float(penalty.strength)]
        if search.strengths is not None:
            return np.array(sorted({*search.strengths, *given}, reverse=True))
        costs, n = self.costs.on(scale, target), int(scale.usable.sum())
        if penalty.l1_ratio:
            top = strongest(self.training, target, costs, self.controls) or 1.0
            top *= min(penalty.l1_ratio * 1e3, 1.0)
            bottom = top * (1e-4 if scale.rows > n else 1e-2)
        else:
            l2 = self.l2[scale.usable & (self.l2 > 0)]
            top = 1e3 * max(n / scale.rows, 1) / l2.min() if len(l2) else 1.0
            bottom = 1e-6 / l2.max() if len(l2) else 1e-6
        bottom = top * search.span if search.span else given[0] if given and given[0] > 0 else bottom
        tried = np.geomspace(max(top, bottom), bottom, search.count)
        return np.array(sorted({*(tried[:-1] if given else tried), *given}, reverse=True))

    def spectra(self, strengths: Floats) -> list[Spectrum]:
        assert isinstance(self.training, GramTraining)
        # Each decomposition means another product with the rows for leave-one-out, so those must be few.
        if 1 < len(strengths) <= FEW_STRENGTHS and self.training.scale.rows < 2 * len(self.l2):
            return [self.spectra(one)[0] for one in strengths[:, None]]
        if (key := strengths.tobytes()) not in self._spectra:
            self._spectra[key] = spectra(self.training, self.l2, strengths)
        return self._spectra[key]

    @cached_property
    def l2(self) -> Floats:
        return self.costs.on(self.training.scale, 0)[1]  # type: ignore[no-any-return]

    @property
    def _iterates(self) -> bool:
        assert isinstance(self.training, RowTraining)
        X, rows = self.training.X, len(self.training.root)
        entries = X.nnz if self.training.sparse else X.size
        return rows > DUAL_ROWS or gradients_are_faster(self.costs.penalty, entries, rows)

    @cached_property
    def dual(self) -> Dual | None:
        if not isinstance(self.training, RowTraining) or len(self.training.root) > DUAL_ROWS:
            return None
        return Dual(self.training, self.l2, self.costs.layout.design.intercept, self.controls.compiled)

    def working(self, target: int, trace: Trace) -> tuple[Floats, Floats]:
        """Theta for the working columns, and the base that goes with it."""
        scale = self.training.scale
        theta = trace.theta * scale.units[trace.columns]
        return theta, scale.means[len(scale.units) + target] - theta @ scale.means[trace.columns]
