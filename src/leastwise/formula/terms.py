"""R's term algebra: a parsed formula to an ordered list of terms, and how each factor in them is coded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from leastwise import limits
from leastwise.errors import LeastwiseError, quoted
from leastwise.formula.parser import parse_formula
from leastwise.formula.syntax import (
    Call,
    Chain,
    Constant,
    Dot,
    Name,
    Node,
    Prefix,
    columns_in,
    renamed,
    spell,
    walk,
)

type _Terms = list[frozenset[int]]  # each a set of variables, by order of first appearance
_MOST_PRODUCTS = 50 * limits.TERMS


@dataclass(frozen=True, slots=True, eq=False)
class Formula:
    """Compared by identity, which makes it a cheap key for what is worked out from it."""

    response: Node
    terms: tuple[tuple[Node, ...], ...]  # main effects first, then pairs, and so on
    intercept: bool
    offsets: tuple[Node, ...] = ()
    raised: tuple[tuple[Node, int], ...] = ()  # lone variables under ^, which R silently leaves unraised


def read_formula(text: str, find: Callable[[str], str], others: Callable[[], Iterable[str]]) -> Formula:
    """`find` gives the column that a name means; `others` gives the columns that `.` may stand for."""
    names, has_dot = _mentions(text)
    return _expanded(text, tuple(map(find, names)), tuple(others()) if has_dot else ())


@lru_cache(maxsize=64)
def _mentions(text: str) -> tuple[tuple[str, ...], bool]:
    """The names that stand for columns, and whether there is a dot."""
    names: dict[str, str] = {}
    sides = [renamed(side, lambda name: names.setdefault(name, name)) for side in parse_formula(text)]
    return tuple(names), any(isinstance(node, Dot) for node in walk(sides[1]))


@lru_cache(maxsize=64)
def _expanded(text: str, columns: tuple[str, ...], others: tuple[str, ...]) -> Formula:
    """A formula is often fitted many times, and on a small table this work outweighs the fit."""
    find = dict(zip(_mentions(text)[0], columns, strict=True)).__getitem__
    left, right = parse_formula(text)
    response = renamed(left, find)
    used = set(columns_in(response))
    if not used:
        raise LeastwiseError(f"The left side of the formula, {quoted(spell(left))}, names no column.")
    algebra = _Algebra(response, [name for name in others if name not in used])
    expanded = sorted(algebra.expand(renamed(right, find), True), key=len)
    variables = list(algebra.variables)
    terms, offsets = [], []
    for term in expanded:
        members = tuple(variables[index] for index in sorted(term))
        if 0 in term:
            raise LeastwiseError(
                f"{quoted(spell(response))} is on both sides of the formula. Remove it from the right."
            )
        if not any(isinstance(member, Call) and member.function == "offset" for member in members):
            terms.append(members)
        elif len(members) == 1:
            offsets.append(members[0])
        else:
            raise LeastwiseError("offset() cannot be part of an interaction. Add it as a term of its own.")
    return Formula(response, tuple(terms), algebra.intercept, tuple(offsets), tuple(algebra.raised))


def contrasted(
    terms: Sequence[Sequence[int]], is_factor: Callable[[int], bool], intercept: bool
) -> list[list[bool]]:
    """For each variable of each term, whether it is a factor that loses its first level.

    It does when the term without it is already in the model, as part of an earlier term or as the intercept.
    """
    earlier: dict[int, set[int]] = {}
    codings = []
    for index, term in enumerate(terms):
        coding = []
        for variable in term:
            holders = [earlier.get(other, set()) for other in term if other != variable]
            loses = is_factor(variable) and (not holders or bool(set.intersection(*holders)))
            if is_factor(variable) and not intercept:  # the first factor stands in for the intercept
                loses, intercept = False, True
            coding.append(loses)
        codings.append(coding)
        for variable in term:
            earlier.setdefault(variable, set()).add(index)
    return codings


class _Algebra:
    def __init__(self, response: Node, others: list[str]) -> None:
        self.variables = {response: 0}
        self.others = others
        self.intercept = True
        self.raised: list[tuple[Node, int]] = []
        self.products = 0

    def expand(self, node: Node, adding: bool) -> _Terms:
        match node:
            case Constant(float(value)) if value in (0, 1):
                self.intercept = (value == 1) == adding
                return []
            case Constant():
                raise LeastwiseError(
                    f"{quoted(spell(node))} cannot be a term. Put a column's name in backticks, and "
                    "arithmetic inside I(), as in I(2 * x)."
                )
            case Dot():
                return _distinct(term for name in self.others for term in self.expand(Name(name), adding))
            case Call("(", (inner,)) | Prefix("+", inner):
                return self.expand(inner, adding)
            case Prefix("-", inner):
                self.expand(inner, not adding)
                return []
            case Chain(base, (("^", exponent),)):
                return self.power(self.expand(base, adding), exponent)
            case Chain(first, rest) if rest[0][0] in "+-":
                terms = dict.fromkeys(self.expand(first, adding))
                for operator, operand in rest:
                    for term in self.expand(operand, adding == (operator == "+")):
                        terms.setdefault(term) if operator == "+" else terms.pop(term, None)
                    _check_count(len(terms))
                return list(terms)
            case Chain(first, rest) if rest[0][0] in ("*", "/", ":", "%in%"):
                left = self.expand(first, adding)
                for operator, operand in rest:
                    left = self.combine(operator, left, self.expand(operand, adding))
                return left
            case Chain(_, (("|", _), *_)):
                raise LeastwiseError(
                    "| does not separate parts of a formula. Add fixed effects as + factor(name)."
                )
        return [frozenset([self.variables.setdefault(node, len(self.variables))])]

    def combine(self, operator: str, left: _Terms, right: _Terms) -> _Terms:
        if operator == "%in%":
            return self.cross(left, [frozenset().union(*right)])
        if operator == "/":
            return _distinct(left + self.cross([frozenset().union(*left)], right))
        return _distinct((left + right if operator == "*" else []) + self.cross(left, right))

    def cross(self, left: _Terms, right: _Terms) -> _Terms:
        self.products += len(left) * len(right)
        if self.products > _MOST_PRODUCTS:
            _check_count(self.products)
        return _distinct(a | b for a in left for b in right)

    def power(self, base: _Terms, exponent: Node) -> _Terms:
        match exponent:
            case Constant(float(order)) if order.is_integer() and order >= 1:
                if len(base) == 1 and len(base[0]) == 1 and order > 1:
                    self.raised.append((list(self.variables)[min(base[0])], int(order)))
                terms = base
                for _ in range(min(int(order), len(base)) - 1):
                    terms = self.cross(base, terms)
                return terms
        raise LeastwiseError(
            f"Outside I(), ^ crosses terms and takes a whole number, not {quoted(spell(exponent))}. "
            f"For a power, write I(x^{spell(exponent)[:20]})."
        )


def _distinct(terms: Iterable[frozenset[int]]) -> _Terms:
    distinct = list(dict.fromkeys(terms))
    _check_count(len(distinct))
    return distinct


def _check_count(count: int) -> None:
    if count > limits.TERMS:
        raise LeastwiseError(
            f"The formula expands to more than {limits.TERMS:,} terms, which is the limit. Cross fewer "
            "variables, or pass a wide table as arrays."
        )
