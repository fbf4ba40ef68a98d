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
INVISIBLE = "\0\ufeff\u200b\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2060"
BLANKS = " \t\r\n\xa0\u2009\u202f\u3000" + INVISIBLE
CURRENCY_SIGNS = "$€£¥₹₩₽₺₪₫₱฿"
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)

_SIGNS = rf"[-+−(\s{CURRENCY_SIGNS}]*"
_NUMBER = rf"{_SIGNS}[.,]?\d+(?:[.,'’]\d+|\s\d{{3}})*\.?(?:e[-+]?\d+)?[-)%\s{CURRENCY_SIGNS}]*"
_MONTH = "(?:" + "|".join(month[:3] for month in MONTHS) + r")[a-z]*\.?"
_DATE = (
    rf"(?:\d+[-/]\d+[-/]\d+|\d+\.\d+\.\d+|\d{{8}}(?=t)|(?:\d+[- ])?{_MONTH}[- ]\d+(?:,? \d+)?)(?:[t ]\d.*)?"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/%°^²³µμ$€£¥].*|[kcmnMG]?(?:m|g|l|L|s|W|Wh|V|A|J|N|Pa|Hz|B|bar|mol)[23]?|[CFKht]"
    r"|(?i:deg ?[cf]?|hpa|psi|ppm|ppb|rpm|mph|hp|ft|in|mi|lbs?|oz|ha|sqft|min|sec|hrs?|yrs?|usd|eur|gbp"
    r"|(?:second|minute|hour|day|week|month|year|dollar|euro|unit|count|meter|metre|degree)s?|percent|pct)"
)
_VALUE = re.compile(rf"{_NUMBER}|{_DATE}|[-+]?inf|true|false", re.IGNORECASE)


def is_value(cell: str) -> bool:
    """Whether a cell looks like a number, a date or a boolean, in any style."""
    return len(cell) < 400 and _VALUE.fullmatch(cell) is not None


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_value(cell)


def is_unit(cell: str) -> bool:
    return len(cell) <= 20 and is_word(cell) and _UNIT.fullmatch(cell) is not None


def clean(text: str) -> str:
    """A name or label without the differences that cannot be seen."""
    if text.isascii() and text.isprintable():
        return text.strip()
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\r\n", "\n")
    return text.strip().strip(INVISIBLE).strip()
