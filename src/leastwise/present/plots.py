"""Every plot, by the name that `kind` gives it."""

import io
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import islice

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from leastwise.model.curves import Curve, curve_of, is_the_data
from leastwise.model.inputs import Input, inputs_of, ranking
from leastwise.model.patterns import has_influence
from leastwise.model.probe import Probe
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.present import residual_plots
from leastwise.present.canvas import PANEL, PLAIN, SINGLE, new_axes, new_figure, sampling
from leastwise.present.effect_plots import coefficient_figure, draw_curve

MOST_CURVES = 9
PANELS: dict[str, Callable[[Axes, Result, Sample], None]] = {
    "residuals": residual_plots.draw_residuals,
    "qq": residual_plots.draw_qq,
    "scale_location": residual_plots.draw_scale_location,
    "leverage": residual_plots.draw_leverage,
    "predicted": residual_plots.draw_predicted,
}
_OF_SOLVERS = dict.fromkeys(("descent", "cost", "contour"), "descent_plots") | {"path": "penalty_plots"}
KINDS_WITH_ROWS = ("effects", "diagnostics", *PANELS)
KINDS = (*KINDS_WITH_ROWS, "coefficients", *_OF_SOLVERS)


def figure_of(result: Result, kind: str) -> Figure:
    """A plot that needs no rows."""
    if kind == "coefficients":
        return coefficient_figure(result)
    module = import_module(f"leastwise.present.{_OF_SOLVERS[kind]}")
    return getattr(module, f"{kind}_figure")(result)  # type: ignore[no-any-return]


def figure_with_rows(result: Result, sample: Sample, kind: str) -> Figure:
    remarks = [sampling(sample)]
    if kind == "effects":
        probe = Probe(result, sample)
        inputs = ranking(result, probe)
        shown = curves(probe, inputs.strongest)
        panels: list[Callable[..., None]] = [partial(draw_curve, curve=curve) for curve in shown]
        if shown and not is_the_data(probe):
            some = (
                f"The {len(shown)} strongest of {inputs.count:,} inputs"
                if len(shown) < inputs.count
                else "Each input"
            )
            remarks.insert(0, f"{some}, with the others held still. Points are partial residuals")
        return _grid(result, sample, panels or [PANELS["residuals"]], remarks)
    kinds = [kind]
    if kind == "diagnostics":
        last = "leverage" if has_influence(result, sample) else "predicted"
        kinds = ["residuals", "qq", "scale_location", last]
    return _grid(result, sample, [PANELS[each] for each in kinds], remarks)


def curves(probe: Probe, inputs: list[Input]) -> list[Curve]:
    """Of the first few inputs. A model's only input is drawn even if it has no effect."""
    inputs = inputs_of(probe.result) if is_the_data(probe) else inputs
    return list(islice(filter(None, (curve_of(probe, each) for each in inputs)), MOST_CURVES))


def _grid(result: Result, sample: Sample, panels: list[Callable[..., None]], remarks: list[str]) -> Figure:
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = -(-len(panels) // columns)
    figure = new_figure(SINGLE if len(panels) == 1 else (PANEL[0] * columns, PANEL[1] * rows + 0.3))
    for place, draw in enumerate(panels, 1):
        draw(new_axes(figure, rows, columns, place), result, sample)
    if text := "\n".join(f"{remark}." for remark in remarks if remark):
        figure.supxlabel(text, size="small", alpha=0.7, **PLAIN)
    return figure


def shown_in_notebooks(figure: Figure) -> Figure:
    """Jupyter shows a figure by itself only once pyplot has been used."""
    vars(figure)["_repr_png_"] = partial(_png, figure)
    return figure


def _png(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="png")
    return file.getvalue()
