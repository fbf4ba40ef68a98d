"""Tables of one model, or of several side by side, as Markdown or LaTeX."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from leastwise.errors import LeastwiseError, printable
from leastwise.model.result import Result
from leastwise.present.summary import coefficient_cells, facts, title
from leastwise.present.text_table import number

# An underscore inside a word, and brackets that no parenthesis follows, are already plain text.
_MARKDOWN = re.compile(r"[\\`*|$~]|(?<![^\W_])_|_(?![^\W_])|(?<=\])\(|\[(?=\^)|&(?=#?\w+;)|<(?!1e-99$)")
_LATEX = str.maketrans(
    {sign: "\\" + sign for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": "$<$", ">": "$>$", "²": "$^2$", "`": r"\textasciigrave{}", '"': r"\texttt{\char34}"}
    | {"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "θ": r"$\theta$", "λ": r"$\lambda$"}
)
_NUMBER = re.compile(r"(\(?<?-?[\d.]+)(?:e(-?\d+))?(\)?)")


@dataclass(frozen=True)
class _Table:
    head: list[str]
    body: list[list[str]]
    foot: list[list[str]]
    remarks: list[str]


def to_markdown(*models: Result | Iterable[Result]) -> str:
    """One model's coefficients, or several models side by side with standard errors in parentheses."""
    table = _table(models, stacked=False)
    rows = [[_markdown(cell) for cell in row] for row in (table.head, *table.body, *table.foot)]
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [":" + "-" * (widths[0] - 1), *("-" * (width - 1) + ":" for width in widths[1:])])
    lines = [
        f"| {' | '.join([name.ljust(widths[0]), *map(str.rjust, others, widths[1:], strict=True)])} |"
        for name, *others in rows
    ]
    return "\n".join([*lines, "", *(f"- {_markdown(remark)}" for remark in table.remarks)])


def to_latex(*models: Result | Iterable[Result]) -> str:
    """The same table as a `tabular` for the booktabs package. What is said below it becomes comments."""
    table = _table(models, stacked=True)
    lines = [rf"\begin{{tabular}}{{l{'r' * (len(table.head) - 1)}}}", r"\toprule", _latex_row(table.head)]
    for rows in filter(None, (table.body, table.foot)):
        lines += [r"\midrule", *map(_latex_row, rows)]
    return "\n".join(
        [*lines, r"\bottomrule", r"\end{tabular}", *(f"% {printable(r)}" for r in table.remarks)]
    )


def _table(given: Sequence[Any], stacked: bool) -> _Table:
    models = [model for each in given for model in (each if isinstance(each, Iterable) else [each])]
    if not models or not all(isinstance(model, Result) for model in models):
        raise LeastwiseError("Give one fitted model, or several to put side by side.")
    if len(models) > 1:
        return _side_by_side(models, stacked)
    cells, folded = coefficient_cells(models[0])
    body = list(map(list, zip(*cells.values(), strict=True)))
    return _Table(list(cells), body, [], [f"Model: {title(models[0])}", *folded, *facts(models[0])])


def _side_by_side(models: Sequence[Result], stacked: bool) -> _Table:
    """`stacked` puts each standard error on a row of its own."""
    columns, remarks = [], []
    for count, model in enumerate(models, 1):
        cells, folded = coefficient_cells(model)
        errors = [
            "" if error == "-" else f"({error})" for error in cells.get("stderr", ["-"] * len(cells["term"]))
        ]
        columns.append(dict(zip(cells["term"], zip(cells["estimate"], errors, strict=True), strict=True)))
        remarks += [f"({count}) {line}" for line in (title(model), *folded)]
    body = []
    for term in dict.fromkeys(term for column in columns for term in column):
        pairs = [column.get(term, ("", "")) for column in columns]
        if stacked:
            body += [[term, *(estimate for estimate, _ in pairs)]]
            body += [["", *(error for _, error in pairs)]] if any(error for _, error in pairs) else []
        else:
            body.append([term, *(" ".join(pair).strip() for pair in pairs)])
    foot = [[name, *map(cell, models)] for name, cell in _FOOT.items()]
    head = ["term", *(f"({count}) {printable(model.target)}" for count, model in enumerate(models, 1))]
    return _Table(
        head, body, [row for row in foot if any(row[1:])], [*remarks, "Standard errors are in parentheses."]
    )


def _errors(model: Result) -> str:
    if model.solution.geometry is None:
        return "none"
    return f"{model.n_clusters:,} clusters" if model.n_clusters else model.treatment.se


def _penalty(model: Result) -> str:
    if (penalty := model.penalty) is None:
        return ""
    return f"{penalty.name} {number(penalty.strength)}" if penalty.strength else "bounds"


def _folded(model: Result) -> str:
    """So that a factor too large to list still shows in the table."""
    return ", ".join(line.rpartition(": ")[0] or "others" for line in coefficient_cells(model)[1])


_FOOT: dict[str, Callable[[Result], str]] = {
    "Not listed": _folded,
    "Rows": lambda model: f"{model.n_rows:,}",
    "R²": lambda model: number(model.r2) + ("" if model.solution.layout.design.intercept else " (uncentred)"),
    "Adjusted R²": lambda model: number(model.adj_r2),
    "Sigma": lambda model: number(model.sigma),
    "AIC": lambda model: "" if math.isnan(model.f) else number(model.aic, 6),
    "Errors": _errors,
    "Penalty": _penalty,
}


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(lambda found: "&lt;" if found[0] == "<" else "\\" + found[0], text)


def _latex_row(cells: Sequence[str]) -> str:
    name = cells[0].translate(_LATEX).replace("--", "-{}-")
    guard = "{}" if name.lstrip().startswith(("[", "*")) else ""  # or the line break before would read it
    return " & ".join([guard + name, *map(_latex_value, cells[1:])]) + r" \\"


def _latex_value(cell: str) -> str:
    if not (found := _NUMBER.fullmatch(cell)):
        return cell.translate(_LATEX)
    digits, exponent, closing = found.groups()
    return rf"${digits} \times 10^{{{exponent}}}{closing}$" if exponent else f"${cell}$"
