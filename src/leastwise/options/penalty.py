"""Penalties: the cost becomes J + strength · Σ factor_j · (l1_ratio · |θ_j| + (1 − l1_ratio)/2 · θ_j²).

With `standardize`, θ_j is the coefficient times its column's weighted standard deviation (about the mean,
with divisor m, whether or not there is an intercept). The intercept is never penalised or bounded.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypedDict, Unpack

import numpy as np

from leastwise.errors import LeastwiseError, check_choice, quoted, suggestion
from leastwise.options.folds import Folds, choose_folds, is_list, whole_number

_MOST_STRENGTHS = 10_000


@dataclass(frozen=True)
class PerTerm:
    """A number for each coefficient: one for all, some by name, or a list in the order of the columns."""

    default: float
    named: dict[str, float] = field(default_factory=dict, hash=False)
    listed: tuple[float, ...] | None = None


@dataclass(frozen=True)
class Search:
    """The strengths to try, and how one of them is chosen."""

    strengths: tuple[float, ...] | None = None  # in falling order; None is `count` of them, from the data
    count: int = 100
    span: float | None = None  # the weakest of those over the strongest
    folds: Folds | None = None  # None is leave-one-out, or no cross-validation if the strength is a number
    rule: str = "min"


@dataclass(frozen=True)
class Penalty:
    strength: float | str  # or "cv", or "loo"
    l1_ratio: float
    standardize: bool = True
    factors: PerTerm | None = None
    lower: PerTerm | None = None  # in the data's own units
    upper: PerTerm | None = None
    search: Search | None = None
    tolerance: float = 1e-9  # on the duality gap, over the target's variance
    max_iterations: int = 100_000  # sweeps at each strength

    @property
    def has_bounds(self) -> bool:
        return self.lower is not None or self.upper is not None

    @property
    def is_plain_ridge(self) -> bool:
        """One given strength on every column, with no bounds: a linear system that any solver can take."""
        given = not isinstance(self.strength, str) and self.search is None
        return given and self.l1_ratio == 0 and self.factors is None and not self.has_bounds

    @property
    def name(self) -> str:
        return {0.0: "ridge", 1.0: "lasso"}.get(self.l1_ratio, "elastic net")


class Options(TypedDict, total=False):
    standardize: bool
    factors: Any
    lower: Any
    upper: Any
    strengths: Any
    span: float | None
    rule: str
    folds: Any
    seed: int
    shuffle: bool
    group: str | None
    time: str | bool
    tolerance: float
    max_iterations: int


_FOLD_OPTIONS = ("folds", "seed", "shuffle", "group", "time")


def ridge(strength: Any = "cv", **options: Unpack[Options]) -> Penalty:
    """Shrink the coefficients: J + strength/2 · ‖θ‖². See `elastic_net` for the options.

    The strength may also be "loo", which chooses it by leave-one-out cross-validation.

    >>> ridge(0.1).l1_ratio
    0.0
    """
    return elastic_net(strength, 0.0, **options)


def lasso(strength: Any = "cv", **options: Unpack[Options]) -> Penalty:
    """Shrink the coefficients, some to zero: J + strength · ‖θ‖₁. See `elastic_net` for the options.

    >>> lasso("cv", folds=5).search.folds.count
    5
    """
    return elastic_net(strength, 1.0, **options)


def bounded(lower: Any = None, upper: Any = None) -> Penalty:
    """Least squares within bounds, with no penalty: `bounded(lower=0)` is non-negative least squares."""
    if lower is None and upper is None:
        raise LeastwiseError("bounded() needs lower, upper or both, as in bounded(lower=0).")
    return elastic_net(0.0, 0.0, lower=lower, upper=upper)


def elastic_net(strength: Any = "cv", l1_ratio: float = 0.5, **options: Unpack[Options]) -> Penalty:
    """A mixture of the lasso (l1_ratio=1) and ridge (l1_ratio=0).

    Args:
        strength: A number, "cv" to choose one by cross-validation, or a list to choose from.
        l1_ratio: The lasso's share.
        standardize: Whether to measure coefficients on columns of unit variance. The default is True.
        factors: Multiples of the strength, by term or coefficient ({"size": 0}) or as a list.
        lower, upper: Bounds in the data's units: one number, by name, or as a list.
        strengths: How many to try (100), or a list. Beside a numeric strength, they make `model.path`.
        span: The weakest strength to try, as a fraction of the strongest.
        rule: "min" for the least error, or "1se" for the strongest within a standard error of that.
        folds: How many (10), or a label for each row.
        seed: For random folds.
        shuffle: False makes each fold a run of consecutive rows.
        group: A column whose equal values stay in one fold.
        time: A column of times, or True for the order of the rows. Each fold is predicted from earlier ones.
        tolerance: The duality gap at which to stop, over the target's variance (1e-9).
        max_iterations: The most sweeps at each strength (100,000).
    """
    given: dict[str, Any] = dict(options)
    for name in given.keys() - Options.__optional_keys__:
        raise LeastwiseError(
            f"A penalty has no option {quoted(name)}. {suggestion(name, list(Options.__annotations__))}"
        )
    if isinstance(strength, str):
        if strength not in ("cv", "loo"):
            raise LeastwiseError(f'The strength must be a number, "cv" or "loo", not {quoted(strength)}.')
    elif is_list(strength):
        if given.get("strengths") is not None:
            raise LeastwiseError("The strengths are given twice. Leave out strengths=.")
        strength, given["strengths"] = "cv", strength
    else:
        strength = _number("The strength", strength)
    if not isinstance(standardize := given.get("standardize", True), bool | np.bool_):
        raise LeastwiseError(f"standardize must be True or False, not {quoted(standardize)}.")
    penalty = Penalty(
        strength,
        _number("l1_ratio", l1_ratio, 1.0),
        bool(standardize),
        _per_term("factors", given.get("factors"), 1.0),
        _per_term("lower", given.get("lower"), -math.inf),
        _per_term("upper", given.get("upper"), math.inf),
        _search(strength, given),
        _number("tolerance", given.get("tolerance", Penalty.tolerance)),
        whole_number("max_iterations", given.get("max_iterations", Penalty.max_iterations), 1, 2**62),
    )
    if strength == "loo" and (penalty.l1_ratio or penalty.has_bounds):
        raise LeastwiseError('Leave-one-out has a closed form only for ridge with no bounds. Choose "cv".')
    if penalty.lower and penalty.upper:
        check_order("every coefficient", penalty.lower.default, penalty.upper.default)
    return penalty


def check_order(name: str, lower: float, upper: float) -> None:
    if lower > upper:
        raise LeastwiseError(
            f"The bounds on {name} cross: the lower one, {lower:g}, is above the upper one, {upper:g}. "
            "Swap them."
        )


def _search(strength: float | str, given: dict[str, Any]) -> Search | None:
    for name in given:
        if (name in _FOLD_OPTIONS and strength != "cv") or (name == "rule" and not isinstance(strength, str)):
            raise LeastwiseError(
                f'{name} is for cross-validation. Leave it out, or give "cv" as the strength.'
            )
    tried: Any = given.get("strengths")
    span = given.get("span")
    if span is not None and not (isinstance(strength, str) and not is_list(tried)):
        raise LeastwiseError("span is for strengths that cross-validation takes from the data. Leave it out.")
    if tried is None and not isinstance(strength, str):
        return None
    if span is not None and not (span := _number("span", span, 1.0)):
        raise LeastwiseError("span must be above 0, such as 0.001.")
    check_choice("rule", rule := given.get("rule", "min"), ("min", "1se"))
    folds = choose_folds(**{k: given[k] for k in _FOLD_OPTIONS if k in given}) if strength == "cv" else None
    listed = None
    if is_list(tried):
        listed = tuple(sorted({_number("A strength", each) for each in tried}, reverse=True))
    count = len(listed) if listed is not None else Search.count if tried is None else tried
    return Search(
        listed, whole_number("The number of strengths", count, 1, _MOST_STRENGTHS), span, folds, rule
    )


def _number(name: str, value: Any, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= min(most, 1.7e308):
        wanted = "a finite number, zero or more" if most == math.inf else f"a number from 0 to {most:g}"
        raise LeastwiseError(f"{name} must be {wanted}, not {quoted(value)}.")
    return float(value)


def _per_term(option: str, value: Any, default: float) -> PerTerm | None:
    def checked(each: Any) -> float:
        if option == "factors":
            return _number("A penalty factor", each)
        if each is not None and (not isinstance(each, Real) or each != each or each == -default):
            raise LeastwiseError(f"{option} cannot hold {quoted(each)}. Give a number, or None for no bound.")
        return default if each is None else float(each)

    if value is None:
        return None
    # A dict, or a pandas Series with names for its index.
    labelled = hasattr(value, "items") and all(isinstance(name, str) for name, _ in value.items())
    if labelled or isinstance(value, Mapping):
        return PerTerm(default, {str(name): checked(each) for name, each in value.items()})
    return PerTerm(default, listed=tuple(map(checked, value))) if is_list(value) else PerTerm(checked(value))
