"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (12), 12%."""

import re
from collections import Counter

import numpy as np
import polars as pl

from leastwise.arrays import Floats
from leastwise.sources.batch import EXACT_INTEGERS, Numbers
from leastwise.sources.files.spellings import CURRENCY_SIGNS, INVISIBLE

_CURRENCY = rf"(?:[A-Z]{{0,2}}[{CURRENCY_SIGNS}]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|CNY|kr\.?|Rs\.?|zł|Kč)"
_ACCOUNTING_ZERO = rf"^(?:{_CURRENCY} *-|- *{_CURRENCY})$"
_SCALES = ("%", "‰", "k", "K", "m", "M", "mn", "B", "bn")
_LOOKALIKES = {
    **{chr(0xFF10 + digit): str(digit) for digit in range(10)},
    **dict.fromkeys("−–－", "-"),
    **dict.fromkeys("\xa0\u202f\u2009", " "),
    **dict.fromkeys(INVISIBLE, ""),
    "．": ".",
    "’": "'",
}
_WITH_UNIT = re.compile(
    r"[-+−(\s]*+(kr\.|Rs\.|[^\d\s.,()+−-]*+)[-+−(\s]*+"  # a unit before
    r"[.,]?\d(?:[\d.,'’\s]*\d)?"
    r"\s*+([^\d\s.,()+−-][^\d\s()]{0,9})?[-)\s]*"  # or after
)
_FEW_LEVELS = 8  # "2 bed" and "3 bed" are labels; many such values are measurements


def read_numbers(cells: pl.Series, mark: str, unit: str = "") -> Numbers:
    """Cells with this decimal mark and unit, correctly rounded; NaN where a cell is not such a number."""
    padded = any(cell != cell.strip() for cell in cells.head(3) if cell)  # spares them the slow way below
    text = _with_point(cells.str.strip_chars() if padded else cells, mark)
    numbers = text.cast(pl.Float64, strict=False)
    if unit in _SCALES:  # beside 12% or 1.5k, a bare number could be on either scale
        numbers = numbers.set((numbers != 0).fill_null(False), None)
    if numbers.null_count() > cells.null_count():
        rest = (numbers.is_null() & cells.is_not_null()).arg_true()
        if cells.gather(rest).str.contains(r"\d|\S *-|- *\S").any():
            respelled = _respell(cells.gather(rest), mark, unit)
            text = text.clone().scatter(rest, respelled)
            numbers = numbers.scatter(rest, respelled.cast(pl.Float64, strict=False))
    values = numbers.to_numpy()
    return Numbers(values, _lost_digits(text, values))


def guess_unit(cells: list[str], share: float) -> str:
    """The sign or word beside the numbers in these distinct cells, which are `share` of their column."""
    found = [match for cell in cells if len(cell) < 100 and (match := _WITH_UNIT.fullmatch(cell))]
    units = Counter(match[1] or match[2] for match in found if match[1] or match[2])
    if not units:
        return ""
    unit, count = units.most_common(1)[0]
    if re.fullmatch(_CURRENCY, unit) or (unit == "%" and share >= 0.5):
        return unit
    # Beside 900 g, 1.5 kg is still a measurement; the cell with the rarer unit is then refused.
    measured = count > _FEW_LEVELS or any(re.search(r"\d[.,]\d", cell) for cell in cells)
    alike = units.total() if len(units) <= 3 and units.total() > _FEW_LEVELS and measured else count
    follows = not any(match[1] for match in found) and alike >= 0.9 * len(cells) and share >= 0.5
    code = len(unit) == 1 and unit.isupper() and not any(" " in cell for cell in cells)  # seat 12A
    code = code and not (unit in _SCALES and any("." in cell for cell in cells))
    return unit if follows and measured and not code and unit not in ("th", "s", "+") else ""


def _with_point(cells: pl.Series, mark: str) -> pl.Series:
    if mark == ".":
        return cells
    return cells.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)


def _respell(cells: pl.Series, mark: str, unit: str) -> pl.Series:
    """The plain spelling of each cell, or null."""
    group = "[. ']" if mark == "," else "[, ']"
    lakhs = "|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+{lakhs})"
    digits = rf"(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)"
    sign = f"(?:{pl.escape_regex(unit)})" if unit else f"[{CURRENCY_SIGNS}]"
    amount = rf"(?:{sign} *)?{digits}(?: *{sign})?" if unit not in _SCALES else f"{digits} *{sign}"
    shape = rf"^(?:[-+]? *{amount}|{amount} *-|\( *{amount} *\)|{sign} *(?:- *{digits}|\( *{digits} *\)))$"
    cell = pl.col("cell")
    bare = cell.str.replace(unit, "", literal=True) if unit else cell
    plain = bare.str.replace_all(f"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
    tidy = cells.str.replace_many(_LOOKALIKES).str.strip_chars()
    return (
        pl.DataFrame({"cell": tidy, "plain": _with_point(tidy, mark) if unit not in _SCALES else None})
        .select(
            pl.when(cell.str.contains(shape))
            .then(pl.when(bare.str.contains("[-(]")).then("-" + plain).otherwise(plain))
            .when(cell.str.contains(_ACCOUNTING_ZERO))
            .then(pl.lit("0"))
            .otherwise(pl.col("plain").cast(pl.String))
        )
        .to_series()
    )


def _lost_digits(text: pl.Series, values: Floats) -> Floats | None:
    """What float64 could not hold of long whole numbers."""
    long = np.flatnonzero((np.abs(values) >= EXACT_INTEGERS) & (np.abs(values) < 1e37))
    if not len(long):
        return None
    exact = text.gather(long).str.replace(r"\.0*$", "").cast(pl.Int128, strict=False)
    low = np.zeros(len(values))
    low[long] = (exact - pl.Series(values[long]).cast(pl.Int128)).cast(pl.Float64).fill_null(0).to_numpy()
    return low if low.any() else None
