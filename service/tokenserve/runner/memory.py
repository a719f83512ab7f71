"""Watches the memory that the process really has, which is more than admission and the workspace count.

glibc keeps the memory that large requests have freed, and the gRPC library gathers messages out of our sight.
"""

import asyncio
import mmap
import os
from concurrent.futures import Executor
from contextlib import suppress

from tokenserve.heap import give_back_freed_memory
from tokenserve.runner.admission import Admission
from tokenserve.runner.workspace import Workspace
from tokenserve.settings import Settings

LOOK_SECONDS, ROUTINE_SECONDS = 0.05, 15
# Growth since the worker was last idle, in multiples of the limit on bytes in flight. Past the first, freed memory is
# given back at once. Past the second, large requests are refused unless they are alone.
TRIM_FROM, SHORT_FROM = 2, 3.5


class Memory:
    def __init__(self, settings: Settings, admission: Admission, workspace: Workspace, upkeep: Executor) -> None:
        self._unit = max(settings.max_bytes_in_flight, settings.max_body_bytes)
        self._admission, self._workspace, self._upkeep = admission, workspace, upkeep
        self._statm: int | None = None
        with suppress(OSError):
            self._statm = os.open("/proc/self/statm", os.O_RDONLY)

    def resident_bytes(self) -> int:
        """Only Linux tells us. Elsewhere it is 0."""
        return 0 if self._statm is None else int(os.pread(self._statm, 128, 0).split()[1]) * mmap.PAGESIZE

    async def keep_watch(self) -> None:
        loop = asyncio.get_running_loop()
        when_idle, next_routine = self.resident_bytes(), loop.time() + ROUTINE_SECONDS
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            growth = (self.resident_bytes() - when_idle) / self._unit
            self._admission.is_short_of_memory = growth > SHORT_FROM
            # Without a routine trim, the gaps in a cache that keeps changing would make the process creep upwards.
            is_routine = loop.time() > next_routine
            if growth > TRIM_FROM or is_routine:
                await self._trim()
            if is_routine:
                next_routine = loop.time() + ROUTINE_SECONDS
                when_idle = when_idle if self._admission.bytes or self._workspace.used else self.resident_bytes()

    async def _trim(self) -> None:
        await asyncio.wrap_future(self._upkeep.submit(give_back_freed_memory))
