"""Tail areas and quantiles. SciPy is imported when one is first needed."""

from typing import Any

import numpy as np

from leastwise.errors import LeastwiseError, quoted


def t_tails(t: Any, df: Any) -> Any:
    from scipy.special import stdtr

    return 2 * stdtr(df, -np.abs(t))


def check_level(level: object) -> None:
    if not isinstance(level, float | np.floating) or not 0 < level < 1:
        raise LeastwiseError(f"level must be between 0 and 1, such as 0.95, not {quoted(level)}.")


def t_critical(level: float, df: float) -> float:
    """The multiple of a standard error that an interval spans on each side."""
    from scipy.special import stdtrit

    check_level(level)
    return float(-stdtrit(df, (1 - level) / 2)) if df > 0 else np.nan


def f_tail(f: Any, df: Any, df_resid: float) -> Any:
    from scipy.special import fdtrc

    return fdtrc(df, df_resid, f)


def chi_square_tail(x: float, df: float) -> float:
    from scipy.special import chdtrc

    return float(chdtrc(df, x))
