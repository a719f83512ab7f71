"""Settles a cell that can be read in two ways, such as 03/11/2026 or 80.000, by the rest of its table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from tokenserve.base.fields import Json
from tokenserve.base.records.fields import plain_name

YEAR_LAST = re.compile(r"\s*(\d\d?)[/-](\d\d?)[/-](?:20)?(\d\d)(?!\d)(.*)")
POINT_AND_ZEROS = re.compile(r"\s*([1-9]\d{0,2})\.000\s*")
# A count is a whole number, so 1.234 can only be over a thousand.
WITH_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}(?:(?:\.\d{3}){2,}|\.(?!000)\d{3})\s*")
WITH_DECIMALS = re.compile(r"\s*(?:(?:0|\d{4,})\.0+|\d+\.00?)\s*")
ABOUT_TOKENS = re.compile(r"token|cache|evalcount|input|output")
ABOUT_MONEY = re.compile(r"cost|price|usd")
MOST_DATE_COLUMNS = 100


class LocaleHints:
    """
    >>> rows = [{"day": "03/11/2026", "input_tokens": "80.000"}, {"day": "25/11/2026", "input_tokens": "1.234"}]
    >>> LocaleHints(rows).clarified(rows[0])["input_tokens"], LocaleHints(rows).clear_date("day", "03/11/2026")
    ('80000', '2026-11-03')
    """

    def __init__(self, rows: Iterable[Any]) -> None:
        # What the clear cells show. A set with both answers settles nothing.
        self._has_day_first: dict[str, set[bool]] = defaultdict(set)
        self._points_mark_thousands: set[bool] = set()
        for row in rows:
            if isinstance(row, dict):
                self._learn_from(row)

    def _learn_from(self, row: Json) -> None:
        for column, cell in row.items():
            if not isinstance(cell, str):
                continue
            if _holds_counts(column):
                if WITH_THOUSANDS.fullmatch(cell) or WITH_DECIMALS.fullmatch(cell):
                    self._points_mark_thousands.add(not WITH_DECIMALS.fullmatch(cell))
            elif (date := YEAR_LAST.match(cell)) and len(self._has_day_first) < MOST_DATE_COLUMNS:
                first, second = int(date[1]), int(date[2])
                if max(first, second) > 12:
                    self._has_day_first[column].add(first > 12)

    def clarified(self, row: Json) -> Json:
        """The row, with those of its unclear counts that can be settled written clearly."""
        counts = (column for column, cell in row.items() if isinstance(cell, str) and _holds_counts(column))
        return row | {column: self._clear_count(row[column]) for column in counts}

    def _clear_count(self, cell: str) -> str:
        if len(self._points_mark_thousands) != 1 or not (count := POINT_AND_ZEROS.fullmatch(cell)):
            return cell
        return f"{count[1]}000" if True in self._points_mark_thousands else count[1]

    def clear_date(self, column: str, cell: str) -> str:
        shown = self._has_day_first.get(column, set())
        if len(shown) != 1 or not (date := YEAR_LAST.match(cell)):
            return cell
        day, month = (date[1], date[2]) if True in shown else (date[2], date[1])
        return f"20{date[3]}-{month:0>2}-{day:0>2}{date[4]}"


def _holds_counts(column: str) -> bool:
    name = plain_name(column)
    return bool(ABOUT_TOKENS.search(name)) and not ABOUT_MONEY.search(name)
