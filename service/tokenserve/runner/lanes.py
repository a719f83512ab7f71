"""The threads for work that would hold up the event loop. Admission bounds their queues."""

import asyncio
import ctypes
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tokenserve.operations.context import QUICK_EFFORT

LARGE_FROM = 1 << 20
MAX_THREADS = 8
WAITING_THREADS = 16
TRIM_SECONDS = 15

Lane = ThreadPoolExecutor


def _give_way() -> None:
    """When cores are short, the event loop goes first. Only Linux has a priority for each thread."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.nice(10)


class Lanes:
    """Each kind of work has threads of its own, so that a prompt never waits behind a book."""

    def __init__(self, workers: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        threads = max(1, min(cores // workers, MAX_THREADS))
        self.medium = Lane(threads, "medium")
        self.large = Lane(threads, "large", _give_way)
        # Its jobs spend most of their time waiting for Redis, so it has more threads than there are cores.
        self.waiting = Lane(WAITING_THREADS, "waiting")
        # Parsing holds the GIL throughout, so a second thread would gain nothing.
        self.parsing = Lane(1, "parsing")

    def lane_for(self, effort: int, asks_redis: bool = False) -> Lane | None:
        """None for the event loop, where a hop to a thread would cost more than the work."""
        if effort >= LARGE_FROM:
            return self.large
        if asks_redis:
            return self.waiting
        return self.medium if effort > QUICK_EFFORT else None

    async def keep_trimming(self) -> None:
        """glibc keeps freed memory that lies between live blocks, so a churning cache would creep upwards."""
        trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
        while trim:
            await asyncio.sleep(TRIM_SECONDS)
            await asyncio.wrap_future(self.large.submit(trim, 0))

    def close(self) -> None:
        for lane in (self.medium, self.large, self.waiting, self.parsing):
            lane.shutdown(wait=False, cancel_futures=True)
