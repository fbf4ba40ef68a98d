"""The report: one HTML page that needs no network and runs no script."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib.figure import Figure

from leastwise.errors import LeastwiseError, printable
from leastwise.model.concerns import typical_error
from leastwise.model.curves import is_the_data
from leastwise.model.effects import effect_of
from leastwise.model.inputs import Input, ranking
from leastwise.model.patterns import fits_exactly
from leastwise.model.probe import Probe
from leastwise.model.result import Result
from leastwise.model.sample import Sample
from leastwise.present import plots, wording
from leastwise.present.amounts import amount, counted, percent, shortened
from leastwise.present.canvas import PANEL, new_axes, new_figure, sampling
from leastwise.present.effect_plots import draw_curve
from leastwise.present.notes import notes
from leastwise.present.summary import coefficient_cells, facts, title
from leastwise.present.svg import inline_svg, page_style
from leastwise.present.text_table import number, p_value
from leastwise.present.verdicts import verdicts
from leastwise.version import VERSION

_MOST_LINES = 30
_LONGEST_TEXT = 2000
_HEADINGS = {"stderr": "std. error", "2.5%": "95% from", "97.5%": "to"}
_SOLVER_PLOTS = {
    "cost": "The cost at each step. It should fall and level off.",
    "contour": "The steps taken across the contours of the cost.",
    "path": "What was found at each strength of the penalty.",
}


@dataclass
class _Pictures:
    result: Result
    sample: Sample | None
    count: int = field(default=0, init=False)

    def of(self, figure: Figure, description: str) -> Markup:
        self.count += 1
        return Markup(inline_svg(figure, f"plot{self.count}", printable(description)))

    def panel(self, draw: Callable[..., None], description: str, size: tuple[float, float] = PANEL) -> Markup:
        figure = new_figure(size)
        draw(new_axes(figure), self.result, self.sample)
        return self.of(figure, description)


def report_html(result: Result, sample: Sample | None, tests: dict[str, Any] | None) -> str:
    """`tests` are those of `residual_tests`, where they were run."""
    probe = None if sample is None else Probe(result, sample)
    inputs, pictures = ranking(result, probe), _Pictures(result, sample)
    checks = verdicts(result, sample, tests)
    cells, folded = coefficient_cells(result)
    coefficients = list(zip(*cells.values(), strict=True))
    if result.penalty and (zeros := cells["estimate"].count("0")) > _MOST_LINES:
        coefficients = [row for row in coefficients if row[1] != "0"]
        folded.insert(0, f"{zeros:,} coefficients are zero, and are not listed.")
    with page_style():
        content = {
            "curves": _curves(pictures, probe, inputs.strongest),
            "predicted": sample
            and pictures.panel(plots.PANELS["predicted"], "Actual against predicted values"),
            "checks": [
                (each, each.plot and pictures.panel(plots.PANELS[each.plot], f"{each.topic}: {each.caption}"))
                for each in checks
            ],
            "solver_plots": _solver_plots(pictures),
        }
    effects = [effect_of(result, each, probe) for each in inputs.strongest]
    environment = Environment(
        loader=PackageLoader("leastwise.present"),
        autoescape=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {"named": wording.named, "short": shortened, "counted": counted}
    return environment.get_template("report.html").render(
        content,
        result=result,
        sample=sample,
        version=VERSION,
        title=shortened(title(result), _LONGEST_TEXT),
        target=wording.Target.of(result),
        figures=_figures(result),
        concerns=[each for each in checks if each.advice],
        exact=sample is not None and fits_exactly(result, sample),
        alone=probe is not None and is_the_data(probe),
        inputs=inputs.count,
        effects=[(effect.input.name, *wording.statements(result, effect)) for effect in effects],
        without_effect=wording.without_effect(result, inputs),
        equation=wording.equation(result, inputs),
        sampling=sample and sampling(sample),
        tests=tests and _test_rows(tests),
        headings=[_HEADINGS.get(name, name) for name in cells],
        coefficients=coefficients,
        folded=[line.replace("; table() lists them", "") for line in folded[:_MOST_LINES]],
        facts=[
            shortened(line, _LONGEST_TEXT)
            for line in facts(result)
            if not line.startswith(("Rows:", "Read:"))
        ],
        missing=list(result.missing.items())[:_MOST_LINES],
        reading=result.provenance.remarks[:_MOST_LINES],
        notes=[shortened(note, _LONGEST_TEXT) for note in notes(result)],
    )


def _figures(result: Result) -> dict[str, str]:
    error, target = typical_error(result), wording.Target.of(result)
    digits = 3 if not 0.999 < result.r2 < 1 else 6
    return {
        "share": percent(result.r2, digits),
        "r2": amount(result.r2, digits),
        "error": target.change(error),
        "rows": f"{result.n_rows:,}",
    }


def _curves(pictures: _Pictures, probe: Probe | None, inputs: list[Input]) -> list[Markup]:
    curves = [] if probe is None else plots.curves(probe, inputs)
    size = (5.2, 3.7) if len(curves) == 1 else PANEL
    return [
        pictures.panel(
            partial(draw_curve, curve=curve), f"The fit along {shortened(curve.input.name, 120)}", size
        )
        for curve in curves
    ]


def _solver_plots(pictures: _Pictures) -> list[tuple[Markup, str]]:
    result, drawn = pictures.result, []
    kinds = ["cost", "contour"] * (result.history is not None) + ["path"] * (result.solution.path is not None)
    for kind in kinds:
        try:
            figure = plots.figure_of(result, kind)
        except LeastwiseError:  # not every iterative fit has contours
            continue
        figure.set_size_inches(*figure.get_size_inches() * 0.85)  # so that its text is larger on the page
        drawn.append((pictures.of(figure, _SOLVER_PLOTS[kind]), _SOLVER_PLOTS[kind]))
    return drawn


def _test_rows(tests: dict[str, Any]) -> list[tuple[str, str, str, str]]:
    return [
        (name, number(float(statistic)), number(df), p_value(float(p)))
        for name, statistic, df, p in zip(*tests.values(), strict=True)
    ]
