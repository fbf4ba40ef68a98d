"""The flags that choose a penalty, bounds and folds."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from leastwise.errors import LeastwiseError, quoted
from leastwise.options.penalty import Penalty, bounded, elastic_net

_Signed = Parameter(allow_leading_hyphen=True)


@dataclass(frozen=True)
class FoldFlags:
    folds: int | None = None
    """How many folds to cross-validate on. The default is 10."""
    group: str | None = None
    """Keep the rows that share a value of this column in one fold."""
    time: str | None = None
    """Order the rows by this column, and predict each fold from those before it."""

    def keywords(self, seed: int | None = None) -> dict[str, Any]:
        given = {"folds": self.folds, "seed": seed, "group": self.group, "time": self.time}
        return {name: value for name, value in given.items() if value is not None}


@Parameter(name="*", group="Penalty")
@dataclass(frozen=True)
class PenaltyFlags(FoldFlags):
    ridge: Annotated[str | None, _Signed] = None
    """The strength of a ridge penalty: a number, cv, loo, or a list such as 0.1,1,10 to choose from."""
    lasso: Annotated[str | None, _Signed] = None
    """The strength of a lasso penalty: a number, cv, or a list."""
    elastic_net: Annotated[str | None, _Signed] = None
    """The strength of an elastic net: a number, cv, or a list."""
    l1_ratio: float | None = None
    """The lasso's share of an elastic net. The default is 0.5."""
    standardize: bool = True
    """Whether the penalty measures coefficients on columns of unit variance."""
    penalty_factor: list[str] = field(default_factory=list)
    """A multiple of the strength for one term, as in size=0."""
    lower: Annotated[list[str], _Signed] = field(default_factory=list)
    """A lower bound on every slope, as in 0, or on one term, as in size=0."""
    upper: Annotated[list[str], _Signed] = field(default_factory=list)
    """An upper bound, in the same way."""
    rule: Literal["min", "1se"] | None = None
    """Choose the strength with the least error, or the strongest within a standard error of that."""

    def chosen(self, seed: int | None = None) -> Penalty | None:
        """`seed` is for the folds, if there are any."""
        kinds = (self.ridge, 0.0), (self.lasso, 1.0), (self.elastic_net, self.l1_ratio)
        named = [(text, 0.5 if ratio is None else ratio) for text, ratio in kinds if text is not None]
        if len(named) > 1:
            raise LeastwiseError("Give only one of --ridge, --lasso and --elastic-net.")
        if self.l1_ratio is not None and self.elastic_net is None:
            raise LeastwiseError("--l1-ratio goes with --elastic-net. Add that, as in --elastic-net cv.")
        lower, upper = _per_term("--lower", self.lower), _per_term("--upper", self.upper)
        strength = _strength(named[0][0]) if named else None
        options = self.keywords(seed if strength == "cv" or isinstance(strength, list) else None)
        options.update({"rule": self.rule} if self.rule else {})
        if named:
            factors = _per_term("--penalty-factor", self.penalty_factor)
            options |= {"standardize": self.standardize, "factors": factors, "lower": lower, "upper": upper}
            return elastic_net(strength, named[0][1], **options)
        if options or self.penalty_factor or not self.standardize:
            raise LeastwiseError("These flags need a penalty. Add one, as in --lasso cv.")
        return None if lower is None and upper is None else bounded(lower, upper)


def _strength(text: str) -> Any:
    try:
        return [float(part) for part in text.split(",")] if "," in text else float(text)
    except ValueError:
        return text


def _per_term(flag: str, words: list[str]) -> float | dict[str, float] | None:
    named = {}
    for word in words:
        name, _, number = word.rpartition("=")
        try:
            named[name.strip()] = float(number)
        except ValueError:
            raise LeastwiseError(f"{flag} takes a number or TERM=NUMBER, not {quoted(word)}.") from None
    if "" in named and len(words) > 1:
        raise LeastwiseError(f"Give {flag} once with a number, or once for each term as TERM=NUMBER.")
    return named.get("", named or None)
