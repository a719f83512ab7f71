"""Watches the memory that the process really has, which is more than admission and the memory pool count.

glibc keeps the memory that large requests have freed.
"""

import asyncio
import gc
import mmap
import os
import weakref
from concurrent.futures import Executor
from contextlib import suppress
from time import monotonic

from tokenserve.base.heap import give_back_freed_memory
from tokenserve.serving.runner.admission import Admission
from tokenserve.serving.runner.memory_pool import MemoryPool
from tokenserve.serving.settings import Settings

POLL_SECONDS, ROUTINE_SECONDS = 0.05, 15
# A full collection walks every object, so it waits this long for a moment when no large job is running.
LONGEST_COLLECTION_DELAY_SECONDS = 300
# By this long after a reload, nearly every request that began before it has ended.
AFTER_RELOAD_SECONDS = 1
# Growth since the worker was last idle, in multiples of the limit on bytes in flight. Past the first, freed memory is
# given back at once. Past the second, large requests are refused unless they are alone.
TRIM_FROM, SHORT_FROM = 2, 3.5


class MemoryMonitor:
    def __init__(
        self, settings: Settings, admission: Admission, memory_pool: MemoryPool, maintenance: Executor
    ) -> None:
        self._unit = max(settings.max_bytes_in_flight, settings.max_body_bytes)
        self._admission, self._memory_pool, self._maintenance = admission, memory_pool, maintenance
        self._retired: list[weakref.ref[object]] = []
        self._next_routine = monotonic() + ROUTINE_SECONDS
        self._collection_due_since: float | None = None
        self._statm: int | None = None
        with suppress(OSError):
            self._statm = os.open("/proc/self/statm", os.O_RDONLY)

    def resident_bytes(self) -> int:
        """Only Linux tells us. Elsewhere it is 0."""
        return 0 if self._statm is None else int(os.pread(self._statm, 128, 0).split()[1]) * mmap.PAGESIZE

    def expect_garbage(self, resolver: object) -> None:
        """A resolver refers to itself, and the collector cannot tell how much memory that keeps."""
        self._retired.append(weakref.ref(resolver))
        self._next_routine = min(self._next_routine, monotonic() + AFTER_RELOAD_SECONDS)

    async def run(self) -> None:
        when_idle = self.resident_bytes()
        while True:
            await asyncio.sleep(POLL_SECONDS)
            growth = (self.resident_bytes() - when_idle) / self._unit
            self._admission.is_short_of_memory = growth > SHORT_FROM
            # Without a routine trim, the gaps in a cache that keeps changing would make the process creep upwards.
            if is_routine := monotonic() > self._next_routine:
                self._next_routine = monotonic() + ROUTINE_SECONDS
                self._collection_due_since = self._collection_due_since or monotonic()
            if self._should_collect(is_routine):
                gc.collect()
                self._collection_due_since, self._retired = None, [each for each in self._retired if each()]
            if growth > TRIM_FROM or is_routine:
                await self._trim()
            if is_routine:
                when_idle = when_idle if self._admission.bytes or self._memory_pool.used else self.resident_bytes()

    def _should_collect(self, is_routine: bool) -> bool:
        """A retired resolver holds so much that it is worth a slow collection."""
        if self._collection_due_since is None:
            return False
        is_overdue = monotonic() > self._collection_due_since + LONGEST_COLLECTION_DELAY_SECONDS
        return not self._memory_pool.used or is_overdue or (is_routine and any(each() for each in self._retired))

    async def _trim(self) -> None:
        await asyncio.wrap_future(self._maintenance.submit(give_back_freed_memory))
