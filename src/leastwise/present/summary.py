"""The summary that `print(model)` and the shell show."""

import math

import numpy as np

from leastwise.arrays import Ints
from leastwise.errors import printable
from leastwise.model.result import Provenance, Result
from leastwise.model.terms import large_factors
from leastwise.present.amounts import counted
from leastwise.present.notes import notes
from leastwise.present.text_table import number, p_value, share, text_table, wrapped

_FOLDED_COLUMNS = 100  # a term with more is shown as one line
_MOST_ROWS = 400


def summary(result: Result) -> str:
    parts = [
        wrapped(title(result), "  "),
        _coefficients(result),
        "\n".join(wrapped(line, "  ") for line in facts(result)),
    ]
    parts += ["\n".join(wrapped(f"- {note}", "  ") for note in said)] if (said := notes(result)) else []
    return "\n\n".join(parts)


def title(result: Result) -> str:
    if result.formula is not None:
        return printable(" ".join(result.formula.split()))
    layout = result.solution.layout
    count = len(layout.design.terms) if layout.levels else layout.size
    return f"{printable(result.target)} on {counted(count, 'feature')}"


def _shown_rows(result: Result) -> tuple[Ints, list[str]]:
    """The coefficients to list, and a line for each group of those that are folded away."""
    shown, folded = np.ones(len(result.solution.coef), bool), []
    for term, span in large_factors(result, _FOLDED_COLUMNS):
        own, shown[span.start : span.stop] = result.coef[span.start : span.stop], False
        alone = len(term.parts) == 1
        size = f"{len(span) + term.parts[0].contrasted:,} levels" if alone else f"{len(span):,} columns"
        if np.isfinite(own).any():
            size += f", from {number(float(np.nanmin(own)))} to {number(float(np.nanmax(own)))}"
        folded.append(f"{printable(term.label)}: {size}; table() lists them.")
    rows = np.flatnonzero(shown)
    if len(rows) > _MOST_ROWS:
        return rows[:50], [*folded, f"... and {len(rows) - 50:,} more; table() lists them."]
    return rows, folded


def coefficient_cells(result: Result) -> tuple[dict[str, list[str]], list[str]]:
    """The columns by heading, and a line for each group of coefficients that is folded away."""
    (rows, folded), names = _shown_rows(result), result.solution.layout.names
    cells = {
        "term": [printable(names[row]) for row in rows],
        "estimate": ["aliased" if math.isnan(x) else number(x, 6) for x in result.coef[rows].tolist()],
    }
    if result.solution.geometry is not None:
        numbers = {name: values[rows].tolist() for name, values in result.columns().items()}
        cells |= {
            "stderr": list(map(number, numbers["stderr"])),
            "t": [f"{t:.2f}" if abs(t) < 1e4 else number(t, 3) for t in numbers["t"]],
            "p": list(map(p_value, numbers["p"])),
            "2.5%": list(map(number, numbers["lower"])),
            "97.5%": list(map(number, numbers["upper"])),
        }
    return cells, folded


def _coefficients(result: Result) -> str:
    cells, folded = coefficient_cells(result)
    return "\n".join([text_table(cells), *(wrapped(line, "  ") for line in folded)])


def facts(result: Result) -> list[str]:
    """The fit's quality, its rows and its method, a line for each."""
    lines = [_quality(result), _overall_test(result), _rows(result), *_method(result)]
    return [line for line in (*lines, reading_line(result.provenance)) if line]


def _quality(result: Result) -> str:
    kind = "R²" if result.solution.layout.design.intercept else "R² (uncentred, with no intercept)"
    return (
        f"{kind} {share(result.r2)}, adjusted {share(result.adj_r2)}; sigma {number(result.sigma)} on "
        f"{result.df_resid:,} degrees of freedom"
    )


def _overall_test(result: Result) -> str:
    slopes = result.rank - result.solution.layout.design.intercept
    if math.isnan(result.f):
        return ""
    criteria = f"AIC {number(result.aic, 6)}, BIC {number(result.bic, 6)}"
    if math.isnan(result.wald_f):
        absorbed = result.solution.layout.absorbed is not None
        cause = "with an absorbed factor" if absorbed else "the covariance is singular"
        return f"No overall test ({cause}); {criteria}"
    kind = "Wald F" if result.meat else "F"
    test = f"{kind} {number(result.wald_f)} on {slopes:,} and {result.df_tests:,}"
    return f"{test}, p {p_value(result.f_p)}; {criteria}"


def _rows(result: Result) -> str:
    line, treatment = f"Rows: {result.n_rows:,} used, {result.n_dropped:,} dropped", result.treatment
    if result.missing:
        worst = [f"{printable(name)} {count:,}" for name, count in list(result.missing.items())[:12]]
        line += f" (missing: {', '.join(worst)}{', ...' if len(result.missing) > 12 else ''})"
    line += "; gaps filled" if treatment.missing == "fill" else ""
    if treatment.weights:
        line += f"; {treatment.weight_kind} weights from {printable(treatment.weights.strip('()'))}"
        line += f", zero in {zeros:,} rows" if (zeros := result.solution.census.weightless) else ""
    return line


def _method(result: Result) -> list[str]:
    solution, treatment = result.solution, result.treatment
    digits = "" if result.digits is None else f"; {math.floor(result.digits)} digits or more"
    state = "" if result.converged else "; NOT CONVERGED"
    lines = [f"Solver: {solution.solver} ({solution.reason}){digits}{state}", *solution.remarks]
    if solution.geometry is None:
        return [*lines, "Standard errors are not available for this fit."]
    if result.meat and treatment.cluster:
        ways = zip(treatment.cluster, result.meat.clusters, strict=True)
        names = [f"{printable(name.strip('()'))} ({count:,} clusters)" for name, count in ways]
        return [*lines, f"Errors: clustered by {' and '.join(names)}"]
    return [*lines, f"Errors: robust ({treatment.se})"] if result.meat else lines


def reading_line(provenance: Provenance) -> str:
    """Empty where nothing was assumed."""
    return f"Read: {printable('; '.join(provenance.remarks))}" if provenance.remarks else ""
