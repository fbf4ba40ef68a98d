"""`lw.Accumulator`."""

import numbers
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from leastwise.api.load import ACCUMULATOR_FORMAT
from leastwise.api.model import Model
from leastwise.api.prepare import Given, prepare
from leastwise.api.several import Models
from leastwise.arrays import Floats
from leastwise.design.formula_design import FormulaDesign
from leastwise.design.origin import Origin
from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.formula.parser import parse_formula
from leastwise.model import saved
from leastwise.model.conclude import settled
from leastwise.model.result import Provenance
from leastwise.moments.based import Based
from leastwise.moments.census import Census
from leastwise.moments.moments import Moments, gram_keys
from leastwise.moments.problem import no_rows
from leastwise.moments.running import Running, Summariser
from leastwise.moments.storage import Storage
from leastwise.moments.tables import Seen, Table
from leastwise.options.fit import Treatment
from leastwise.solvers.running import solve_running
from leastwise.sources.batch import Batch, Kind, Request
from leastwise.sources.renamed import with_names
from leastwise.sources.resolve import require_table
from leastwise.sources.source import Part, Source

_ROWS_TO_KNOW_AN_ID = 100  # in fewer, a category can be different in every row by chance


@dataclass(frozen=True)
class Settings:
    formula: str
    intercept: bool
    treatment: Treatment
    forgetting: float

    def options(self) -> dict[str, Any]:
        """All but the formula, by the names that `Accumulator` takes."""
        return {"intercept": self.intercept, "forgetting": self.forgetting, **vars(self.treatment)}

    def has_formula(self, text: str) -> bool:
        return "".join(text.split()) == "".join(self.formula.split())


class Accumulator:
    """A fit that grows: add batches, merge with others, and fit at any time. It holds sums, never rows.

    >>> accumulator = Accumulator("y ~ x").add({"x": [1, 2], "y": [3, 5]})
    >>> accumulator.add({"x": [3], "y": [7]}).fit().coef.tolist()
    [1.0, 2.0]

    Args:
        formula: As for `fit`, but with no term that must first see all the rows.
        forgetting: Each new row multiplies the weight of those before it by this. 1 forgets nothing.
        weights: The name of a column of weights.
        intercept, weight_kind, missing, collinear: As for `fit`, but gaps cannot be filled.
    """

    settings: Settings
    _state: _State

    def __init__(
        self,
        formula: str,
        *,
        forgetting: float = 1.0,
        intercept: bool = True,
        weights: str | None = None,
        weight_kind: str = "precision",
        missing: str = "drop",
        collinear: str = "auto",
    ) -> None:
        if not isinstance(formula, str):
            raise LeastwiseError('An accumulator takes a formula, as in Accumulator("y ~ x").')
        parse_formula(formula)  # so that a slip is reported here, and not at the first batch
        if (
            isinstance(forgetting, bool)
            or not isinstance(forgetting, numbers.Real)
            or not 0 < forgetting <= 1
        ):
            raise LeastwiseError(
                f"forgetting must be above 0 and at most 1, such as 0.999, not {quoted(forgetting)}."
            )
        if not isinstance(weights, str | None):
            raise LeastwiseError("Put the weights in a column of each batch, and give that column's name.")
        if missing == "fill":
            raise LeastwiseError(
                'missing="fill" needs the medians of all the rows, which an accumulator never has. Fill the '
                'gaps in each batch yourself, or choose "drop".'
            )
        treatment = Treatment(weights, weight_kind, missing, collinear)
        self.settings = Settings(formula, intercept, treatment, float(forgetting))
        self._state = _State(Running(Census()), treatment, Provenance())

    @property
    def formula(self) -> str:
        return self.settings.formula

    @property
    def n_rows(self) -> int:
        """The usable rows that have been added."""
        return self._state.running.census.rows

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return self._state.running.census.dropped

    def __repr__(self) -> str:
        return f"<Accumulator {printable(self.formula)}: {self.n_rows:,} rows>"

    def add(self, batch: Any) -> Accumulator:
        """Add the rows of a frame, a file or any other table. After an error, nothing has been added."""
        settings, (running, treatment, provenance) = self.settings, self._state
        source = require_table(batch).following(provenance)
        if running.based is None:
            given = Given(settings.treatment.weights, None, settings.intercept)
            prepared = prepare(settings.formula, _FirstBatch(source), given, settings.treatment)
            design, treatment = prepared.problem.design, prepared.problem.treatment
            provenance = replace(provenance, left_out=prepared.left_out)
        else:
            design = running.based.design
        summariser = Summariser(design, treatment, settings.forgetting)
        names = list(design.request(summariser.reading))
        running = summariser.extend(running, with_names(source, names))
        provenance = _both(provenance, Provenance.of(source, names))
        self._state = _State(running, treatment, provenance)
        return self

    def merge(self, other: Accumulator) -> Accumulator:
        """Add the rows of another, which is left as it was. With forgetting, they count as the newer ones."""
        if not isinstance(other, Accumulator):
            raise LeastwiseError(
                f"merge takes an accumulator, not {type(other).__name__}. For rows, use add."
            )
        ours, theirs = self._state, other._state
        self._check_alike(other)
        self._state = _State(
            ours.running.merge(theirs.running, self.settings.forgetting),
            (theirs if ours.running.based is None else ours).treatment,
            _both(ours.provenance, theirs.provenance),
        )
        return self

    def fit(self) -> Any:
        """The `Model` for the rows so far; for several targets, `Models`."""
        running, treatment, provenance = self._state
        if running.based is None:
            if running.census.dropped or running.census.weightless:
                raise no_rows(running.census, "the accumulator")
            raise LeastwiseError("The accumulator has no rows to fit. Add a batch first.")
        solutions = solve_running(running, treatment.collinear, self.settings.forgetting)
        models = tuple(Model(settled(each), treatment, provenance=provenance) for each in solutions)
        return models[0] if len(models) == 1 else Models(models)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, all or nothing. `load` reads it, ready for more batches."""
        saved.save(path, ACCUMULATOR_FORMAT, SavedAccumulator.of(self))

    def _check_alike(self, other: Accumulator) -> None:
        one, two = self.settings.options(), other.settings.options()
        differing = [name for name in one if one[name] != two[name]]
        ours, theirs = self._state.running.based, other._state.running.based
        if ours is None or theirs is None:
            same = self.settings.has_formula(other.formula)
        else:
            same = _terms(ours.design) == _terms(theirs.design)
        if differing or not same:
            what = differing[0] if differing else "their terms, or in the kinds of their columns"
            raise LeastwiseError(
                f"Cannot merge {quoted(self.formula)} with {quoted(other.formula)}: they differ in {what}. "
                "Make both with the same formula and options, on columns of the same kinds."
            )


class _State(NamedTuple):
    """Replaced whole, so that a batch that fails halfway leaves no trace."""

    running: Running
    treatment: Treatment  # with the weights' column as the data spells it
    provenance: Provenance


@dataclass(frozen=True)
class _SavedSums:
    design: FormulaDesign
    origin: Origin
    gram: Floats
    levels: tuple[Seen, ...]
    tables: tuple[Table, ...]  # in the order of `gram_keys`
    cancelled: Floats | None


@dataclass(frozen=True)
class SavedAccumulator:
    settings: Settings
    treatment: Treatment
    provenance: Provenance
    census: Census
    sums: _SavedSums | None
    storage: Storage | None
    steps: int
    count: float

    @staticmethod
    def of(accumulator: Accumulator) -> SavedAccumulator:
        (running, treatment, provenance), sums, ranges = accumulator._state, None, {}
        if (based := running.based) is not None:
            design, moments = based.design, based.moments
            assert isinstance(design, FormulaDesign)
            tables = tuple(moments.tables[key] for key in gram_keys(tuple(design.slots)))
            sums = _SavedSums(design, based.origin, moments.gram, moments.levels, tables, based.cancelled)
            ranges = {name: span for name, span in running.census.ranges.items() if name in design.inputs}
        census = replace(running.census, ranges=ranges)
        return SavedAccumulator(
            accumulator.settings,
            treatment,
            provenance,
            census,
            sums,
            running.storage,
            running.steps,
            running.count,
        )

    def opened(self) -> Accumulator:
        based, accumulator = None, Accumulator(self.settings.formula)
        if (sums := self.sums) is not None:
            tables = dict(zip(gram_keys(tuple(sums.design.slots)), sums.tables, strict=True))
            based = Based(
                sums.design, sums.origin, Moments(Census(), sums.gram, sums.levels, tables), sums.cancelled
            )
        running = Running(self.census, based, self.storage, self.steps, self.count)
        accumulator.settings = self.settings
        accumulator._state = _State(running, self.treatment, self.provenance)
        return accumulator


class _FirstBatch(Source):
    """What the design is built from. It must not learn from these rows what it should learn from all."""

    def __init__(self, inner: Source) -> None:
        self.inner, self.name, self.in_memory = inner, inner.name, inner.in_memory

    @property
    def kinds(self) -> Mapping[str, Kind]:
        return self.inner.kinds

    @property
    def rows(self) -> int:
        return self.inner.rows

    def parts(self, request: Request) -> Iterable[Part]:
        return self.inner.parts(request)

    def sample(self, request: Request) -> Batch:
        return self.inner.sample(request)

    def identifiers(self) -> Mapping[str, str]:
        found = self.inner.identifiers()
        return {
            c: why for c, why in found.items() if self.kinds[c] != "text" or self.rows >= _ROWS_TO_KNOW_AN_ID
        }

    def require_rereading(self, reason: str) -> None:
        raise LeastwiseError(
            f"{reason} must see all the rows first, which an accumulator never does. Give it what it would "
            "learn, as in poly(x, 3, raw=TRUE), scale(x, center=10, scale=2) or "
            "ns(x, knots=c(20, 40), Boundary.knots=c(0, 100))."
        )


def _terms(design: Any) -> Any:
    return design.responses, design.variables, design.intercept, design.offsets, design.vocabulary


def _both(one: Provenance, other: Provenance) -> Provenance:
    """The newest guesses about reading, and the conventions of both."""
    assumptions, left_out = other.assumptions or one.assumptions, one.left_out or other.left_out
    return replace(one.updated(other), assumptions=assumptions, left_out=left_out)
