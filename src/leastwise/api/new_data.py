"""New rows for a fitted model, as a source."""

from typing import Any

import numpy as np

from leastwise.api.prepare import WEIGHTS
from leastwise.design.formula_design import FormulaDesign
from leastwise.errors import LeastwiseError
from leastwise.model.result import Result
from leastwise.sources.batch import Request
from leastwise.sources.matrix import as_numbers, feature_name, is_sparse, matrix_source
from leastwise.sources.numpy_columns import library_of
from leastwise.sources.renamed import with_names
from leastwise.sources.resolve import columns_source, require_table, table_source
from leastwise.sources.source import Source


def new_source(
    result: Result, data: Any, y: Any = None, weights: Any = None, targets: bool = False
) -> tuple[Source, str | None]:
    """The source, and its column of weights: those given, or else the one that the fit used, if it is there.

    `y` goes with a model that was fitted on X and y. With `targets`, the rows must have a target.
    """
    design, used = result.solution.layout.design, result.treatment.weights
    positional = not isinstance(design, FormulaDesign) or design.positional
    if positional and targets and y is None:
        raise LeastwiseError("This model was fitted on X and y, so give both here too.")
    if y is not None and not positional:
        raise LeastwiseError("This model has a formula, so the target comes from the data. Leave out y.")
    values = None if y is None else _targets(result, y)
    if not isinstance(design, FormulaDesign):
        arrays = {"X": _matrix(data, design.dense), "y": values, "weights": weights}
        if weights is not None:
            arrays["weights"] = as_numbers("weights", weights, 1)
        source = matrix_source({name: array for name, array in arrays.items() if array is not None})
        return source, None if weights is None else "weights"
    if positional and table_source(data) is None:
        X = _matrix(data, len(design.inputs))
        source = columns_source(X.toarray() if is_sparse(X) else X, design.inputs)
    else:
        source = require_table(data).following(result.provenance)
    source = with_names(source, design.inputs + (design.outputs if targets and not positional else []))
    arrays = {} if values is None else {name: values[:, j] for j, name in enumerate(design.outputs)}
    column = used if used is not None and used in source.kinds else None
    if isinstance(weights, str):
        column = source.find(weights)
    elif weights is not None:
        column, arrays[WEIGHTS] = WEIGHTS, weights
    return source.joined(arrays) if arrays else source, column


def reusable(data: Any) -> Any:
    """The data in a form that can be given twice. Standard input and Arrow streams open only once."""
    source = None if library_of(data) == "dask" else table_source(data)
    return data if source is None else source


def _targets(result: Result, y: Any) -> Any:
    """One of several models takes its own target alone, or all of them."""
    values, count = as_numbers("y", y), len(result.solution.layout.design.targets)
    if values.shape[1] not in (1, count):
        raise LeastwiseError(f"y has {values.shape[1]} columns, but the model was fitted on {count}.")
    return values if values.shape[1] == count else np.broadcast_to(values, (len(values), count))


def _matrix(data: Any, columns: int) -> Any:
    if (table := None if type(data) is np.ndarray else table_source(data)) is not None:
        names = [feature_name(j) for j in range(columns)]
        names = names if all(name in table.kinds for name in names) else list(table.kinds)
        if library_of(data) == "dask":  # it stays lazy
            data = data.rename(columns=str)[names]
        else:
            request: Request = dict.fromkeys(names, "number")
            parts = table.map(
                request, lambda batch: np.column_stack([batch.columns[name].values for name in names])
            )
            data = np.concatenate(list(parts))
    flat = not is_sparse(data) and (np.isscalar(data) or _is_vector(data))
    X = as_numbers("X", [data] if np.isscalar(data) else data)
    if flat and columns > 1 and X.shape[0] == columns:  # one row
        X = X.T
    if X.shape[1] != columns:
        raise LeastwiseError(
            f"The model has {columns:,} features, but X has shape {X.shape}. Give a row of {columns:,} "
            "values for each prediction, without a column of ones."
        )
    return X


def _is_vector(data: Any) -> bool:
    return getattr(data, "ndim", 0) == 1 or (isinstance(data, list | tuple) and all(map(np.isscalar, data)))
