"""Where work runs: on the event loop if a thread hop would cost more, else in a bounded pool."""

import asyncio
import ctypes
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar

T = TypeVar("T")

# What work costs, in characters of plain encoding.
ITEM_EFFORT = 64
DETAIL_FACTOR = 8
SLOW_FACTOR = 64
INLINE_UP_TO = 32 << 10
NEVER_INLINE = INLINE_UP_TO + 1
LARGE_FROM = 1 << 20

MAX_THREADS = 8
TRIM_SECONDS = 15
PAUSE_PER_BYTE = 1.5e-9


def _give_way() -> None:
    """When cores are short, the event loop goes first. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


class Workshop:
    """Large jobs have their own lane, so that a prompt never waits behind a book. Admission bounds the queues."""

    def __init__(self, workers: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = max(1, min(cores // workers, MAX_THREADS))
        self._medium = ThreadPoolExecutor(threads, "medium")
        self._large = ThreadPoolExecutor(threads, "large", _give_way)
        self._parsing = ThreadPoolExecutor(1, "parsing")

    async def run(self, effort: int, job: Callable[[], T]) -> T:
        """`effort` is the characters of plain encoding that would take as long."""
        if effort <= INLINE_UP_TO:
            return job()
        return await asyncio.get_running_loop().run_in_executor(
            self._medium if effort < LARGE_FROM else self._large, job
        )

    async def parse(self, size: int, job: Callable[[], T]) -> T:
        """For a job that holds the GIL throughout. Large ones go one at a time, with a pause for the event loop."""
        if size < LARGE_FROM:
            return job()
        loop = asyncio.get_running_loop()
        parsed = loop.run_in_executor(self._parsing, job)
        self._parsing.submit(time.sleep, size * PAUSE_PER_BYTE)
        return await parsed

    async def keep_trimming(self) -> None:
        """glibc keeps freed memory that lies between live blocks, so a churning cache would creep upwards."""
        trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        while trim:
            await asyncio.sleep(TRIM_SECONDS)
            await self.run(LARGE_FROM, lambda: trim(0))

    def close(self) -> None:
        for pool in (self._medium, self._large, self._parsing):
            pool.shutdown(wait=False, cancel_futures=True)
