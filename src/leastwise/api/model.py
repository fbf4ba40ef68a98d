"""The `Model` that users hold: a result, with methods that take data or make tables."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from leastwise.api.elsewhere import device_fit, lazy_fit
from leastwise.api.new_data import new_source
from leastwise.api.other_names import advice_for
from leastwise.api.predicting import diagnosed, interval_weights, label_series, observed, predicted
from leastwise.arrays import Floats
from leastwise.errors import warn
from leastwise.kernels.device import has_float64, namespace, on_device
from leastwise.model import saved, terms
from leastwise.model.concerns import are_training_rows
from leastwise.model.diagnose import ResidualSums, residual_tests
from leastwise.model.hypothesis import wald_test
from leastwise.model.predict import Predictor
from leastwise.model.result import Result
from leastwise.present.notes import notes
from leastwise.present.summary import summary
from leastwise.sources.matrix import MatrixSource
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.source import merge_in_tree

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure

    from leastwise.model.score import Score

FORMAT = "leastwise model"


@dataclass(frozen=True, eq=False, repr=False)
class Model(Result):
    """A fitted model. `print(model)` shows its summary.

    Methods that take `data` take what `fit` took. A model fitted on X and y takes `X`, and `y` where needed.
    """

    def __repr__(self) -> str:
        return summary(self)

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> Any:
            if advice := advice_for(name):
                raise AttributeError(f"A Model has no attribute {name!r}{advice}")
            return object.__getattribute__(self, name)

    def _repr_html_(self) -> str:
        from leastwise.present.notebook import notebook_html

        return notebook_html(self)

    def summary(self) -> str:
        return summary(self)

    @property
    def notes(self) -> list[str]:
        """The sentences that end the summary."""
        return notes(self)

    @property
    def path(self) -> pl.DataFrame | None:
        """A row for each strength of the penalty that was tried."""
        return None if self.solution.path is None else frame(self.solution.path.columns())

    def table(self, level: float = 0.95) -> pl.DataFrame:
        """term, estimate, stderr, t, p, lower, upper."""
        return frame({"term": self.names, **self.columns(level)})

    def anova(self, type: int = 1) -> pl.DataFrame:
        """term, df, sum_sq, mean_sq, f, p: terms in order (type 1), or each after the others (type 2)."""
        return frame(terms.anova(self, type))

    def vif(self) -> pl.DataFrame:
        """term, vif, df, stderr_inflation: the generalised variance inflation factor of each term."""
        return frame(terms.vif(self))

    def standardized(self) -> pl.DataFrame:
        """term, estimate, stderr: in standard deviations of the target for one of the column."""
        return frame(terms.standardized(self))

    def test(self, hypothesis: str) -> pl.DataFrame:
        """The Wald F test of equations such as "a = b, c = 0", or of a term, on the covariance in use."""
        return frame(wald_test(self, hypothesis))

    def predict(self, data: Any, *, unseen: str = "error", scale: str = "formula") -> Floats:
        """One value for each row, in order; NaN for a row with a missing value.

        Dask data gives a lazy Dask array, and an array on a device gives one on that device.

        Args:
            data: New rows. Columns are matched by name.
            unseen: For a level that training did not have: "error", "missing" (NaN) or "average".
            scale: "formula", or "response" for the mean with a logarithm or square root undone.
        """
        predictor, source = Predictor(self, unseen, scale), new_source(self, data)[0]
        if library_of(data) == "dask":
            return lazy_fit(predictor, source)  # type: ignore[no-any-return]
        if on_device(data) and isinstance(source, MatrixSource) and has_float64(data):
            return device_fit(self, namespace(data).reshape(data, source.X.shape))  # type: ignore[no-any-return]
        return predicted(predictor, source)["fit"]

    def predict_interval(
        self,
        data: Any,
        kind: str = "prediction",
        level: float = 0.95,
        *,
        weights: Any = None,
        unseen: str = "error",
        scale: str = "formula",
    ) -> pl.DataFrame:
        """fit, lower, upper: for a new observation ("prediction") or for the mean ("confidence")."""
        source, column = new_source(self, data, weights=weights)
        predictor = Predictor(self, unseen, scale, kind, level, interval_weights(self, kind, column))
        return frame(predicted(predictor, source))

    def flags(self, data: Any) -> pl.Series:
        """For each row, a reason to doubt its prediction, or null."""
        import polars as pl

        predictor = Predictor(self, "average")
        parts = new_source(self, data)[0].map(
            predictor.request(), lambda batch: predictor.flags(predictor.rows(batch))
        )
        return pl.concat(label_series("flag", labels) for labels in parts)  # type: ignore[no-any-return]

    def diagnose(self, data: Any, y: Any = None, *, weights: Any = None) -> pl.DataFrame:
        """fitted, residual, studentized, leverage, cooks_distance: for each training row; NaN if unused."""
        return frame(diagnosed(self, data, y, weights))

    def residual_tests(self, data: Any, y: Any = None, *, weights: Any = None) -> pl.DataFrame:
        """test, statistic, df, p: Breusch-Pagan, Durbin-Watson, Jarque-Bera, RESET; on the training rows."""
        parts = observed(self, data, y, weights, partial(ResidualSums.of, self))
        sums = merge_in_tree(parts, ResidualSums.merge)
        if not are_training_rows(self, sums.powers[0], sums.powers[2] * self.working_sigma**2):
            warn(
                "These are not the rows that the model was fitted on, so the tests, leverages and Cook's "
                "distances do not hold for them. To measure the model on new rows, use score."
            )
        return frame(residual_tests(self, sums))

    def score(
        self,
        data: Any,
        y: Any = None,
        *,
        weights: Any = None,
        level: float = 0.95,
        unseen: str = "error",
        scale: str = "formula",
    ) -> Score:
        """RMSE, MAE, R², bias and the coverage of prediction intervals, on new rows."""
        from leastwise.api.score import score

        return score(self, data, y, weights, level, unseen, scale)

    def plot(
        self, data: Any = None, y: Any = None, *, kind: str | None = None, weights: Any = None
    ) -> Figure:
        """The data with the fit, or the plot that `kind` names."""
        from leastwise.api.seeing import plot

        return plot(self, data, y, kind, weights)

    def report(
        self, path: str | os.PathLike[str], data: Any = None, y: Any = None, *, weights: Any = None
    ) -> None:
        """Write one self-contained HTML page on the fit."""
        from leastwise.api.seeing import report

        report(self, path, data, y, weights)

    def to_markdown(self) -> str:
        from leastwise.present.export import to_markdown

        return to_markdown(self)

    def to_latex(self) -> str:
        from leastwise.present.export import to_latex

        return to_latex(self)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON that holds no rows. `load` reads it."""
        saved.save(path, FORMAT, self)


def frame(columns: dict[str, Any]) -> pl.DataFrame:
    import polars as pl

    return pl.DataFrame(columns)
