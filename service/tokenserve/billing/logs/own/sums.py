"""Tells the rows of a user's own log that are not calls, but sums of other rows or totals so far."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tokenserve.billing.logs.calls import Call, Note
from tokenserve.billing.logs.formats.base import Found
from tokenserve.billing.logs.own.usage_names import unit_spelled
from tokenserve.billing.pricing.list_prices import usual_seller
from tokenserve.catalog import published
from tokenserve.catalog.model_names import unpublished_maker
from tokenserve.errors import InvalidLog, excerpt

TOTALS_LABEL = re.compile(r"\s*(?:totals?|subtotal|sum|.{,100} total)[ :]*", re.IGNORECASE)
MARGIN_LABEL = re.compile("All")  # In a pivot table of pandas.
DIGIT = re.compile(r"\d")
SO_FAR = re.compile(r"total|cumul|running|session|so_?far", re.IGNORECASE)

A_ROW_OF_TOTALS = InvalidLog("left out, since it is a row of totals")
PERHAPS_TOTALS = InvalidLog("it is the sum of the other rows, but it looks like a call, so it is billed")


class Rows(NamedTuple):
    """The sum of some rows."""

    number: int
    input: int
    output: int

    def without(self, other: "Rows") -> "Rows":
        return Rows(self.number - other.number, self.input - other.input, self.output - other.output)


class Held(NamedTuple):
    call: Call
    rows_so_far: Rows  # With its own.


class RowsOfTotals:
    """People add such a row under or over a table, or each group in it, and it would double the bill.

    A row is one if its counts are the sum of all the other rows, or of those as far as the next row of totals, and it
    differs from a call in some way: it lacks a date or a model, or has a label in place of one. The first and the last
    row of a table need not differ, since recorded counts never add up by chance. Invented ones do, so there it is only
    noted if all the rows have one ratio of output to input.
    """

    def __init__(self) -> None:
        self._number = self._input = self._output = 0
        self._group_start = Rows(0, 0, 0)
        self._has_models = self._has_times = self._has_totals = self._ratios_differ = False
        # Each of these may yet prove to be a total.
        self._first: Held | None = None
        self._over_a_group: Held | None = None
        self._last: Call | None = None

    def take(self, call: Call) -> list[Found]:
        """What can now be billed or noted. A call must have its own `record` and `line`, since it may be held."""
        input, output = _counts_of(call)
        found: list[Found] = []
        if self._last:
            found, self._last = [self._last], None
        may_be_a_sum = input == self._input or input == self._input - self._group_start.input
        if may_be_a_sum or self._number == 0 or self._lacks_something(call):
            found += self._take_doubtful(call)
        else:
            self._add(call, input, output)
            found.append(call)
        return found

    def finish(self) -> Iterator[Found]:
        yield from self._end_group()
        if self._last:
            yield from self._at_an_end(self._last, self._number - 1)
        if self._first:
            call, rest = self._first.call, self._rows().without(self._first.rows_so_far)
            if self._is_total_of(call, rest) or self._is_labelled(call):
                yield self._left_out(call, rest)
            else:
                yield from self._at_an_end(call, rest.number) if _is_sum_of(call, rest) else [call]

    def _take_doubtful(self, call: Call) -> Iterator[Found]:
        lacks_something = self._lacks_something(call)
        if lacks_something:
            yield from self._end_group()
        rows = self._rows()
        if self._is_total_of(call, rows) or self._is_total_of(call, rows.without(self._group_start)):
            self._group_start, self._has_totals = rows, True
            yield Note(A_ROW_OF_TOTALS, call=call)
            return
        if lacks_something and rows.number == 1 and _is_sum_of(call, rows):
            yield Note(PERHAPS_TOTALS, call=call)
            self._add(call, rows.input, rows.output)
            self._group_start = self._rows()
            yield call
            return
        input, output = _counts_of(call)
        self._add(call, input, output)
        if self._number == 1:
            self._first = Held(call, self._rows())
        elif lacks_something:
            self._over_a_group = Held(call, self._rows())
        elif _is_sum_of(call, rows):
            self._last = call
        else:
            yield call

    def _end_group(self) -> Iterator[Found]:
        """Settles the row that may be the total of those since it. The first row may be that too."""
        held, self._over_a_group = self._over_a_group or self._first, None
        if held is None:
            return
        call, group = held.call, self._rows().without(held.rows_so_far)
        if self._is_total_of(call, group) or (held is not self._first and self._is_labelled(call)):
            yield self._left_out(call, group if _is_sum_of(call, group) else held.rows_so_far.without(_row_of(call)))
            self._number, self._input, self._output = self._group_start = self._rows().without(_row_of(call))
            self._first, self._has_totals = None if held is self._first else self._first, True
        elif held is not self._first:
            yield call

    def _at_an_end(self, call: Call, others: int) -> list[Found]:
        """For a first or last row that is the sum of the others."""
        if others < 2:
            return [call]
        if self._ratios_differ or not (self._has_models or self._has_times):
            return [Note(A_ROW_OF_TOTALS, call=call)]
        return [Note(PERHAPS_TOTALS, call=call), call]

    def _left_out(self, call: Call, rows: Rows) -> Note:
        if _is_sum_of(call, rows):
            return Note(A_ROW_OF_TOTALS, call=call)
        theirs = f"{rows.input:,} and {rows.output:,}"
        its = "{:,} input and {:,} output tokens".format(*_counts_of(call))
        return Note(InvalidLog(f"{A_ROW_OF_TOTALS.cause}; it has {its}, but the other rows have {theirs}"), call=call)

    def _add(self, call: Call, input: int, output: int) -> None:
        if not self._ratios_differ:
            self._ratios_differ = input * self._output != output * self._input
        if not (self._has_models and self._has_times):
            self._has_models |= call.asked is not None
            self._has_times |= _has_time(call)
        self._number += 1
        self._input += input
        self._output += output

    def _rows(self) -> Rows:
        return Rows(self._number, self._input, self._output)

    def _lacks_something(self, call: Call) -> bool:
        return (self._has_models and call.asked is None) or (self._has_times and not _has_time(call))

    def _is_total_of(self, call: Call, rows: Rows) -> bool:
        if not _is_sum_of(call, rows):
            return False
        if _has_cell(call, TOTALS_LABEL) or (rows.number > 1 and _has_cell(call, MARGIN_LABEL)):
            return True
        if call.asked is None:
            return self._lacks_something(call)
        if rows.number > 1:
            return self._lacks_something(call) or not _is_a_model(call.asked)
        # Two calls may well have the same counts, so this is a total only in a table that has had others.
        return self._lacks_something(call) and (self._has_totals or not _is_a_model(call.asked))

    def _is_labelled(self, call: Call) -> bool:
        """A row that says that it is a total is one, even if some of its rows are missing."""
        cells = [call.asked] if _has_time(call) or _is_a_model(call.asked or "") else (call.record or {}).values()
        return any(isinstance(cell, str) and TOTALS_LABEL.fullmatch(cell) for cell in cells)


class RunningTotals:
    """Tells a field that holds the usage so far. Its name suggests it, and its counts never fall."""

    def __init__(self, name: str) -> None:
        self._name, self._last, self._rises, self._falls = name, (0, 0), 0, False

    def add(self, call: Call) -> None:
        counts = _counts_of(call)
        self._falls |= counts[0] < self._last[0] or counts[1] < self._last[1]
        self._rises += counts[0] > self._last[0] and counts[1] > self._last[1]
        self._last = counts

    def finish(self) -> Iterator[Note]:
        if self._rises > 1 and not self._falls:
            cause = f"{excerpt(self._name)} never falls, so it seems to be a running total and the bill too high"
            remedy = "name each call's own usage with --usage-field, or rename the field if this is that"
            yield Note(InvalidLog(cause, remedy=remedy), is_fault=True)


def may_be_running(name: str) -> bool:
    return bool(SO_FAR.search(name)) and unit_spelled(name) != "total_tokens"


def _counts_of(call: Call) -> tuple[int, int]:
    assert call.recorded
    return call.recorded.usage["input_tokens"], call.recorded.usage.get("output_tokens", 0)


def _row_of(call: Call) -> Rows:
    return Rows(1, *_counts_of(call))


def _is_sum_of(call: Call, rows: Rows) -> bool:
    return rows.input > 0 and _counts_of(call) == (rows.input, rows.output)


def _has_cell(call: Call, label: re.Pattern[str]) -> bool:
    return any(isinstance(cell, str) and label.fullmatch(cell) for cell in (call.record or {}).values())


def _has_time(call: Call) -> bool:
    time = call.time
    return time is not None and (type(time) is not str or time[:1].isdigit() or DIGIT.search(time) is not None)


def _is_a_model(name: str) -> bool:
    return bool("/" in name or published.find(name) or unpublished_maker(name) or usual_seller(name.lower()))
