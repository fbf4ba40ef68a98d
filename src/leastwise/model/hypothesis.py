"""Wald tests of linear hypotheses, written as "a = b, 2*c + d = 1", or as the name of a term."""

import re
from collections import defaultdict
from typing import Any

import numpy as np

from leastwise import limits
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.model.covariance import wald
from leastwise.model.distributions import f_tail
from leastwise.model.result import Result
from leastwise.model.terms import term_named, term_positions

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_WORD = re.compile(r"[^\s=,+*/-]+")
_MOST_COLUMNS = 2000  # of a term that is tested whole
_CONSTANT = -1  # stands beside the positions of coefficients

type Token = int | float | str  # a coefficient's position, a number or a mark


def wald_test(result: Result, text: str) -> dict[str, Any]:
    result.geometry("tests")
    if not isinstance(text, str) or len(text) > limits.FORMULA_CHARACTERS:
        raise LeastwiseError(
            f'A hypothesis is text such as "a = b", of at most {limits.FORMULA_CHARACTERS:,} characters.'
        )
    equations = _of_term(result, text) or _equations(_tokens(text, result.solution.layout.names), text)
    used = np.array(sorted({at for equation in equations for at in equation} - {_CONSTANT}), np.intp)
    if result.unidentified[used].any():
        name = result.names[used[result.unidentified[used].argmax()]]
        raise LeastwiseError(
            f"{quoted(name)} is aliased, so it cannot be tested. Leave it out of the hypothesis."
        )
    rows = np.zeros((len(equations), len(used)))
    for row, equation in zip(rows, equations, strict=True):
        named = {at: amount for at, amount in equation.items() if at != _CONSTANT}
        row[used.searchsorted(list(named))] = list(named.values())
    if not rows.size or not np.isfinite(rows).all() or np.linalg.matrix_rank(rows) < len(rows):
        raise LeastwiseError(
            f"In {quoted(text)}, each equation must name a coefficient and add to the others."
        )
    difference = rows @ result.coef[used] + [equation[_CONSTANT] for equation in equations]
    cov, single = rows @ result.covariance_of(used) @ rows.T, len(rows) == 1
    f = wald(difference, cov) / len(rows)
    return {
        "hypothesis": [text],
        "estimate": [float(difference[0]) if single else np.nan],
        "stderr": [float(cov[0, 0] ** 0.5) if single and cov[0, 0] >= 0 else np.nan],
        "f": [f],
        "df": [len(rows)],
        "df_resid": [result.df_tests],
        "p": [float(f_tail(f, len(rows), result.df_tests))],
    }


def _of_term(result: Result, text: str) -> list[dict[int, float]]:
    """That each coefficient of the named term is zero, less any that is aliased; empty if it names none."""
    layout = result.solution.layout
    if not isinstance(layout.design, FormulaDesign) or text.strip() in layout.names:
        return []
    if (index := term_named(layout.design.terms, text)) is None:
        return []
    _, span = list(term_positions(result))[index]
    if len(span) > _MOST_COLUMNS:
        raise LeastwiseError(
            f"{quoted(text)} has {len(span):,} coefficients, and a test takes at most {_MOST_COLUMNS:,}. "
            "Use anova(type=2)."
        )
    return [{at: 1.0, _CONSTANT: 0.0} for at in span if not np.isnan(result.coef[at])]


def _tokens(text: str, names: list[str]) -> list[Token]:
    """Names may hold spaces, commas and signs, so the longest known name at each place is taken."""
    index = {spelling: at for at, name in enumerate(names) for spelling in (name, f"`{name}`") if spelling}
    lengths, tokens, at = sorted(set(map(len, index)), reverse=True), list[Token](), 0
    while at < len(text):
        ends = (
            at + n
            for n in lengths
            if at + n <= len(text) and text[at : at + n] in index and not _WORD.match(text, at + n)
        )
        if (end := next(ends, None)) is not None:
            tokens.append(index[text[at:end]])
        elif number := _NUMBER.match(text, at):
            tokens.append(float(number[0]))
            end = number.end()
        elif word := _WORD.match(text, at):
            raise LeastwiseError(
                f"There is no coefficient {quoted(word[0])}. {suggestion(word[0], names[:2000])}"
            )
        else:
            tokens += text[at].strip()
            end = at + (2 if text.startswith("==", at) else 1)
        at = end
    return tokens


def _equations(tokens: list[Token], text: str) -> list[dict[int, float]]:
    """Each as the amounts of coefficients, and of the constant, that sum to zero."""
    malformed = LeastwiseError(
        f'Cannot read {quoted(text)}. Write linear equations, as in "a = b, 2*c + d = 1".'
    )
    equations: list[dict[int, float]] = [defaultdict(float)]
    side, amount, position, last = 1.0, 1.0, _CONSTANT, "+"  # `last` is "" after an operand
    for token in [*tokens, ","]:
        if isinstance(token, float) and last and (token or last != "/"):
            amount, last = amount / token if last == "/" else amount * token, ""
        elif isinstance(token, int) and last and last != "/" and position == _CONSTANT:
            position, last = token, ""
        elif last and token in ("+", "-"):
            amount *= -1 if token == "-" else 1
        elif last or not isinstance(token, str) or (token == "=" and side < 0):
            raise malformed
        elif token in "*/":
            last = token
        else:
            equations[-1][position] += side * amount
            side = {"=": -1.0, ",": 1.0}.get(token, side)
            amount, position, last = -1.0 if token == "-" else 1.0, _CONSTANT, "+"
            equations += [defaultdict(float)] if token == "," else []
    return equations[:-1]
