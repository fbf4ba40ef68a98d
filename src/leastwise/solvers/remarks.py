"""What the summary says about a penalty, the choice of its strength, and bounds."""

import numpy as np

from leastwise.arrays import Floats
from leastwise.options.penalty import Penalty, Search
from leastwise.solvers.path import Errors, Path


def penalty_remark(used: Penalty, slopes: Floats) -> str:
    ratio = f" and l1_ratio {used.l1_ratio:g}" if 0 < used.l1_ratio < 1 else ""
    columns = "standardised columns" if used.standardize else "the columns as they are"
    kept = f"; {np.count_nonzero(slopes):,} of {len(slopes):,} slopes are not zero" if used.l1_ratio else ""
    return f"Penalty: {used.name} of strength {used.strength:.4g}{ratio}, on {columns}{kept}."


def choice_remarks(search: Search, path: Path, errors: Errors) -> list[str]:
    rmse, count = errors.columns(path.unit)["rmse"][path.chosen], len(path.strengths)
    digits = ".0f" if 1e4 <= rmse < 1e8 else ".4g"
    rule = (
        "has the least error"
        if search.rule == "min"
        else "is the strongest within a standard error of the best"
    )
    folds = search.folds or "each row left out in turn"
    said = [f"Of {count:,} strengths, it {rule} over {folds}: RMSE {rmse:{digits}}."]
    if count > 1 and path.chosen == count - 1:
        said.append("It is the weakest that was tried, so less penalty, or none, may do better.")
    return said


def bounds_remark(used: Penalty, slopes: Floats, lower: Floats, upper: Floats) -> str:
    # The lasso pins one of two levels, which is no user's bound.
    given = (lower < upper) | (used.l1_ratio < 1)
    count = np.count_nonzero(given & ((slopes == lower) | (slopes == upper)))
    return f"{count:,} of {len(slopes):,} slopes {'is' if count == 1 else 'are'} at a bound."
