"""What a caller passes to `fit`, as a problem."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leastwise.design.build import build_design, formula_on
from leastwise.design.matrix_design import MatrixDesign
from leastwise.errors import LeastwiseError, printable, quoted
from leastwise.formula.syntax import Call, Name, Node
from leastwise.formula.terms import Formula
from leastwise.model.result import Provenance
from leastwise.moments.problem import Problem
from leastwise.options.fit import Treatment
from leastwise.sources.matrix import as_numbers, feature_name, matrix_source
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.resolve import columns_source, require_table, table_source
from leastwise.sources.source import Source

WEIGHTS = "(weights)"  # the column that an array of weights becomes


@dataclass(frozen=True, slots=True)
class Given:
    """The arguments that may be a column's name or its values, and others that shape the design."""

    weights: Any = None
    cluster: Any = None
    intercept: bool = True
    coding: str = "centred"
    reserved: Sequence[str] = ()  # more columns that `.` must pass over
    client: Any = None  # Dask's


@dataclass(frozen=True, slots=True)
class Prepared:
    problem: Problem
    several: bool  # targets, even if there is only one
    left_out: tuple[str, ...] = ()

    def provenance(self) -> Provenance:
        """Ask after the fit: a file's assumptions grow as it is read."""
        problem = self.problem
        return Provenance.of(problem.source, problem.design.request(problem.reading), self.left_out)


def prepare(first: Any, second: Any, given: Given, treatment: Treatment) -> Prepared:
    """`first` and `second` are a formula and its data, or X and y. Weights and clusters come from `given`."""
    if second is None:
        raise LeastwiseError(
            'Give a formula and its data, as in fit("y ~ x", data), or features and a target: fit(X, y).'
        )
    if not isinstance(given.intercept, bool | np.bool_):
        raise LeastwiseError(f"intercept must be True or False, not {quoted(given.intercept)}.")
    if isinstance(first, str):
        return _with_formula(first, _run_by(given.client, require_table(second)), given, treatment)
    if isinstance(second, str):
        raise LeastwiseError('The formula comes first, and the data second, as in fit("y ~ x", data).')
    if (table := None if type(first) is np.ndarray else table_source(first)) is not None:
        return _with_table(_run_by(given.client, table), second, given, treatment)
    X, y = as_numbers("X", first), as_numbers("y", second)
    if treatment.missing == "fill":
        if not isinstance(X, np.ndarray):
            raise LeastwiseError(
                'missing="fill" needs a NumPy array, a frame or a file. Fill the gaps in X first.'
            )
        return _with_table(
            columns_source(X, [feature_name(j) for j in range(X.shape[1])]), second, given, treatment
        )
    arrays = {"X": X, "y": y}
    if isinstance(given.weights, str):
        raise LeastwiseError("Arrays have no named columns. Give the weights as an array.")
    if given.weights is not None:
        arrays["weights"] = as_numbers("weights", given.weights, 1)
        treatment = replace(treatment, weights="weights")
    source = _run_by(given.client, matrix_source(arrays))
    if given.cluster is not None:
        source, named = with_columns(source, replace(given, weights=None), treatment)
        treatment = replace(treatment, cluster=named.cluster)
    several = np.ndim(second) == 2
    design = MatrixDesign(X.shape[1], _target_names(second, y.shape[1], several), bool(given.intercept))
    return Prepared(Problem(source, design, treatment), several and y.shape[1] > 1)


def _run_by(client: Any, source: Source) -> Source:
    if client is None:
        return source
    from leastwise.sources.dask_source import on_cluster

    return on_cluster(source, client)


def with_columns(source: Source, given: Given, treatment: Treatment) -> tuple[Source, Treatment]:
    """Weights and clusters that were given as values become columns of the source."""
    if given.weights is None and given.cluster is None:
        return source, treatment
    arrays: dict[str, Any] = {}

    def column(name: str, value: Any) -> str:
        if isinstance(value, str):
            return source.find(value)
        arrays[name] = value
        return name

    weights = None if given.weights is None else column(WEIGHTS, given.weights)
    ways = _ways(given.cluster, source.rows)
    cluster = tuple(
        column("(cluster)" if len(ways) == 1 else f"(cluster {k + 1})", way) for k, way in enumerate(ways)
    )
    source = source.joined(arrays) if arrays else source
    if weights is not None and source.kinds[weights] in ("text", "date"):
        raise LeastwiseError(f"The weights, {quoted(weights)}, are not numbers.")
    return source, replace(treatment, weights=weights, cluster=cluster)


def _ways(cluster: Any, rows: int) -> Sequence[Any]:
    """One name or array, a list of them, or a table of two columns."""
    if cluster is None or isinstance(cluster, str):
        return () if cluster is None else [cluster]
    if isinstance(cluster, list | tuple):
        return cluster if len(cluster) <= 3 and len(cluster) != rows else [cluster]
    if len(getattr(cluster, "shape", ())) == 2 and library_of(cluster) != "dask":
        return (
            list(cluster.T)
            if isinstance(cluster, np.ndarray)
            else [cluster[name] for name in cluster.columns]
        )
    return [cluster]


def _with_formula(text: str, source: Source, given: Given, treatment: Treatment) -> Prepared:
    source, treatment = with_columns(source, given, treatment)
    reserved = {treatment.weights, *treatment.cluster, *given.reserved}
    formula, left_out = formula_on(text, source, {name for name in reserved if name is not None})
    formula = formula if given.intercept else replace(formula, intercept=False)
    design = build_design(text, formula, source, given.coding, treatment.missing == "fill")
    said = tuple(f". leaves out {quoted(printable(name))} ({reason})" for name, reason in left_out.items())
    return Prepared(Problem(source, design, treatment), len(design.targets) > 1, said)


def _with_table(table: Source, y: Any, given: Given, treatment: Treatment) -> Prepared:
    """X is a frame: each column is a term, and the targets are laid beside them."""
    features, values = list(table.kinds), as_numbers("y", y)
    names = _target_names(y, values.shape[1], np.ndim(y) == 2)
    names = tuple(f"({name})" if name in features else name for name in names)
    source, treatment = with_columns(table, given, treatment)
    source = source.joined({name: values[:, j] for j, name in enumerate(names)})
    response: Node = Call("cbind", tuple(map(Name, names)))
    terms = tuple(
        (Name(name),) for name in features if name != treatment.weights and name not in treatment.cluster
    )
    design = build_design(
        "", Formula(response, terms, bool(given.intercept)), source, given.coding, treatment.missing == "fill"
    )
    return Prepared(Problem(source, replace(design, positional=True), treatment), len(names) > 1)


def _target_names(y: Any, count: int, several: bool) -> tuple[str, ...]:
    if not count:
        raise LeastwiseError("y has no columns. Give a target.")
    if type(y) is not np.ndarray and library_of(y) in ("pandas", "polars"):
        names = [str(name) for name in y.columns] if several else [y.name]
        if len(set(names)) == count and all(isinstance(name, str) and name for name in names):
            return tuple(names)
    return ("y",) if count == 1 else tuple(f"y{j + 1}" for j in range(count))
