"""Turns logs into a bill: it reads their calls, keeps each once, prices them, and sums them by group."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from datetime import date
from itertools import islice
from operator import itemgetter
from pathlib import Path

from tokenserve.billing.lazy_resolver import LazyResolver
from tokenserve.billing.logs.calls import Position, left_out
from tokenserve.billing.logs.files import check_each_is_named_once
from tokenserve.billing.logs.findings import Finding, Findings
from tokenserve.billing.logs.ledger import CallSum, Ledger
from tokenserve.billing.logs.options import BillOptions
from tokenserve.billing.logs.own_costs import OwnCosts
from tokenserve.billing.logs.pricing import Pricer, Terms
from tokenserve.billing.logs.reading import OUTSIDE_THE_DATES, LogReader, Refusal, label_of
from tokenserve.billing.logs.totals import ZERO, FormatTotal, Row, Total
from tokenserve.errors import InvalidField, InvalidLog, TokenserveError, excerpt

MOST_GROUPS = 200_000
MOST_KEY_CHARS = 32_000_000
# Lines are put in order this many at a time.
MOST_SORTED_LINES = 100_000
COLUMN_NAMES = {"cost", "estimated_share", *(each.name for each in fields(Total))} - {"priced_cost", "estimated_cost"}

GroupKey = tuple[str | int, ...]
Share = tuple[Position, GroupKey, Total]  # What some lines add to a group, and the first of them.


@dataclass(frozen=True, slots=True)
class Bill:
    """What some logs cost: a row for each group, and their `total`.

    A row has the report's columns, such as `cost` and `input_tokens`, and its `group`, such as {"model": "gpt-4o"}.
    `findings` has each reason to doubt the bill, with its `message`, its first line (`where`) and its number of
    `lines`. `formats` has each log format that was found.
    """

    rows: list[Row]
    total: Total
    findings: list[Finding]
    formats: list[FormatTotal]

    @property
    def has_faults(self) -> bool:
        """Whether some line could not be read or priced, so that the total is not the whole cost."""
        return any(finding.is_fault for finding in self.findings)


class Biller:
    """Makes a bill's rows one at a time. Its other parts are whole once `rows` has been read to its end."""

    def __init__(self, paths: Sequence[Path], models: LazyResolver, options: BillOptions) -> None:
        check_each_is_named_once(paths)
        if taken := COLUMN_NAMES.intersection(options.by):
            cause = f"the report has a column named {excerpt(min(taken))} already, so it cannot group by that"
            raise InvalidField(cause, param="by")
        self.options, self.total = options, Total()
        self._paths, self._findings = paths, Findings(paths)
        self._reader, self._pricer = LogReader(models, options, self._findings), Pricer(models, options)
        self._formats: dict[str, FormatTotal] = {}
        self._own_costs = OwnCosts()

    def whole(self) -> Bill:
        return Bill(list(self.rows(lambda lines: None)), self.total, self.findings, self.formats)

    @property
    def findings(self) -> list[Finding]:
        return self._findings.in_order()

    @property
    def formats(self) -> list[FormatTotal]:
        return [
            self._formats.get(name) or FormatTotal(name) for name in sorted({*self._reader.formats, *self._formats})
        ]

    def rows(self, show: Callable[[int], None]) -> Iterator[Row]:
        """In order of their groups, or of their lines. `show` gets the number of lines that have been read."""
        shares, by = self._shares(show), self.options.by
        for key, total in _by_line(shares) if "line" in by else _by_group(shares):
            self.total.add(total)
            row = Row(group=dict(zip(by, key, strict=True)))
            row.add(total)
            yield row
        for position, difference, lines in self._own_costs.differences():
            self._findings.add(position, difference, False, lines)
        if not (self.total.requests or self.total.refused):
            raise InvalidLog("there are no requests to bill" if self._reader.lines else "the log has no requests")

    def _shares(self, show: Callable[[int], None]) -> Iterator[Share]:
        ledger = Ledger(self._pricer, keeps_lines_apart="line" in self.options.by)
        try:
            for call in self._reader.read(self._paths, show):
                if isinstance(call, Refusal):
                    yield call.position, self._key(*call), Total(refused=1)
                    continue
                ledger.add(call)
                if ledger.is_full:
                    yield from self._priced(ledger.take_sums())
            yield from self._priced(ledger.take_the_rest())
        finally:
            ledger.close()

    def _priced(self, sums: Iterable[CallSum]) -> Iterator[Share]:
        for calls in sums:
            terms = Terms(*calls.terms)
            day, model = date.fromordinal(terms.day) if terms.day else None, terms.asked or terms.served

            def report(error: TokenserveError, is_fault: bool, calls: CallSum = calls) -> None:
                self._findings.add(calls.first, error, is_fault, calls.lines)

            if day and not self.options.includes(day):
                report(left_out(OUTSIDE_THE_DATES), False)
                continue
            total = self._pricer.price(terms, calls.requests, calls.counts, report)
            self._add_to_format(terms.format, str(self.options.model or model), calls, total)
            yield calls.first, self._key(calls.first, terms.labels, model, day), total

    def _add_to_format(self, name: str, model: str, calls: CallSum, total: Total) -> None:
        format = self._formats.get(name) or self._formats.setdefault(name, FormatTotal(name))
        format.requests += total.requests
        if calls.own_cost is not None and total.cost is not None and not total.estimated_cost:
            format.own_cost = (format.own_cost or ZERO) + calls.own_cost
            format.our_cost = (format.our_cost or ZERO) + total.cost
            self._own_costs.add(model, calls.first, calls.lines, calls.own_cost, total.cost)

    def _key(self, position: Position, labels: tuple[str, ...], model: str | None, day: date | None) -> GroupKey:
        own: dict[str, str | int] = {
            "model": label_of(self.options.model or model),
            "day": day.isoformat() if day else "",
            "month": day.isoformat()[:7] if day else "",
            "line": label_of(self._findings.where(position)) if len(self._paths) > 1 else position[1],
        }
        others = iter(labels)
        return tuple([own[name] if name in own else next(others) for name in self.options.by])


def _by_line(shares: Iterator[Share]) -> Iterator[tuple[GroupKey, Total]]:
    while some := sorted(islice(shares, MOST_SORTED_LINES), key=itemgetter(0, 1)):
        yield from _summed(some).items()


def _by_group(shares: Iterable[Share]) -> list[tuple[GroupKey, Total]]:
    return sorted(_summed(shares).items(), key=itemgetter(0))


def _summed(shares: Iterable[Share]) -> dict[GroupKey, Total]:
    groups: dict[GroupKey, Total] = {}
    chars = 0
    for _, key, total in shares:
        if (group := groups.get(key)) is not None:
            group.add(total)
            continue
        groups[key], chars = total, chars + len(str(key))
        if len(groups) > MOST_GROUPS or chars > MOST_KEY_CHARS:
            cause = f"the report has too many groups, or names too long, to hold; the most is {MOST_GROUPS:,} groups"
            raise InvalidLog(cause, remedy="group by less, or add --by line, which has no such limit")
    return groups
