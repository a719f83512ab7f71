"""Keeps each call once, at its final usage, and sums the calls that have the same terms."""

import marshal
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from tokenserve.base.spilling import SpillingDict
from tokenserve.billing.logs.calls import Call, Position
from tokenserve.billing.logs.pricing import LONGEST_REQUEST, Pricer

# Each takes about 500 bytes.
MOST_HELD_CALLS = 200_000
MOST_HELD_SUMS = 50_000
NOON_MINUTE = 12 * 60

TermsKey = tuple[Any, ...]
# A call: the rank that chooses among those with one identity, and then its terms, its requests, its counts, its own
# cost and its position. A plain tuple, with the terms as bytes, is the smallest to hold and the quickest to write.
Entry = tuple[Any, ...]
RANK = 4


class CallSum:
    def __init__(
        self, terms: TermsKey, requests: int, counts: list[int], own_cost: Decimal | None, first: Position
    ) -> None:
        self.terms, self.requests, self.counts, self.own_cost, self.first = terms, requests, counts, own_cost, first
        self.lines = 1


class Ledger:
    def __init__(self, pricer: Pricer, keeps_lines_apart: bool) -> None:
        self._listing, self._keeps_lines_apart = pricer.listing, keeps_lines_apart
        self._identified = SpillingDict(_final, MOST_HELD_CALLS)
        self._packed_terms: dict[TermsKey, bytes] = {}
        self._sums: dict[Any, CallSum] = {}
        self.is_full = False  # Whether `take_sums` should be called.

    def add(self, call: Call) -> None:
        assert call.recorded is not None
        terms, usage, position = self._terms_of(call), call.recorded.usage, (call.file, call.line)
        if call.identity is None:
            self._sum(terms, call.requests, tuple(usage.values()), call.own_cost, position)
            return
        if (packed := self._packed_terms.get(terms)) is None:
            if len(self._packed_terms) > MOST_HELD_SUMS:
                self._packed_terms.clear()
            packed = self._packed_terms[terms] = marshal.dumps(terms)
        # The final usage is the largest. Of equal ones, the most detailed counts, and then the earliest.
        earliness = -call.moment.timestamp() if call.moment else float("-inf")
        self._identified.add(
            call.identity,
            (
                usage.get("output_tokens", 0), usage["input_tokens"], len(usage), earliness,
                packed, call.requests, tuple(usage.values()), call.own_cost, position,
            ),
        )  # fmt: skip

    def take_sums(self) -> list[CallSum]:
        sums, self._sums, self.is_full = self._sums, {}, False
        return list(sums.values())

    def take_the_rest(self) -> Iterator[CallSum]:
        """For when every call has been added."""
        for entry in self._identified.take_values():
            _, _, _, _, terms, requests, counts, own_cost, position = entry
            self._sum(terms, requests, counts, own_cost, position)
            if self.is_full:
                yield from self.take_sums()
        yield from self.take_sums()

    def close(self) -> None:
        self._identified.close()

    def _terms_of(self, call: Call) -> TermsKey:
        """The fields of `Terms`."""
        assert call.recorded is not None
        (usage, unknown), (tier, in_us_only), moment = call.recorded, call.price_options, call.moment
        day, minute = moment.toordinal() if moment else 0, NOON_MINUTE
        listing = self._listing(call.asked, call.served, call.seller, tier, in_us_only, day, minute)
        size = usage["input_tokens"] // call.requests if call.is_long is None else LONGEST_REQUEST * call.is_long
        if listing.varies_by_hour and moment:
            minute = moment.hour * 60 + moment.minute
        if size <= LONGEST_REQUEST:
            for threshold in listing.thresholds:
                if size > threshold:
                    size = threshold + 1
                    break
            else:
                size = 0
        return (
            call.format, call.labels, call.asked, call.served, call.seller, tier, in_us_only, day, minute, size,
            call.may_be_a_sum, tuple(usage), unknown, call.caveats, call.own_cost is not None,
        )  # fmt: skip

    def _sum(
        self, terms: Any, requests: int, counts: tuple[int, ...], own_cost: Decimal | None, position: Position
    ) -> None:
        """`terms` may be packed."""
        key = (terms, position) if self._keeps_lines_apart else terms
        if (held := self._sums.get(key)) is None:
            terms = marshal.loads(terms) if type(terms) is bytes else terms
            self._sums[key] = CallSum(terms, requests, list(counts), own_cost, position)
            self.is_full = len(self._sums) >= MOST_HELD_SUMS
            return
        held.lines += 1
        held.requests += requests
        for index, count in enumerate(counts):
            held.counts[index] += count
        if own_cost and held.own_cost is not None:
            held.own_cost += own_cost
        if position < held.first:
            held.first = position


def _final(one: Entry, other: Entry) -> Entry:
    """The choice never depends on which came first."""
    if one[:RANK] != other[:RANK]:
        return one if one[:RANK] > other[:RANK] else other
    if one[RANK:-1] == other[RANK:-1] or _detail(one) == _detail(other):
        return one if one[-1] < other[-1] else other
    return max(one, other, key=_detail)


def _detail(entry: Entry) -> tuple[int, str]:
    """How much it says, such as a tier or a seller that the other lacks. Its text settles what is left."""
    terms = [sorted(term) if isinstance(term, frozenset) else term for term in marshal.loads(entry[RANK])]
    return sum(map(bool, terms)), repr((terms, entry[RANK + 1 : -1]))
