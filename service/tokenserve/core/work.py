"""Where work runs: on the event loop if a thread hop would cost more, else in a bounded pool."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

INLINE_UP_TO = 32 << 10
LARGE_FROM = 1 << 20
MAX_THREADS = 8


class Workshop:
    """Large jobs have their own lane, so that a prompt never waits behind a book. Admission bounds the queues."""

    def __init__(self, workers: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = max(1, min(cores // workers, MAX_THREADS))
        self._medium = ThreadPoolExecutor(threads, "medium")
        self._large = ThreadPoolExecutor(threads, "large")

    async def run(self, effort: int, job: Callable[[], T]) -> T:
        """`effort` is the characters of plain encoding that would take as long."""
        if effort <= INLINE_UP_TO:
            return job()
        return await asyncio.get_running_loop().run_in_executor(
            self._medium if effort < LARGE_FROM else self._large, job
        )

    def close(self) -> None:
        for pool in (self._medium, self._large):
            pool.shutdown(wait=False, cancel_futures=True)
