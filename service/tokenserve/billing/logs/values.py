"""Counts and times, as programs and spreadsheets write them."""

import re
import unicodedata
import warnings
from datetime import UTC, datetime, timedelta
from decimal import Decimal, InvalidOperation
from functools import lru_cache

from tokenserve.errors import BadValue, UnclearValue

MOST_TOKENS = 1 << 40
MOST_DIGITS = len(str(MOST_TOKENS))
THOUSANDS = re.compile(r"[1-9]\d{0,2}(?P<mark>[,.' ’])\d{3}(?:(?P=mark)\d{3})*(?P<zeros>(?!(?P=mark))[.,]0+)?")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
SPREADSHEET_EPOCH = datetime(1899, 12, 30, tzinfo=UTC)
SPREADSHEET_DAYS = range(36_526, 73_051)  # The years 2000 to 2099.
YEAR_FIRST, DOTTED = re.compile(r"\d{4}\D"), re.compile(r"\d\d?\.\d\d?\.")
NUMBER = re.compile(r"\d+(?:\.\d+)?(?:[eE]\+?\d\d?)?")
NUMBER_WITH_EXPONENT = re.compile(r"\d{1,15}(?:\.\d{1,30})?(?:[eE]-\d\d?)?")
# How databases and data frames write an empty cell.
NULLS = frozenset(("", "-", "NULL", "null", "None", "NaN", "nan", "NA", "<NA>", "N/A", "n/a", "\\N"))
# dateutil reads UTC-5 as POSIX does, as five hours ahead. JavaScript adds the zone's name in brackets.
AROUND_AN_OFFSET = re.compile(r"(?:UTC|GMT)(?=[+-]\d)| \([^()]*\)$")


def is_true(value: object) -> bool:
    return str(value).strip().lower() in ("true", "t", "yes", "y", "1")


def count_of(value: object, name: str) -> int:
    """
    >>> [count_of(value, "tokens") for value in (12.0, "12", "1,234", "1.234.567", "1 234,0", "1.2e3")]
    [12, 12, 1234, 1234567, 1234, 1200]
    """
    number = _number_in(value, name) if isinstance(value, str) else value
    if type(number) not in (int, float, Decimal) or not 0 <= number < MOST_TOKENS or number % 1:  # type: ignore[operator]
        raise BadValue(f"{name} is not a whole number of tokens", value)
    return int(number)  # type: ignore[call-overload,no-any-return]


def _number_in(text: str, name: str) -> Decimal | None:
    text = unicodedata.normalize("NFKC", text).strip()
    if grouped := THOUSANDS.fullmatch(text):
        if text.endswith(".000") and text.count(".") == 1:
            raise UnclearValue(f"{name} may be in thousands or have decimals", text, "save it without separators")
        text = text[: grouped.start("zeros") if grouped["zeros"] else None].replace(grouped["mark"], "")
    try:
        number = Decimal(text.replace(",", "."))
    except InvalidOperation:
        return None
    return number if number.is_finite() else None


def dollars_in(value: object) -> Decimal | None:
    """A cost that a log records. Writers that do not know a model's price give 0, which is taken for no cost at all.

    >>> [dollars_in(value) for value in (0.1, "$0.25", 0, "unknown")]
    [Decimal('0.1'), Decimal('0.25'), None, None]
    """
    if type(value) not in (int, float, str, Decimal) or not NUMBER_WITH_EXPONENT.fullmatch(
        text := str(value).strip(" $")
    ):
        return None
    return Decimal(text) or None


def moment_of(value: object, name: str, format: str | None = None) -> datetime:
    """In UTC, which is also taken for a time that has no zone. `format` is strptime's.

    >>> spellings = (1794700800, "2026-11-15", "15.11.2026", 46341, "Nov 15, 2026")
    >>> {moment_of(each, "time").isoformat() for each in spellings}
    {'2026-11-15T00:00:00+00:00'}
    """
    try:
        if type(value) is str and value[4:11:3] == "--T" and value[-1] == "Z" and not format:
            return datetime.fromisoformat(value)  # Most logs have this form, and the rest of this takes twice as long.
        if isinstance(value, dict) and len(value) == 1 and "$date" in value:
            value = value["$date"]
        if isinstance(value, str):
            moment = _parsed(value.strip(), name, format)
        elif type(value) in (int, float):
            moment = _from_number(float(value))  # type: ignore[arg-type]
        else:
            raise ValueError
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError, UserWarning, RuntimeWarning):
        remedy = "give its form with --date-format, or name another field with --time-field"
        raise BadValue(f"{name} is not a date", value, remedy) from None


def _parsed(text: str, name: str, format: str | None) -> datetime:
    if format:
        return datetime.strptime(text, format)
    if text[4:5] != "-" and NUMBER.fullmatch(text):
        return _from_number(float(text))
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        return _written_for_people(AROUND_AN_OFFSET.sub("", text[:100]), name)


def _from_number(number: float) -> datetime:
    if int(number) in SPREADSHEET_DAYS:
        return SPREADSHEET_EPOCH + timedelta(days=number)
    if 2000_00_00 < number < 2100_00_00:
        return datetime.strptime(str(int(number)), "%Y%m%d")
    # Seconds since 1970, or thousandths, millionths or billionths of them.
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e9 <= number / per_second < 1e10:
            return EPOCH + timedelta(seconds=number / per_second)
    raise ValueError


@lru_cache(maxsize=4096)
def _written_for_people(text: str, name: str) -> datetime:
    from dateutil.parser import parse

    day_first = (False, False) if YEAR_FIRST.match(text) else (True, True) if DOTTED.match(text) else (True, False)
    with warnings.catch_warnings(action="error"):  # It only warns of a time zone that it does not know.
        # The two readings differ if the order is unclear, and also if any part of the date is left to the default.
        first, second = (
            parse(text, dayfirst=order, default=default)
            for order, default in zip(day_first, (datetime(2000, 1, 1), datetime(2004, 3, 3)), strict=True)
        )
    if first == second:
        return first
    if (first.year, first.month, first.day) != (second.year, second.day, second.month):
        raise ValueError
    remedy = "say which with --date-format, such as '%d/%m/%Y %H:%M'"
    raise UnclearValue(f"{name} could have the day or the month first", text, remedy)
