"""The fixed table of functions that a formula may call, their arguments, and the kind of each result."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from leastwise import limits
from leastwise.errors import LeastwiseError, quoted, suggestion
from leastwise.formula.syntax import Call, Chain, Constant, Name, Node, Prefix, columns_in, spell, unwrapped
from leastwise.sources.batch import Kind

type Result = Kind | Literal["basis"]

ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("log", "log10", "log2", "log1p", "exp", "expm1", "sqrt")},
    **{name: getattr(np, name) for name in ("abs", "sin", "cos", "tan", "floor")},
    "pmin": np.minimum,
    "pmax": np.maximum,
}
CALENDAR = ("year", "month", "weekday")
FACTORS = ("factor", "as.factor", "C", "relevel", "lump")
BASES = ("poly", "ns", "bs")
_FOREIGN = {  # from patsy and R
    "Q": "Put the name in backticks, as in `Lot Area`.",
    "cr": "For a natural cubic spline, write ns(x, 4).",
    "ifelse": "A comparison is 1 or 0, as in I(x > 0) or I(x * (x > 0)).",
}
UNCHANGED = ("(", "I", "offset", "as.numeric")
COMPARISONS: dict[str, Callable[..., Any]] = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}
_PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*ELEMENTWISE, *CALENDAR, *FACTORS, *UNCHANGED, "center"), ("x",)),
    "log": ("x", "base"),
    "pmin": ("x", "y"),
    "pmax": ("x", "y"),
    "C": ("x", "ref"),
    "relevel": ("x", "ref"),
    "lump": ("x", "min"),
    "scale": ("x", "center", "scale"),
    "poly": ("x", "degree", "raw"),
    "ns": ("x", "df", "knots", "intercept", "Boundary.knots"),
    "bs": ("x", "df", "knots", "degree", "intercept", "Boundary.knots"),
}
_REQUIRED = {"pmin": 2, "pmax": 2, "relevel": 2}


def arguments(call: Call) -> dict[str, Node]:
    """The call's arguments by parameter name."""
    if call.function not in _PARAMETERS:
        known = [name for name in _PARAMETERS if name != "("]
        advice = _FOREIGN.get(call.function) or suggestion(call.function, known)
        raise LeastwiseError(f"There is no function {quoted(call.function)}. {advice}")
    parameters = _PARAMETERS[call.function]
    given = dict(call.keywords)
    free = [name for name in parameters if name not in given]
    fits = (
        len(given) == len(call.keywords)
        and set(given) <= set(parameters)
        and len(call.arguments) <= len(free)
    )
    given.update(zip(free, call.arguments, strict=False))
    if not fits or not set(parameters[: _REQUIRED.get(call.function, 1)]) <= set(given):
        raise refusal(call, f"it takes {call.function}({', '.join(parameters)})")
    return given


def refusal(node: Node, problem: str) -> LeastwiseError:
    return LeastwiseError(f"Cannot use {quoted(spell(node))}: {problem}.")


def literal(node: Node) -> Any:
    """A number, text, truth value or list of them, as typed; None for anything else."""
    match unwrapped(node):
        case Constant(value):
            return value
        case Prefix("-", Constant(float(value))):
            return -value
        case Call("c", items, ()):
            values = [literal(item) for item in items]
            return None if any(value is None or isinstance(value, list) for value in values) else values
        case Call("Treatment", (item,), ()) | Call("Treatment", (), (("reference", item),)):
            return literal(item)
    return None


def whole(call: Call, name: str, default: int, least: int = 1, most: int = limits.DEGREE) -> int:
    node = arguments(call).get(name)
    value = float(default) if node is None else literal(node)
    if not (isinstance(value, float) and value.is_integer() and least <= value <= most):
        raise refusal(call, f"{name} must be a whole number from {least} to {most:,}")
    return int(value)


def flag(call: Call, name: str) -> bool:
    value = literal(arguments(call).get(name, Constant(False)))
    if not isinstance(value, bool):
        raise refusal(call, f"{name} must be TRUE or FALSE")
    return value


def numbers(call: Call, name: str) -> list[float] | None:
    node = arguments(call).get(name)
    if node is None:
        return None
    values = value if isinstance(value := literal(node), list) else [value]
    if not all(isinstance(value, float) for value in values) or len(values) > limits.DEGREE:
        raise refusal(call, f"{name} must be at most {limits.DEGREE} numbers, as in c(1, 2.5)")
    return sorted(values)


def as_level(value: object) -> str:
    """A typed constant, spelled as a level of a column is."""
    if isinstance(value, bool):
        return str(value).upper()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def kind_of(node: Node, kinds: Mapping[str, Kind]) -> Result:
    """What an expression gives. Anything that could not be evaluated is refused here, before data is read."""

    def numeric(*operands: Node) -> None:
        for operand in operands:
            if (kind := kind_of(operand, kinds)) in ("text", "basis"):
                what = (
                    "is text, not a number" if kind == "text" else "has several columns, so it must be a term"
                )
                raise refusal(node, f"{quoted(spell(operand))} {what}")

    match node:
        case Name(name):
            return kinds[name]
        case Constant(value):
            return "text" if isinstance(value, str) else "bool" if isinstance(value, bool) else "number"
        case Prefix(operator, operand):
            numeric(operand)
            return "bool" if operator == "!" else "number"
        case Chain(first, (("%in%", choices),)) if literal(choices) is not None:
            _check_comparison(node, "==", kind_of(first, kinds), literal(choices))
            return "bool"
        case Chain(first, ((operator, second),)) if operator in COMPARISONS:
            for one, other in ((first, second), (second, first)):
                if literal(other) is not None and literal(one) is None:
                    kind_of(other, kinds)
                    _check_comparison(node, operator, kind_of(one, kinds), literal(other))
                    return "bool"
            if literal(first) is not None or operator not in ("==", "!=") or kind_of(first, kinds) != "text":
                numeric(first, second)
            elif kind_of(second, kinds) != "text":
                numeric(first)
            return "bool"
        case Chain(first, rest) if rest[0][0] not in (":", "%in%"):
            numeric(first, *(operand for _, operand in rest))
            return "bool" if rest[0][0] in "&|" else "number"
        case Call(function):
            given = arguments(node)
            inner = kind_of(given["x"], kinds)
            if function in ("(", "I"):
                return inner
            if function in (*FACTORS, *BASES, "scale", "center") and not columns_in(given["x"]):
                raise refusal(node, "it names no column")
            if function in FACTORS and inner != "basis":
                if "ref" in given and (
                    literal(given["ref"]) is None or isinstance(literal(given["ref"]), list)
                ):
                    raise refusal(node, 'ref must be one level, as in ref = "Paris"')
                return "text"
            if function in CALENDAR and inner != "date":
                raise refusal(node, f"{quoted(spell(given['x']))} is not a date")
            numeric(*(given.values() if function in ELEMENTWISE else [given["x"]]))
            return "basis" if function in BASES else "number"
    raise refusal(node, "this has no meaning inside a function")


def _check_comparison(node: Node, operator: str, kind: Result, values: Any) -> None:
    if kind == "basis" or (kind == "text" and operator not in ("==", "!=")):
        raise refusal(node, "only numbers and dates have an order, and text is compared with == or !=")
    for value in values if isinstance(values, list) else [values]:
        if isinstance(value, str) and kind != "text" and (kind != "date" or np.isnan(days(value))):
            raise refusal(
                node, f"{quoted(value)} is not a {'date such as 2024-05-31' if kind == 'date' else kind}"
            )


def days(date: str) -> float:
    try:
        return float((np.datetime64(date, "s") - np.datetime64(0, "s")) / np.timedelta64(1, "D"))
    except ValueError:
        return np.nan
