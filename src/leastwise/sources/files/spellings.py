"""Words and shapes that cells have, for judging them one at a time."""

import re
import unicodedata

# These apply to numbers, dates and booleans only: in a text column, NA may be Namibia.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "-nan", "nat", "null", "none", "missing", "<na>", "\\n"}
    | {"?", ".", "..", "-", "--", "---", "–", "—"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
TRUTH = {
    **dict.fromkeys(("true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n"), 0.0),
}
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₱฿"
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_SIGNS = rf"[-+−(\s{CURRENCY_SIGNS}]*"
_NUMBER = rf"{_SIGNS}[.,]?\d+(?:[.,'’\s]\d+)*\.?(?:e[-+]?\d+)?[-)%\s{CURRENCY_SIGNS}]*"
_MONTH = "(?:" + "|".join(month[:3] for month in MONTHS) + r")[a-z]*\.?"
_DATE = (
    rf"(?:\d+[-/]\d+[-/]\d+|\d+\.\d+\.\d+|\d{{8}}(?=t)|(?:\d+[- ])?{_MONTH}[- ]\d+(?:,? \d+)?)(?:[t ]\d.*)?"
)
_VALUE = re.compile(rf"{_NUMBER}|{_DATE}|[-+]?inf|true|false", re.IGNORECASE)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a boolean, in any style."""
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def clean(text: str) -> str:
    """A name or label without the differences that cannot be seen."""
    if text.isascii() and text.isprintable():
        return text.strip()
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\r\n", "\n")
    return text.strip().strip("\0\ufeff\u200b").strip()
