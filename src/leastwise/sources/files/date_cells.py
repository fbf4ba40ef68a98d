"""Dates and times in their usual spellings, as days since 1970-01-01 in UTC."""

import re
from typing import Literal

import numpy as np
import polars as pl

from leastwise.errors import LeastwiseError, quoted
from leastwise.sources.batch import Numbers, from_integers
from leastwise.sources.files.spellings import BLANKS, MONTHS
from leastwise.sources.polars_columns import column_of

ORDERS = ("dmy", "mdy", "ymd")

_MONTH_NUMBERS = {name: str(n) for n, month in enumerate(MONTHS, 1) for name in (month, month[:3])} | {
    "sept": "9"
}
_PART = "(?:[0-9]{1,4}|" + "|".join(_MONTH_NUMBERS) + ")"
_GAP = r"(?:st|nd|rd|th)?(?:[-/]|[.,]? |\.)"
_SHAPE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?P<a>{_PART})(?P<gap>{_GAP})(?P<b>{_PART})(?:{_GAP}(?P<c>[0-9]{{1,4}}))?"
    r"(?:(?:t|,? +)(?P<hour>[0-9]{1,2}):(?P<minute>[0-5][0-9])"
    r"(?::(?P<second>[0-5][0-9])(?:[.,](?P<fraction>[0-9]{1,9}))?)? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt|(?P<zone>[-+][0-9]{2}):?(?P<zone_minute>[0-9]{2})?)?)?$"
)
# Other spellings, and how each is rewritten to have the shape above.
_REWRITTEN = {
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$": "${1}-${2}-${3}",
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])t([0-9]{2})([0-9]{2})([0-9]{2})": "${1}-${2}-${3}t${4}:${5}:${6}",
    r"^([0-9]{1,2})([a-z]{3})([0-9]{4}|[0-9]{2})(?:[: ]|$)": "${1}-${2}-${3} ",  # SAS and Stata
    r"^[a-z]{3} ([a-z]{3}) +([0-9]{1,2}) ([0-9:]{8}(?: utc| gmt)?) ([0-9]{4})$": "${1} ${2} ${4} ${3}",
    r"^([0-9]{4})年([0-9]{1,2})月([0-9]{1,2})日": "${1}-${2}-${3}",
}
_ROUGH_SHAPE = re.compile(
    r"\d[-/.]\d+[-/.]\d|^\d{4}[-/]\d\d$|^\d\d?/\d{4}$|^\d{8}t\d|\d\D{0,4}[a-z]{3}|[a-z]{3}\D{1,2}\d|\d年",
    re.IGNORECASE,
)
_SECONDS_A_DAY = 86_400


def may_be_date(cell: str) -> bool:
    """A quick test that spares most text the full one."""
    return len(cell) < 60 and _ROUGH_SHAPE.search(cell) is not None


def starts_as_date(cell: str) -> bool:
    return re.match(r"\s*\d{4}-\d\d-\d\d[T ]\d\d?:\d\d", cell) is not None


def has_year_first(cells: pl.Series) -> bool:
    return bool(cells.str.contains(r"^\s*[0-9]{4}").all())


def read_dates(cells: pl.Series, order: str) -> Numbers:
    """NaN where a cell is not a date. `order` counts only for cells that do not show their own."""
    iso = _read_iso(cells)
    if iso is not None:
        return iso
    distinct = cells.drop_nulls().unique()
    if 2 * len(distinct) < len(cells) - 1:  # many rows share a day, and each spelling is worked out once
        codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64).fill_null(-1).to_numpy()
        return read_dates(distinct.extend_constant(None, 1), order).take(codes)
    text = cells.str.strip_chars(BLANKS).str.to_lowercase()
    for spelling, plain in _REWRITTEN.items():
        text = text.str.replace(spelling, plain)
    parts = text.str.strip_chars_end().str.extract_groups(_SHAPE).struct.unnest()
    fields = parts.select(day=_day(order), second=_second(), nanosecond=_whole("fraction", pad=9))
    seconds = fields["day"] * _SECONDS_A_DAY + fields["second"]
    missing = seconds.is_null().to_numpy()
    whole, nanoseconds = seconds.fill_null(0).to_numpy(), fields["nanosecond"].to_numpy()
    per_second = 10**9 if np.abs(whole).max(initial=0) < 9e9 else 10**6  # nanoseconds overflow after 2262
    ticks = whole * per_second + nanoseconds // (10**9 // per_second)
    return from_integers(ticks, missing, _SECONDS_A_DAY * per_second)


def read_formatted(cells: pl.Series, date_format: str) -> Numbers:
    try:
        unit: Literal["ns", "us"] = "ns" if "f" in date_format else "us"
        moments = cells.str.strip_chars().str.to_datetime(
            date_format.replace(".%f", "%.f"), time_unit=unit, strict=False
        )
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise LeastwiseError(
            f"--date-format {quoted(date_format)} cannot be used. Write it like %d/%m/%Y or %Y-%m-%d %H:%M."
        ) from error
    # %Y takes the 24 of 1/2/24 for the year 24.
    return _days(moments.set((moments.dt.year() < 100).fill_null(False), None))


def order_of(date_format: str) -> str | None:
    letters = "".join(re.findall("%-?([dmy])", date_format.lower()))[:3]
    return letters if letters in ORDERS else None


def _days(moments: pl.Series) -> Numbers:
    days = column_of(moments, "date")
    assert isinstance(days, Numbers)
    return days


def _read_iso(cells: pl.Series) -> Numbers | None:
    """The commonest spellings, by a faster route."""
    known = cells.drop_nulls()
    found = (
        re.fullmatch(r"\d{4}-\d\d-\d\d(?:([T ])\d\d:\d\d:\d\d(\.\d{1,6})?(Z?))?", known[0])
        if len(known)
        else None
    )
    if not found or not (known.str.len_bytes() == len(found[0])).all():
        return None
    form = "%Y-%m-%d" + (f"{found[1]}%H:%M:%S{'%.f' if found[2] else ''}{found[3]}" if found[1] else "")
    moments = cells.str.to_datetime(form, time_unit="us", strict=False, cache=False)
    return _days(moments) if moments.null_count() == cells.null_count() else None


def _whole(part: str, pad: int = 0) -> pl.Expr:
    return pl.col(part).str.pad_end(pad, "0").cast(pl.Int64).fill_null(0)


def _day(order: str) -> pl.Expr:
    """Days since 1970 from the parts a, b and c."""
    a, b, c, gap = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("gap")
    length = {name: pl.col(name).str.len_bytes() for name in "abc"}
    a_named, b_named = a >= "a", b >= "a"
    short = length["c"] == 2
    one = pl.lit("1")
    spellings = [
        (
            c.is_null()
            & (length["a"] == 4)
            & ~a_named
            & gap.is_in(["-", "/"])
            & length["b"].is_between(2, 3),
            (a, b, one),
        ),
        (c.is_null() & (a_named | (gap == "/")) & (length["b"] == 4) & ~b_named, (b, a, one)),
        (c.is_null() | (gap.str.ends_with(" ") & ~a_named & ~b_named & (gap != ". ")), None),
        (a_named, (c, a, b)),
        (length["a"] == 4, (a, b, c)),
        (b_named, (c, b, a)),
        (short & (gap == ".") & (length["a"] + length["b"] < 4), None),  # version 1.2.10
    ]
    if order == "ymd":
        spellings.append((short & (length["a"] == 2) & (length["b"] == 2), (a, b, c)))
    else:
        spellings.append((pl.lit(True), (c, b, a) if order == "dmy" else (c, a, b)))
    chosen = pl.lit(None, pl.String)
    for condition, parts in reversed(spellings):
        chosen = pl.when(condition).then(_iso(*parts) if parts else None).otherwise(chosen)
    return chosen.str.to_date("%Y-%m-%d", strict=False).cast(pl.Int64)


def _iso(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
    digits = year.str.len_bytes()
    century = (
        pl.when(digits == 4)
        .then(pl.lit(""))
        .when(digits == 2)
        .then(pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19")))
    )
    return pl.concat_str(century, year, pl.lit("-"), month.replace(_MONTH_NUMBERS), pl.lit("-"), day)


def _second() -> pl.Expr:
    """Seconds since midnight in UTC; null if the hour cannot be."""
    hour, half = _whole("hour"), pl.col("half")
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(hour.is_between(1, 12))
        .then(hour % 12 + (half == "pm").cast(pl.Int64) * 12)
    )
    west = pl.col("zone").str.starts_with("-").fill_null(False)
    offset = _whole("zone") * 60 + pl.when(west).then(-1).otherwise(1) * _whole("zone_minute")
    return (hour * 60 + _whole("minute") - offset) * 60 + _whole("second")
