"""scikit-learn's `cv` argument, as the folds of our penalised solvers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing

from leastwise.arrays import Floats, Ints
from leastwise.errors import LeastwiseError, listed
from leastwise.options.folds import Folds
from leastwise.options.penalty import Penalty, Search
from leastwise.sklearn.data import Data
from leastwise.solvers.folded import Folded, read_folded
from leastwise.solvers.tracer import Tracer
from leastwise.solvers.training import Trace

_MOST_IN_ONE_PASS = 200


@dataclass(frozen=True)
class Validation:
    """Splits that are a partition of the rows share one pass. Any others are read one by one."""

    data: Data
    penalty: Penalty
    splits: list[tuple[Any, Any]]  # the rows to train on, and to test on
    shared: Folded | None

    @staticmethod
    def of(data: Data, penalty: Penalty, cv: Any, options: dict[str, Any]) -> Validation:
        rows, cv = len(data.y), 5 if cv is None else cv
        if isinstance(cv, Integral) and 2 <= int(cv) <= _MOST_IN_ONE_PASS:
            if rows < (count := int(cv)):
                raise LeastwiseError(
                    f"cv={cv} needs that many rows, but n_samples={rows}. Choose fewer folds."
                )
            ends = np.cumsum([0, *(rows // count + (np.arange(count) < rows % count))]).tolist()
            splits: list[Any] = [(None, slice(ends[k], ends[k + 1])) for k in range(count)]
            folds: Folds | None = Folds(count, "blocks")
        else:
            every = np.arange(rows)
            splits = [(every[a], every[b]) for a, b in check_cv(cv).split(data.X, data.y, **options)]
            folds = _as_partition(splits, rows)
        if data.weights is not None:  # a fold with no weight has nothing to say
            splits = [split for split in splits if data.weights[split[1]].any()]
        if not splits:
            raise LeastwiseError(
                "cv gave no split with rows to test on. If it is a generator, make it a list."
            )
        return Validation(data, penalty, splits, _read(data, penalty, folds) if folds else None)

    def whole(self) -> Folded:
        return self.shared or _read(self.data, self.penalty, None)

    def __iter__(self) -> Iterator[Folded]:
        """Between them, their splits are ours, in order."""
        if self.shared:
            yield self.shared
            return
        for train, test in self.splits:
            folds = Folds(2, "given", numbers=np.repeat(np.array([0, 1], np.uint16), [len(test), len(train)]))
            folded = _read(self.data.rows(np.concatenate([test, train])), self.penalty, folds)
            yield replace(folded, splits=lambda both=folded.splits: islice(both(), 1))  # type: ignore[misc]


def routed(estimator: Any, sample_weight: Any, params: dict[str, Any]) -> Any:
    """The metadata for each of an estimator's helpers; None unless scikit-learn's routing is on."""
    if get_config()["enable_metadata_routing"]:
        return process_routing(estimator, "fit", sample_weight=sample_weight, **params)
    if params:
        raise LeastwiseError(
            f"fit takes {listed(params)} only after sklearn.set_config(enable_metadata_routing=True)."
        )
    return None


def traced_coefficients(tracer: Tracer, target: int, trace: Trace) -> Floats:
    """A row for each strength, in the data's units, with any intercept first."""
    layout, (moving, base) = tracer.costs.layout, tracer.working(target, trace)
    theta = np.zeros((layout.size, len(moving)))
    theta[trace.columns] = moving.T
    return layout.coefficients(base[None][: layout.bases], theta, target).T


def _read(data: Data, penalty: Penalty, folds: Folds | None) -> Folded:
    return read_folded(data.problem, replace(penalty, search=Search(folds=folds)))


def _as_partition(splits: list[tuple[Ints, Ints]], rows: int) -> Folds | None:
    """If every row is tested once, by a fit on all the rows outside its fold."""
    if not 2 <= len(splits) <= _MOST_IN_ONE_PASS or sum(len(test) for _, test in splits) != rows:
        return None
    numbers = np.full(rows, -1)
    for fold, (train, test) in enumerate(splits):
        covered = np.zeros(rows, bool)
        covered[train] = covered[test] = True
        if not len(test) or len(train) + len(test) != rows or not covered.all():
            return None
        numbers[test] = fold
    return Folds(len(splits), "given", numbers=numbers.astype(np.uint16)) if numbers.min() == 0 else None
