"""`model.score`."""

from functools import partial
from typing import Any

from leastwise.api.new_data import new_source, reusable
from leastwise.api.predicting import observed
from leastwise.errors import LeastwiseError
from leastwise.model.distributions import check_level
from leastwise.model.predict import Predictor
from leastwise.model.result import Result
from leastwise.model.score import Score, Tally
from leastwise.sources.source import merge_in_tree


def score(model: Result, data: Any, y: Any, weights: Any, level: float, unseen: str, scale: str) -> Score:
    """One pass over the rows, none of which is kept."""
    check_level(level)
    interval, precision = "prediction" if model.solution.geometry else None, None
    if interval and (weights is not None or model.treatment.weights) and not model.treatment.frequency:
        data = reusable(data)
        precision = new_source(model, data, y, weights, targets=True)[1]
    step = partial(Tally.of, Predictor(model, unseen, scale, interval, level, precision))
    tally = merge_in_tree(observed(model, data, y, weights, step, unseen), Tally.merge)
    if not tally.rows:
        raise LeastwiseError(
            f"There are no rows to score: of {tally.dropped:,}, none has a target and a prediction. Check "
            "for missing values and unseen levels."
        )
    return tally.score(model.unit, level)
