"""The value of an expression on a batch, in NumPy."""

import operator as operators
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from leastwise.arrays import Floats
from leastwise.design.bases import Learned, basis
from leastwise.design.calls import (
    BASES,
    CALENDAR,
    COMPARISONS,
    ELEMENTWISE,
    FACTORS,
    UNCHANGED,
    arguments,
    as_level,
    days,
    kind_of,
    literal,
)
from leastwise.errors import LeastwiseError, quoted
from leastwise.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, columns_in, spell, unwrapped
from leastwise.kernels.twofold import Real, Twofold, rounded
from leastwise.sources.batch import Column, Kind, Labels, Numbers, bool_labels, labels_of

OTHER = "(other)"
_ARITHMETIC = {"+": operators.add, "-": operators.sub, "*": operators.mul, "/": operators.truediv}
_LOGIC: dict[str, Callable[..., Any]] = {"&": np.logical_and, "|": np.logical_or}


@dataclass(frozen=True)
class Vocabulary:
    """What expressions need beside the rows: the kinds of columns, and what terms have learned."""

    kinds: dict[str, Kind]
    learned: dict[str, Learned] = field(default_factory=dict)  # by the text of the call
    common: dict[str, list[str]] = field(default_factory=dict)  # the levels that each lump() keeps


class Evaluator:
    """Works on rows with no missing value. Truth values are 0 and 1."""

    def __init__(
        self, vocabulary: Vocabulary, columns: Mapping[str, Column], locate: Callable[[int], str]
    ) -> None:
        self.vocabulary, self.columns, self.locate = vocabulary, columns, locate

    def stored(self, node: Node) -> Real:
        """Like `number`, but a plain float32 column stays as it is, so that its rounding is known."""
        column = self.columns[node.name] if isinstance(node, Name) else None
        return column.values if isinstance(column, Numbers) and column.low is None else self.number(node)

    def number(self, node: Node) -> Real:
        if isinstance(node, Name):
            return self._value(node)
        with np.errstate(all="ignore"):
            return self.finite(self._value(node), node)

    def finite(self, value: Real, node: Node) -> Real:
        finite = np.isfinite(rounded(value))
        if not finite.all():
            row = int(finite.argmin())
            inputs = {name: self.columns[name] for name in columns_in(node)[:4]}
            cells = " and ".join(
                f"{quoted(n)} is {c.values[row]:g}" for n, c in inputs.items() if isinstance(c, Numbers)
            )
            state = "undefined" if np.isnan(np.ravel(rounded(value))[row]) else "infinite"
            remedy = (
                ", or use log1p(), which allows zero" if "log(" in spell(node) else ", or change the term"
            )
            raise LeastwiseError(
                f"{self.locate(row)}: {quoted(spell(node))} is {state}"
                f"{f', because {cells}' if cells else ''}. Remove such rows{remedy}."
            )
        return value

    def basis(self, call: Call) -> Sequence[Floats]:
        x = self.number(arguments(call)["x"])
        with np.errstate(all="ignore"):
            return [
                self.finite(column, call) for column in basis(call, x, self.vocabulary.learned[spell(call)])
            ]

    def labels(self, node: Node) -> Labels:
        node = unwrapped(node)
        if isinstance(node, Name) and isinstance(column := self.columns[node.name], Labels):
            return column
        if isinstance(node, Call) and node.function in FACTORS:
            inner = self.labels(arguments(node)["x"])
            return _lumped(inner, self.vocabulary.common[spell(node)]) if node.function == "lump" else inner
        value = self.stored(node)
        kind = kind_of(node, self.vocabulary.kinds)
        if kind == "bool":
            return bool_labels(value)
        if kind == "date":
            instants, codes = np.unique(
                np.rint(rounded(value) * 86_400_000).astype(np.int64).view("M8[ms]"), return_inverse=True
            )
            return Labels(codes, np.datetime_as_string(instants, "auto").tolist())
        return labels_of(Numbers(value.high, value.low) if isinstance(value, Twofold) else Numbers(value))

    def _value(self, node: Node) -> Real:
        match node:
            case Name(name):
                column = self.columns[name]
                assert isinstance(column, Numbers)
                values = column.values.astype(np.float64, copy=False)
                return values if column.low is None else Twofold(values, column.low)
            case Constant(value):
                return np.float64(days(value) if isinstance(value, str) else value)
            case Prefix("!", operand):
                return (rounded(self.number(operand)) == 0).astype(np.float64)
            case Prefix(sign, operand):
                return -self._value(operand) if sign == "-" else self._value(operand)
            case Chain(first, (("%in%", choices),)):
                listed = values if isinstance(values := literal(choices), list) else [values]
                return np.asarray(self._is_among(first, listed), np.float64)
            case Chain(first, ((operator, second),)) if operator in COMPARISONS:
                return np.asarray(self._compare(operator, first, second), np.float64)
            case Chain(first, rest):
                total = self._value(first)
                for operator, operand in rest:
                    total = _combine(operator, total, self._value(operand))
                return total
        assert isinstance(node, Call) and node.function not in BASES
        return self._call(node)

    def _call(self, call: Call) -> Real:
        given = arguments(call)
        x = self._value(given["x"])
        if call.function in UNCHANGED:
            return x
        if call.function in CALENDAR:
            day = np.floor(rounded(x)).astype(np.int64)
            if call.function == "weekday":
                return (day + 3) % 7 + 1.0  # 1970-01-01 was a Thursday; Monday is 1
            years, month = np.divmod(day.view("M8[D]").astype("M8[M]").view(np.int64), 12)
            return years + 1970.0 if call.function == "year" else month + 1.0
        if call.function in ELEMENTWISE:
            others = [rounded(self._value(given["y"]))] if "y" in given else []
            value = ELEMENTWISE[call.function](rounded(x), *others)
            return value / np.log(rounded(self._value(given["base"]))) if "base" in given else value
        learned = self.vocabulary.learned[spell(call)]
        return rounded(x - learned["centre"][0]) / learned["unit"][0]

    def _is_text(self, node: Node) -> bool:
        return literal(node) is None and kind_of(node, self.vocabulary.kinds) == "text"

    def _is_among(self, node: Node, choices: list[Any]) -> Any:
        if not self._is_text(node):
            return np.isin(
                rounded(self.number(node)), [days(c) if isinstance(c, str) else c for c in choices]
            )
        labels, wanted = self.labels(node), {as_level(choice) for choice in choices}
        return np.array([level in wanted for level in labels.levels], bool)[labels.codes]

    def _compare(self, operator: str, left: Node, right: Node) -> Any:
        if self._is_text(left) and self._is_text(right):
            one, other = self.labels(left), self.labels(right)
            code_of = {level: code for code, level in enumerate(one.levels)}
            same = (
                np.array([code_of.get(level, -1) for level in other.levels], np.intp)[other.codes]
                == one.codes
            )
        elif self._is_text(left) or self._is_text(right):
            column, constant = (left, right) if self._is_text(left) else (right, left)
            same = self._is_among(column, [literal(constant)])
        else:
            return COMPARISONS[operator](rounded(self.number(left) - self.number(right)), 0)
        return same == (operator == "==")


def _combine(operator: str, left: Real, right: Real) -> Real:
    if operator in _LOGIC:
        undefined = 0 * rounded(left) * rounded(right)  # NaN must not pass for true
        return _LOGIC[operator](rounded(left), rounded(right)) + undefined
    return rounded(left) ** rounded(right) if operator == "^" else _ARITHMETIC[operator](left, right)


def _lumped(labels: Labels, common: Sequence[str]) -> Labels:
    wanted = set(common) - {OTHER}
    keeps = np.array([level in wanted for level in labels.levels], bool)
    levels = [level for level in labels.levels if level in wanted]
    return Labels(
        np.where(keeps, keeps.cumsum() - 1, len(levels))[labels.codes], [*levels, OTHER], labels.order
    )
