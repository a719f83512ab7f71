"""Divides a batch's rows into groups, and hands those to threads."""

import threading
from collections.abc import Callable
from operator import index as as_integer
from typing import Generic, TypeVar

from tokenserve.base.cores import usable_cores
from tokenserve.engine.batches.texts import Texts
from tokenserve.engine.kernels.batch.columns import Rows
from tokenserve.errors import InvalidField

Result = TypeVar("Result")

# A group must repay taking the GIL, and its ids should stay in the core's own cache until they are copied out.
LARGEST_GROUP = 256 << 10
SMALLEST_GROUP = 32 << 10


def map_row_groups(texts: Texts, work: Callable[[int, Rows], Result], threads: int | None) -> list[Result]:
    """The results of `work` for groups of rows, in order. It is told the index of each group's first row.

    The calling thread works too. It starts the others as there turns out to be work for them, and they end with the
    call, so that there is no pool for a fork to break.
    """
    if threads is not None and as_integer(threads) < 1:
        raise InvalidField("threads must be at least 1", param="threads")
    return _ParallelMap(texts, work, threads or usable_cores()).results()


class _ParallelMap(Generic[Result]):
    def __init__(self, texts: Texts, work: Callable[[int, Rows], Result], most_threads: int) -> None:
        self._texts, self._work, self._most_threads = texts, work, most_threads
        self._taking = threading.Lock()
        self._next_row, self._size_taken, self._is_over = 0, 0, False
        self._helpers: list[threading.Thread] = []
        self._done: dict[int, Result] = {}
        self._failures: dict[int, Exception] = {}

    def results(self) -> list[Result]:
        try:
            self._take_groups()
        finally:
            with self._taking:
                self._is_over = True
            for helper in self._helpers:
                helper.join()
        if self._failures:
            # Groups are taken in order, and each is finished, so this is the same error with any number of threads.
            raise self._failures[min(self._failures)]
        return [self._done[start] for start in sorted(self._done)]

    def _take_groups(self) -> None:
        start = 0
        try:
            while True:
                with self._taking:
                    if self._is_over or self._failures or (start := self._next_row) == len(self._texts):
                        return
                    rows = self._next_group()
                self._done[start] = self._work(start, rows)
        except Exception as error:
            self._failures[start] = error

    def _next_group(self) -> Rows:
        # Groups shrink towards the end, so that the threads finish together.
        size = min(max(self._size_left() // (2 * self._most_threads), SMALLEST_GROUP), LARGEST_GROUP)
        rows = self._texts.rows(self._next_row, len(self._texts), size)
        self._next_row, self._size_taken = self._next_row + rows.count, self._size_taken + rows.size
        if len(self._helpers) + 1 < self._most_threads and self._size_left() >= SMALLEST_GROUP:
            (helper := threading.Thread(target=self._take_groups, name="tokenserve-batch")).start()
            self._helpers.append(helper)
        return rows

    def _size_left(self) -> int:
        """A guess, from the rows so far."""
        return self._size_taken * (len(self._texts) - self._next_row) // max(self._next_row, 1)
