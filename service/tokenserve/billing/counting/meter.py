"""Keeps account of the work that one request causes, and stops that work when the caller has left."""

import heapq
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TypeVar

from tokenserve.engine import Budget
from tokenserve.errors import TextTooLong

T = TypeVar("T")

STEPS_BETWEEN_CHECKS = 1024


class Meter:
    """The tokenizer charges a budget for the text that it reads. This charges for the work around that text.

    The two are counted apart, and each may use the whole of `max_bytes`. Without a budget, nothing is refused here.

    >>> meter = Meter(Budget(max_tokens=10, max_bytes=100))
    >>> meter.charge(60)
    >>> meter.charge(60)
    Traceback (most recent call last):
    tokenserve.errors.TextTooLong: the text is over 100 bytes once normalized; split it into parts
    """

    __slots__ = ("_budget", "_charged", "_steps", "argument_values", "image_parts")

    def __init__(self, budget: Budget | None = None) -> None:
        self._budget = budget
        self._charged = self._steps = 0
        # These two totals have limits of their own, which hold for the request as a whole.
        self.argument_values = self.image_parts = 0

    def charge(self, size: int) -> None:
        """Accounts for work that takes about as long as tokenizing this many bytes."""
        self._charged += size
        if self._budget is not None and self._charged > self._budget.max_bytes:
            raise TextTooLong(limit=self._budget.max_bytes)

    def step(self, steps: int = 1) -> None:
        """Marks some turns of a loop. Every so often it checks that the caller is still there."""
        self._steps += steps
        if self._steps >= STEPS_BETWEEN_CHECKS:
            self.check_caller()

    def check_caller(self) -> None:
        """Raises CallerLeft if the work is no longer wanted."""
        self._steps = 0
        if self._budget is not None and self._budget.clock is not None:
            self._budget.clock.seconds()

    def paced(self, items: Collection[T]) -> Iterable[T]:
        """The same items, with a step for each.

        A long collection comes through a generator, so other threads get the GIL even while C code consumes it.
        """
        if len(items) > STEPS_BETWEEN_CHECKS:
            return (item for batch in self.batches(items) for item in batch)
        self.step(len(items))
        return items

    def batches(self, items: Iterable[T]) -> Iterator[list[T]]:
        """The items in lists that are short enough to hand to C code, with a step for each item."""
        remaining = iter(items)
        while batch := list(islice(remaining, STEPS_BETWEEN_CHECKS)):
            self.step(len(batch))
            yield batch

    def in_order(self, keys: Collection[str]) -> Iterable[str]:
        """The keys sorted. One call of `sorted` for a million of them would hold the GIL for a second."""
        runs = [sorted(batch) for batch in self.batches(keys)]
        return (key for batch in self.batches(heapq.merge(*runs)) for key in batch)

    def slices(self, text: str, size: int = 1 << 18) -> Iterable[str]:
        """A text in pieces that are short enough to hand to C code."""
        if len(text) <= size:
            return (text,)
        return self._slices(text, size)

    def _slices(self, text: str, size: int) -> Iterator[str]:
        for start in range(0, len(text), size):
            self.check_caller()
            yield text[start : start + size]
