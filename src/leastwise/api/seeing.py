"""Plots and the report: one pass over the rows, then the drawing. Matplotlib is first imported from here."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from leastwise.api.predicting import observed
from leastwise.atomic import atomic_write
from leastwise.errors import LeastwiseError, check_choice, quoted
from leastwise.model.diagnose import ResidualSums, residual_tests
from leastwise.model.patterns import fits_exactly, has_influence
from leastwise.model.result import Result
from leastwise.model.rows import Rows
from leastwise.model.sample import Sample, gathered, leverage_is_cheap
from leastwise.present import plots

_PICTURES = (".png", ".svg", ".pdf")
_MOST_TESTED_COLUMNS = 1000  # the tests take an eigendecomposition of that size


def plot(model: Result, data: Any, y: Any, kind: str | None, weights: Any) -> Figure:
    for given in (data, y):
        if isinstance(given, str) and given in plots.KINDS and kind is None and not os.path.exists(given):
            raise LeastwiseError(f"Only the data goes by position. Name the plot with kind={quoted(given)}.")
    kind = kind if kind is not None else "effects" if data is not None else _own_kind(model) or "coefficients"
    check_choice("kind", kind, plots.KINDS)
    if kind not in plots.KINDS_WITH_ROWS:
        return plots.shown_in_notebooks(plots.figure_of(model, kind))
    if data is None:
        raise LeastwiseError(
            f"A model holds no rows, so pass the data for this plot: plot(data, kind={quoted(kind)})."
        )
    sample = sample_of(model, data, y, weights)
    return plots.shown_in_notebooks(plots.figure_with_rows(model, sample, kind))


def report(model: Result, path: str | os.PathLike[str], data: Any, y: Any, weights: Any) -> None:
    from leastwise.present.report import report_html

    if not isinstance(path, str | os.PathLike):
        raise LeastwiseError('The file comes first, and the data second, as in report("fit.html", data).')
    check_names(report=path)
    with atomic_write(path) as file:
        sample, tests = (None, None) if data is None else _look(model, data, y, weights, tested=True)
        file.write(report_html(model, sample, tests).encode())


def save_plot(model: Result, path: str | os.PathLike[str], data: Any, y: Any = None) -> None:
    """The descent, or the path of a penalty; for other fits, the data with the fit."""
    save_figure(plot(model, data, y, _own_kind(model), None), path)


def save_figure(figure: Figure, path: str | os.PathLike[str]) -> None:
    check_names(plot=path)
    with atomic_write(path) as file:
        figure.savefig(file, format=Path(path).suffix[1:].lower(), dpi=150)


def check_names(
    report: str | os.PathLike[str] | None = None, plot: str | os.PathLike[str] | None = None
) -> None:
    """The shell calls this before the fit, so that a slip in a name does not waste one."""
    if report is not None and Path(report).suffix.lower() not in (".html", ".htm", ""):
        raise LeastwiseError(
            f"A report is HTML, so it cannot go in {quoted(report, 300)}. End the name in .html."
        )
    if plot is not None and Path(plot).suffix.lower() not in _PICTURES:
        raise LeastwiseError(
            f"Cannot write a plot to {quoted(plot, 300)}. End the name in .png, .svg or .pdf."
        )


def _own_kind(model: Result) -> str | None:
    if model.solution.path is not None and len(model.solution.path.strengths) > 1:
        return "path"
    return "descent" if model.history is not None and model.solver in ("gd", "sgd") else None


def sample_of(model: Result, data: Any, y: Any = None, weights: Any = None) -> Sample:
    return _look(model, data, y, weights, tested=False)[0]


def _look(
    model: Result, data: Any, y: Any, weights: Any, tested: bool
) -> tuple[Sample, dict[str, Any] | None]:
    """The sample, and the tests on all the residuals where they are wanted, possible and cheap."""
    tested &= model.solution.geometry is not None and leverage_is_cheap(model)
    tested &= model.solution.layout.size <= _MOST_TESTED_COLUMNS
    total: ResidualSums | None = None

    def samples() -> Iterator[Sample]:
        nonlocal total
        for sample, sums in observed(model, data, y, weights, partial(_of_batch, model, tested), "missing"):
            total = total.merge(sums) if total and sums else sums
            yield sample

    sample = gathered(model, samples())
    if not sample.rows:
        raise LeastwiseError(
            "No row can be drawn: each has a missing value, or a level that the model has not seen."
        )
    if total is None or not has_influence(model, sample) or fits_exactly(model, sample):
        return sample, None
    return sample, residual_tests(model, total)


def _of_batch(model: Result, tested: bool, rows: Rows) -> tuple[Sample, ResidualSums | None]:
    with np.errstate(all="ignore"):
        return Sample.of(model, rows), ResidualSums.of(model, rows) if tested else None
