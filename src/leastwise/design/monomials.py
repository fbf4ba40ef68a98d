"""A formula's terms as columns.

Each is a product of powers, centred wherever that leaves the model the same.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from itertools import product
from math import comb, prod
from typing import NamedTuple

from leastwise import limits
from leastwise.design.bases import column_count
from leastwise.design.calls import FACTORS, arguments, as_level, flag, kind_of, literal, refusal
from leastwise.design.plan import Expansion, Factor, Part, Slot, Term
from leastwise.errors import LeastwiseError
from leastwise.formula.parser import parse_expression
from leastwise.formula.syntax import Call, Chain, Constant, Node, columns_in, label, spell, unwrapped
from leastwise.formula.terms import contrasted
from leastwise.sources.batch import Kind

type Atom = tuple[str, int]  # an expression's text, and its column if it is a basis, else -1
type Powers = tuple[tuple[Atom, int], ...]
type _Coding = tuple[tuple[int | None, bool], ...]  # a term's factors, and whether each is contrasted


class Monomial(NamedTuple):
    powers: Powers
    centred: bool


@dataclass
class Columns:
    terms: list[Term] = field(default_factory=list)
    factors: list[Factor] = field(default_factory=list)
    factor_nodes: list[Node] = field(default_factory=list)
    dense: list[Monomial] = field(default_factory=list)
    values: dict[Monomial, int] = field(default_factory=dict)
    slots: list[Slot] = field(default_factory=list)
    # Each column whose lower powers all come before it, so that centring changes neither the model nor the
    # order in which columns are found to be aliased.
    closed: dict[tuple[_Coding, Powers], int | None] = field(default_factory=dict)
    centred: list[tuple[_Coding, Powers, int]] = field(default_factory=list)

    def centred_atoms(self) -> list[str]:
        return list(dict.fromkeys(text for _, powers, _ in self.centred for (text, j), _ in powers if j < 0))

    def expansions(self, centres: Mapping[str, float]) -> Iterator[Expansion]:
        """The binomial theorem, exactly."""
        for coding, powers, column in self.centred:
            origins = [-Fraction(centres[text] if j < 0 else 0) for (text, j), _ in powers]
            choices = (
                range(0 if c else power, power + 1) for (_, power), c in zip(powers, origins, strict=True)
            )
            for left in product(*choices):
                lower = tuple((atom, k) for (atom, _), k in zip(powers, left, strict=True) if k)
                if lower != powers:
                    amounts = (
                        comb(n, k) * c ** (n - k) for (_, n), k, c in zip(powers, left, origins, strict=True)
                    )
                    yield Expansion(bool(coding), column, self.closed[coding, lower], Fraction(prod(amounts)))


@lru_cache(maxsize=64)
def plan_columns(
    terms: tuple[tuple[str, ...], ...], kinds: tuple[tuple[str, Kind], ...], intercept: bool, coding: str
) -> Columns:
    """`coding` is "centred", "raw", or "full", which is raw and keeps every level of a factor."""
    plan, known = Columns(), dict(kinds)
    texts = list(dict.fromkeys(text for term in terms for text in term))
    variables = [_variable(parse_expression(text), known, plan) for text in texts]
    index = {text: i for i, text in enumerate(texts)}
    members = [[index[text] for text in term] for term in terms]
    losing = contrasted(members, lambda i: variables[i][0].factor is not None, intercept)
    if intercept:
        plan.closed[(), ()] = None
    for term, loses in zip(members, losing, strict=True):
        parts = tuple(
            Part(part.label, part.factor, lost and coding != "full", part.count)
            for (part, _), lost in zip((variables[i] for i in term), loses, strict=True)
        )
        if len(plan.dense) + len(plan.slots) + prod(part.count or 1 for part in parts) > 2 * limits.TERMS:
            raise LeastwiseError(
                f"The formula makes more than {2 * limits.TERMS:,} numeric columns. Cross fewer bases."
            )
        crossed = product(*(variables[i][1] for i in reversed(term)))
        columns = [_add_column(plan, parts, sum(each, Counter()), coding == "centred") for each in crossed]
        plan.terms.append(Term(parts, tuple(columns)))
    return plan


def _add_column(plan: Columns, parts: Sequence[Part], counts: Counter[Atom], centring: bool) -> int:
    coding = tuple((part.factor, part.contrasted) for part in parts if part.factor is not None)
    powers, column = tuple(sorted(counts.items())), len(plan.slots if coding else plan.dense)
    lowered = [tuple(sorted((counts - Counter([atom])).items())) for atom in counts if atom[1] < 0]
    closed = all((coding, lower) in plan.closed for lower in lowered)
    if closed:
        plan.closed.setdefault((coding, powers), column)
    # A plain column is left alone, to be read in place: the shift centres it.
    centred = centring and closed and bool(lowered) and (bool(coding) or counts.total() > 1)
    if centred:
        plan.centred.append((coding, powers, column))
    if coding:
        value = plan.values.setdefault(Monomial(powers, centred), len(plan.values)) if powers else None
        plan.slots.append(Slot(tuple(part.factor for part in parts if part.factor is not None), value))
    else:
        plan.dense.append(Monomial(powers, centred))
    return column


def _variable(node: Node, kinds: Mapping[str, Kind], plan: Columns) -> tuple[Part, list[Counter[Atom]]]:
    kind, inner = kind_of(node, kinds), unwrapped(node)
    if not columns_in(node):
        raise refusal(node, "it names no column")
    if kind in ("text", "bool"):
        plan.factors.append(Factor(label(node), _reference(inner), fixed=kind == "bool"))
        plan.factor_nodes.append(node)
        return Part(label(node), len(plan.factors) - 1), [Counter()]
    if kind != "basis":
        return Part(label(node)), [_powers(node)]
    assert isinstance(inner, Call)
    count = column_count(inner)
    if inner.function == "poly" and flag(inner, "raw"):
        x = (spell(unwrapped(arguments(inner)["x"])), -1)
        return Part(label(node), count=count), [Counter({x: k + 1}) for k in range(count)]
    return Part(label(node), count=count), [Counter([(spell(inner), j)]) for j in range(count)]


def _reference(node: Node) -> str | None:
    if not (isinstance(node, Call) and node.function in FACTORS):
        return None
    given = arguments(node)
    return as_level(literal(given["ref"])) if "ref" in given else _reference(unwrapped(given["x"]))


def _powers(node: Node) -> Counter[Atom]:
    found: Counter[Atom] = Counter()
    match node := unwrapped(node):
        case Chain(base, (("^", Constant(float(power))),)) if power.is_integer() and power >= 1:
            found = Counter({atom: n * int(power) for atom, n in _powers(base).items()})
        case Chain(first, rest) if columns_in(first) and all(op == "*" and columns_in(x) for op, x in rest):
            found = sum((_powers(operand) for _, operand in rest), _powers(first))
    return found if 0 < found.total() <= limits.DEGREE else Counter([(spell(node), -1)])
